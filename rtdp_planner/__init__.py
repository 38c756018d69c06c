"""Plan on occupancy maps as stochastic shortest path problems, with proved cost bounds."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rtdp_planner.errors import InputError, PlannerError
    from rtdp_planner.mapping.files import load_map
    from rtdp_planner.mapping.occupancy import OccupancyMap
    from rtdp_planner.mdp.tabular import TabularMdp
    from rtdp_planner.navigator import Navigator
    from rtdp_planner.plan import Plan
    from rtdp_planner.planner import Planner
    from rtdp_planner.risk.figures import Risk
    from rtdp_planner.settings import Settings
    from rtdp_planner.solvers.api import back_up, evaluate_policy, improve_policy, solve

__all__ = [
    "InputError",
    "Navigator",
    "OccupancyMap",
    "Plan",
    "Planner",
    "PlannerError",
    "Risk",
    "Settings",
    "TabularMdp",
    "back_up",
    "evaluate_policy",
    "improve_policy",
    "load_map",
    "solve",
]

# Imported on first use, so that `--help` and launch files do not wait for numba.
_HOMES = {
    "InputError": "errors",
    "Navigator": "navigator",
    "OccupancyMap": "mapping.occupancy",
    "Plan": "plan",
    "Planner": "planner",
    "PlannerError": "errors",
    "Risk": "risk.figures",
    "Settings": "settings",
    "TabularMdp": "mdp.tabular",
    "back_up": "solvers.api",
    "evaluate_policy": "solvers.api",
    "improve_policy": "solvers.api",
    "load_map": "mapping.files",
    "solve": "solvers.api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
