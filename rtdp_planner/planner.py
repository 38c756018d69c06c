"""The one facade: from a map, a start and a goal to a plan."""

import math
import operator
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial, wraps
from time import perf_counter
from typing import TYPE_CHECKING, Any, TypeVar, cast
from weakref import WeakSet

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rtdp_planner.errors import InputError, MapError, PoseError
from rtdp_planner.mapping.masks import MASKS
from rtdp_planner.mapping.occupancy import Box, OccupancyMap
from rtdp_planner.mapping.site import Site
from rtdp_planner.mapping.terrain import Files, Terrain
from rtdp_planner.models.endpoints import Endpoint, Goals, Place, checked_goals, checked_pose
from rtdp_planner.models.motion import Outcome
from rtdp_planner.plan import STOP, Backups, Plan, Status
from rtdp_planner.policy import Policy
from rtdp_planner.risk.assessment import PRECISION, Assessment
from rtdp_planner.risk.figures import Risk
from rtdp_planner.risk.trip_policy import TripPolicy
from rtdp_planner.settings import Settings
from rtdp_planner.settings.driving import DriveSettings
from rtdp_planner.solvers.base import Step
from rtdp_planner.solvers.budget import Budget
from rtdp_planner.solvers.choice import TRIAL_SOLVERS
from rtdp_planner.solvers.slices import Slice
from rtdp_planner.travel import travel_times

if TYPE_CHECKING:
    from rtdp_planner.risk.limit import RiskLimit

_UNCHECKED = "the chance of a bump is not checked yet; plan again to go on"
_TOO_RISKY = (
    "cannot keep the chance of a bump within max_bump_probability, {:g}: the least found is "
    "{:.3g}; raise the limit, or choose another goal"
)


F = TypeVar("F", bound=Callable[..., Any])


def _within_memory(method: F) -> F:
    """Turn a lack of memory into a refusal, and give up the solution that it interrupted."""

    @wraps(method)
    def guarded(planner: "Planner", *arguments: Any, **options: Any) -> Any:
        try:
            return method(planner, *arguments, **options)
        except MemoryError as error:
            cause = str(error)
        if hasattr(planner, "terrain"):
            planner._drop(planner.terrain)
        raise MapError(
            f"the map needs more memory than this process may have ({cause}); "
            "raise resolution, crop the map, or use a grid motion in place of heading"
        )

    return cast(F, guarded)


def without_files(settings: Settings) -> Settings:
    """For a map of one's own, to which the masks and the site do not belong."""
    return settings.updated(dict.fromkeys(("site_file", *(f"{name}_mask" for name in MASKS)), ""))


class _Priced:
    """A terrain, but for the price of a bump."""

    def __init__(self, terrain: Terrain, price: float) -> None:
        self._terrain, self.settings = terrain, replace(terrain.settings, bump_cost=price)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._terrain, name)


