"""The solvers by name."""

from collections.abc import Callable

from rtdp_planner.errors import SettingsError
from rtdp_planner.mdp.model import Heuristic, Model
from rtdp_planner.solvers.base import Solver, States
from rtdp_planner.solvers.brtdp import BoundedRtdp
from rtdp_planner.solvers.lrtdp import LabelledRtdp
from rtdp_planner.solvers.mpi import ModifiedPolicyIteration
from rtdp_planner.solvers.rtdp import Rtdp
from rtdp_planner.solvers.vi import ValueIteration

TRIAL_SOLVERS = ("rtdp", "lrtdp", "brtdp")
SOLVERS = (*TRIAL_SOLVERS, "vi", "pi", "mpi", "prioritized")

_TRIALS = dict(zip(TRIAL_SOLVERS, (Rtdp, LabelledRtdp, BoundedRtdp), strict=True))


def make_solver(
    name: str,
    model: Model,
    heuristic: Heuristic,
    *,
    states: Callable[[], States],
    seed: int = 0,
    evaluation_sweeps: int = 10,
) -> Solver:
    """A resumable solver for a model that is discounted or has positive costs.

    `states()` lists what a sweep or a run without a start covers: nearest the goal first,
    closed under successors, and all with a way to the goal.
    """
    if name in TRIAL_SOLVERS:
        return _TRIALS[name](model, heuristic, states, seed)
    if name == "vi":
        return ValueIteration(model, heuristic, states)
    if name == "mpi":
        return ModifiedPolicyIteration(model, heuristic, states, evaluation_sweeps)
    # These two need scipy.sparse, which takes longer to import than a warehouse takes to plan.
    if name == "pi":
        from rtdp_planner.solvers.pi import PolicyIteration

        return PolicyIteration(model, heuristic, states)
    if name == "prioritized":
        from rtdp_planner.solvers.prioritized import PrioritizedSweeping

        return PrioritizedSweeping(model, heuristic, states)
    raise SettingsError(f"solver is {name!r}; choose one of {', '.join(SOLVERS)}")
