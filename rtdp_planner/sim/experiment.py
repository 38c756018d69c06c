"""Following a planner's policy, or its rival's, in a world that may differ from its model."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.mapping.terrain import Terrain
from rtdp_planner.plan import Plan
from rtdp_planner.planner import Planner
from rtdp_planner.policy import make_motion
from rtdp_planner.risk.assessment import PRECISION, Assessment
from rtdp_planner.risk.figures import Risk, risk_figures
from rtdp_planner.risk.trip_policy import TripPolicy
from rtdp_planner.sim.rollouts import Rollouts, check_episodes, roll_out
from rtdp_planner.solvers.budget import Budget


def rival(planner: Planner, clearance_weight: float | None = None) -> Planner:
    """A shortest path over the same inflated and weighted map, planned again at every step.

    That is the greedy policy of the same model without slip.
    """
    weight = planner.settings.clearance_weight if clearance_weight is None else clearance_weight
    other = planner.variant(slip=0.0, clearance_weight=weight, max_bump_probability=1.0)
    zones = tuple(zone for zone in other.site.zones if zone.mask != "slip")
    other.terrain.site = replace(other.site, zones=zones)
    other.set_mask("slip", None)
    return other


class Truth:
    """How the robot really moves, and what that costs. Only slip and costs may differ."""

    def __init__(self, planner: Planner, **changes: float) -> None:
        # It solves nothing, so it needs no wave.
        settings = planner.settings.updated({**changes, "heuristic": "zero"})
        self._terrain: Terrain = planner.terrain.with_settings(settings)
        self._motion = make_motion(self._terrain)

    def follow(
        self, planner: Planner, start: Sequence[float], goal: Sequence[float]
    ) -> tuple[Plan, TripPolicy | None, Risk | None]:
        """Plan, and evaluate the policy here.

        A robot that slips off the solved region would plan again, so then the whole map is solved.
        """
        for whole_map in (False, True):
            plan, course = planner.plan(start, goal, whole_map=whole_map), planner.trip_policy()
            if course is None:
                return plan, None, None
            self._motion.set_goal(course.goal)
            course = replace(course, world=self._motion, terrain=self._terrain)
            risk = Assessment(course).run(Budget())
            if risk and risk.stranded <= PRECISION:
                break
        return plan, course, risk


@dataclass(frozen=True, eq=False)
class Simulation:
    """What was predicted of a policy, and what came of it. Both are None without a route."""

    plan: Plan
    risk: Risk | None
    rollouts: Rollouts | None

    def figures(self) -> dict[str, float | None]:
        """The means and their standard errors are over the episodes that arrived."""
        if self.risk is None or self.rollouts is None:
            nothing = dict.fromkeys(("mean_cost", "standard_error", "mean_bumps"))
            return {"arrived": 0, **nothing, **risk_figures(None)}
        arrived = self.rollouts.arrived
        bumps = self.rollouts.bumps[arrived]
        cost, seconds = self.rollouts.cost[arrived], self.rollouts.seconds[arrived]
        return {
            "episodes": len(arrived),
            "arrived": int(arrived.sum()),
            **dict(zip(("mean_cost", "standard_error"), _mean(cost), strict=True)),
            **dict(zip(("mean_seconds", "seconds_error"), _mean(seconds), strict=True)),
            **dict(zip(("mean_bumps", "bumps_error"), _mean(bumps), strict=True)),
            **dict(zip(("bumped_share", "share_error"), _mean(bumps > 0), strict=True)),
            **risk_figures(self.risk),
        }


def simulate(
    planner: Planner,
    start: Sequence[float],
    goal: Sequence[float],
    episodes: int = 1000,
    *,
    truth: Truth | None = None,
    trails: int = 0,
    on_progress: Callable[[int], object] | None = None,
) -> Simulation:
    """Plan a trip, and follow its policy many times. The planner's `seed` decides the slips."""
    check_episodes(episodes)
    plan, course, risk = (truth or Truth(planner)).follow(planner, start, goal)
    if course is None:
        return Simulation(plan, None, None)
    seed = planner.settings.seed
    rollouts = roll_out(course, episodes, seed, trails=trails, on_progress=on_progress)
    return Simulation(plan, risk, rollouts)


def _mean(samples: NDArray[np.generic]) -> tuple[float, float]:
    numbers = samples.astype(np.float64)
    if len(numbers) < 2:
        return (float(numbers[0]) if len(numbers) else math.nan), math.nan
    return float(numbers.mean()), float(numbers.std(ddof=1) / math.sqrt(len(numbers)))