class Planner:
    """Plans on one map, and keeps its values from one call to the next.

    One thread owns a planner. Kernels release the GIL, so other threads run while it solves.
    """

    terrain: Terrain
    drive = DriveSettings()
    """How the base accelerates and brakes, for `travel_times`."""
    _router: "Planner | None" = None
    _unrepaired: Box | None
    _limit: "RiskLimit | None"

    @_within_memory
    def __init__(
        self, grid: OccupancyMap, settings: Settings | None = None, files: Files | None = None
    ) -> None:
        self._join(Terrain(grid, settings or Settings(), files), WeakSet())
        self._adopt(self.terrain)

    @property
    def revision(self) -> int:
        """Rises whenever `values` may have changed."""
        return self._built.revision if self._built else self._revision

    @property
    def grid(self) -> OccupancyMap:
        """The map at the planning resolution."""
        return self.terrain.grid

    @property
    def settings(self) -> Settings:
        return self.terrain.settings

    @property
    def site(self) -> Site:
        """The stations and zones of `site_file`."""
        return self.terrain.site

    @_within_memory
    def configure(self, settings: Settings, files: Files | None = None) -> None:
        """Change the settings, all or none. The map, masks and layers stay."""
        if settings != self.settings:
            self._adopt(self.terrain.with_settings(settings, files=files))

    @_within_memory
    def variant(self, **changes: Any) -> "Planner":
        """A new planner with the same map, masks and layers, and some settings changed."""
        other = Planner.__new__(Planner)
        other._join(self.terrain.with_settings(self.settings.updated(changes)), WeakSet())
        other._adopt(other.terrain)
        other.drive = self.drive
        return other

    def with_own_goal(self) -> "Planner":
        """A planner on the same terrain, with a solution of its own, for the same thread.

        An edit or a setting given to either holds for both. The other repairs when next used.
        """
        other = Planner.__new__(Planner)
        other._join(self.terrain, self._sharing)
        other.drive = self.drive
        return other

    @_within_memory
    def update_map(self, grid: OccupancyMap) -> None:
        """Replace the map, keeping the values that still hold; the next plan repairs the rest."""
        if isinstance(grid, OccupancyMap) and grid.geometry != self.terrain.given.geometry:
            self._adopt(self.terrain.with_settings(self.settings, grid))
        else:
            self._edited(self.terrain.update_map(grid))

    def patch_map(self, row: int, column: int, data: ArrayLike) -> None:
        """Overwrite a rectangle of the map, in the cells of the map as it was given."""
        self._edited(self.terrain.patch_map(row, column, data))

    def set_costmap(self, grid: OccupancyMap | None) -> None:
        """Replace the Nav2 costmap, which is in the map frame and already inflated."""
        self._edited(self.terrain.set_costmap(grid))

    def set_mask(self, name: str, grid: OccupancyMap | None) -> None:
        """Replace or remove the `keepout`, `speed`, `lane` or `slip` mask."""
        self._edited(box := self.terrain.set_mask(name, grid))
        for planner in self._sharing:
            if box and planner._limit:
                planner._limit.recheck()

    def set_obstacles(self, points: ArrayLike) -> None:
        """Replace the sensed obstacles with rows of x, y."""
        self._edited(self.terrain.set_obstacles(points))

    def set_delays(self, rows: ArrayLike) -> None:
        """Replace the delays: rows of x, y, radius, and the metres that crossing that disc adds."""
        self._edited(self.terrain.set_delays(rows))

    def warm_up(self, thorough: bool = True) -> None:
        """Compile every kernel that these settings use, so that no plan waits for it.

        Unless it is `thorough`, it leaves out those for pictures, rare trips and layers.
        """
        if thorough:
            Terrain.warm_up()
        self._policy.motion.warm_up(thorough)
        size = self.grid.resolution
        small = without_files(self.settings).updated(
            {"robot_radius": 0.0, "footprint": "", "resolution": 0.0, "min_turning_radius": 0.0}
        )
        states = self.terrain.kind.size - np.count_nonzero(self.terrain.kind)
        is_small = not self.settings.has_heading and states <= self.settings.vi_max_states
        for most in (0, 1000) if thorough else (1000 if is_small else 0,):
            rehearsal = Planner(
                OccupancyMap(np.zeros((3, 3), np.int8), size),
                replace(small, vi_max_states=most, goal_tolerance=0.0, slip=0.2, tolerance=0.01),
            )
            trip = (0.5 * size, 0.5 * size, 0.0), (2.5 * size, 2.5 * size)
            rehearsal.plan(*trip).path  # noqa: B018
            rehearsal.risk()
            if thorough:
                rehearsal.arrows(1)
        if thorough:
            # An escape from a zone, to a goal that a sensed obstacle covers.
            rehearsal.configure(replace(rehearsal.settings, goal_tolerance=min(size, 5.0)))
            rehearsal.set_mask("keepout", OccupancyMap(np.full((1, 1), 100), size))
            rehearsal.set_obstacles([trip[1]])
            with suppress(PoseError):
                rehearsal.plan(*trip)

    def plan_nearest(self, start: Place, goals: Sequence[Place], **options: Any) -> Plan:
        """`plan` to whichever of a list of goals costs least to reach."""
        return self.plan(start, *checked_goals(goals, self.site), **options)

    @_within_memory
    def plan(
        self,
        start: Place,
        goal: Place,
        *others: Place,
        deadline: float | None = None,
        max_backups: float | None = None,
        cancel: Callable[[], bool] | None = None,
        margin: float = 0.0,
        whole_map: bool = False,
        on_step: Callable[[Step], None] | None = None,
    ) -> Plan:
        """Solve from `start` to `goal`, resuming if the goal is the last one.

        Each is (x, y[, yaw]) or a station's name. Any of `others` may end the trip in place of
        `goal`, and then those that are blocked are left out.
        `deadline` is in seconds from now, and `cancel` is polled every few milliseconds.
        `max_backups` limits the work in a way that repeats exactly. On a grid, the wave also
        solves the cells that a detour of `margin` metres can reach. A cart's proof has that much
        to spare for repairs.
        `whole_map` solves every state that has a way to the goal. `on_step` is told of each
        sweep, trial or round of the wave. A pose that cannot be used raises a `PoseError`.
        """
        for name, amount in (("max_backups", max_backups or 0), ("margin", margin)):
            if not amount >= 0:
                raise InputError(f"{name} is {amount}; give 0 or more")
        began = perf_counter()
        budget = Slice(deadline, cancel, math.inf if max_backups is None else max_backups)
        start = checked_pose("start", start, self.site)
        goals = checked_goals((goal, *others), self.site)
        policy, self._withheld = self._policy, False
        solve = partial(
            Policy.plan, budget=budget, whole_map=whole_map, on_step=on_step, margin=margin
        )
        if self._limit is None:
            return solve(policy, start, goals)
        plan = self._plan_within(self._limit, start, goals, budget, solve)
        return plan.changed(seconds=perf_counter() - began)

    @_within_memory
    def travel_times(self, starts: Sequence[Place], goals: Sequence[Place]) -> NDArray[np.float64]:
        """Seconds of driving from each start, by row, to each goal, at rest at both ends.

        They are infinite without a route. The planner's own goal and solution stay as they are.
        """
        return travel_times(self.router(), starts, goals, self.drive)

    def router(self) -> "Planner":
        """A planner for routes to other goals, which leaves this one's solution as it is.

        It has the same world, and the quickest solver whatever the settings name.
        """
        if self.settings.heuristic != "wave" or self.settings.solver not in (
            "auto",
            *TRIAL_SOLVERS,
        ):
            return self.variant(heuristic="wave", solver="auto")
        self._router = self._router or self.with_own_goal()
        return self._router

    def risk(self, precision: float = PRECISION) -> Risk | None:
        """The last plan's expected time and bumps; None if it has no route, or an edit followed.

        At most `precision` of the probability is left unresolved.
        """
        trip_policy = self.trip_policy()
        return Assessment(trip_policy, precision).run(Budget()) if trip_policy else None

    def trip_policy(self) -> TripPolicy | None:
        """The last plan's policy and start, for an `Assessment` or for rollouts."""
        return None if self._withheld else self._policy.trip_policy(self.terrain)

    def values(self, box: Box | None = None) -> NDArray[np.float32]:
        """The cost to go in metres from each cell, or each in a box; NaN where there is none."""
        return self._policy.values(box or self.grid.box)

    def arrows(self, stride: int) -> NDArray[np.float64]:
        """Rows of x, y, yaw and value: the greedy policy on every `stride`-th row and column."""
        if stride < 1:
            raise InputError(f"stride is {stride}; give 1 or more")
        return self._policy.arrows(stride)

    def visited(self) -> NDArray[np.bool_]:
        """The cells that the solver, as against the wave, has backed up."""
        return self._policy.visited()

    def state_count(self) -> int:
        """How many cells have a way to the last goal; with `heading`, how many poses are free."""
        return self._policy.motion.state_count()

    def outcomes(self, pose: Sequence[float], action: str) -> list[Outcome]:
        """What the model says may come of an action, for a simulated robot to draw from."""
        return list(self._policy.outcomes(checked_pose("pose", pose), action))

    @property
    def _policy(self) -> Policy:
        """Built and repaired only now, if the changes came through another planner."""
        policy = self._built or self._start(Policy(self.terrain, self._revision))
        if box := self._unrepaired:
            self._unrepaired = None
            policy.edit(box)
            if self._limit:
                self._limit.edit(box)
        return policy

    def _join(self, terrain: Terrain, sharing: "WeakSet[Planner]") -> None:
        self._built: Policy | None = None
        self._sharing, self._revision = sharing, 0
        self._drop(terrain)
        sharing.add(self)

    def _drop(self, terrain: Terrain) -> None:
        """Give up the solution, as the terrain or its arrays are new."""
        if self._built:
            self._built.forget()  # so that its trip policies lapse
        self._revision, self._built = self.revision, None
        self.terrain, self._arrays = terrain, (terrain.weight, terrain.slip, terrain.lanes)
        self._unrepaired = None
        self._limit, self._withheld = None, False

    def _adopt(self, terrain: Terrain) -> None:
        policy = Policy(terrain, self.revision + 1)
        for planner in self._sharing:
            planner._drop(terrain)
        self._start(policy)

    def _start(self, policy: Policy) -> Policy:
        self._built = policy
        if self.settings.max_bump_probability < 1.0:
            # It needs scipy.ndimage, which takes longer to import than a warehouse takes to plan.
            from rtdp_planner.risk.limit import RiskLimit

            self._limit = RiskLimit(self.settings)
        return policy

    def _edited(self, box: Box | None) -> None:
        arrays = self.terrain.weight, self.terrain.slip, self.terrain.lanes
        if box and all(map(operator.is_, arrays, self._arrays)):
            for planner in self._sharing:
                if planner._built:
                    planner._built.forget()
                    planner._unrepaired = box.union(planner._unrepaired)
            if self._built:
                self._policy  # noqa: B018 (takes the edit in now, so that no deadline pays for it)
        elif box:
            self._adopt(self.terrain)

    def _plan_within(
        self,
        limit: "RiskLimit",
        start: Endpoint,
        goals: Goals,
        budget: Slice,
        solve: Callable[[Policy, Endpoint, Goals], Plan],
    ) -> Plan:
        """Plan at the limit's price until it passes a policy. No other moves the robot."""
        limit.approach(start, goals, self.grid.resolution)
        verdict, spent = "repriced", Backups(0, 0)
        while verdict == "repriced":
            if limit.price != self._policy.settings.bump_cost:
                priced = cast(Terrain, _Priced(self.terrain, limit.price))
                self._policy.forget()
                self._built = Policy(priced, self.revision)
            plan = solve(self._policy, start, goals)
            spent = Backups(*map(operator.add, spent, plan.backups))
            plan, trip_policy = plan.changed(backups=spent), self.trip_policy()
            if trip_policy is None or plan.arrived:
                return plan
            cut_short = plan.status != "solved" and budget.spent()
            budget.allow_one_step()
            verdict = "pending" if cut_short else limit.judge(trip_policy, plan.cells, budget)
        if verdict == "passed":
            return plan
        status: Status = "cancelled" if budget.spent() == "cancelled" else "not_converged"
        reason = _UNCHECKED
        if verdict == "refused":
            status = "too_risky"
            reason = _TOO_RISKY.format(self.settings.max_bump_probability, limit.least)
            plan = plan.changed(least_bump_probability=limit.least)
        self._withheld, here = True, self.outcomes(start, STOP)[0].pose
        none = plan.cells[:0]
        return plan.changed(
            status=status,
            reason=reason,
            action=STOP,
            next_pose=here,
            path=none,
            cells=none,
            goal_index=None,
        )
