"""Choosing a solver by name."""

from collections.abc import Callable

from rtdp_planner.errors import SettingsError
from rtdp_planner.mdp.model import Heuristic, Model
from rtdp_planner.solvers.base import Solver, States
from rtdp_planner.solvers.brtdp import BoundedRtdp
from rtdp_planner.solvers.lrtdp import LabelledRtdp
from rtdp_planner.solvers.vi import ValueIteration

_TRIALS = {"lrtdp": LabelledRtdp, "brtdp": BoundedRtdp}
_SWEEPS = {"vi": ValueIteration}


def make_solver(
    name: str,
    model: Model,
    heuristic: Heuristic,
    *,
    states: Callable[[], States],
    seed: int = 0,
    evaluation_sweeps: int = 10,
) -> Solver:
    """A resumable solver for any model."""
    if name in _TRIALS:
        return _TRIALS[name](model, heuristic, states, seed)
    if name in _SWEEPS:
        return _SWEEPS[name](model, heuristic, states)
    raise SettingsError(f"solver is {name!r}; choose one of {', '.join([*_TRIALS, *_SWEEPS])}")
