"""Asynchronous dynamic programming: backups in any order that the caller likes.

Bertsekas, "Distributed dynamic programming", IEEE Transactions on Automatic Control 27, 1982.
"""

from typing import Any

import numpy as np

from rtdp_planner.jit.decorators import kernel
from rtdp_planner.mdp.model import Model
from rtdp_planner.solvers.base import Floats, States
from rtdp_planner.solvers.sweeps import PROGRESS, Actions
from rtdp_planner.solvers.vi import sweep


def back_up_states(model: Model, order: States, source: Floats, target: Floats) -> Actions:
    """Back up the states in turn, repeats too, and return each one's last greedy action.

    If `target` is `source`, each backup builds on those before it. Actions are indexed by
    state, and are set only for the states in `order`.
    """
    policy = np.empty(len(source), np.int32)
    _back_up(model, order, source, target, policy, np.zeros(1, PROGRESS))
    return policy


@kernel
def _back_up(
    model: Model, order: States, source: Floats, target: Floats, policy: Actions, records: Any
) -> None:
    sweep(model, order, source, target, policy, records[0], len(order))
