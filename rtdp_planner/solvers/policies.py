"""Policies and values that the user supplies: reading them, improving them, backing them up."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
from scipy import sparse

from rtdp_planner.errors import ModelError
from rtdp_planner.mdp.rows import Indices, Rows
from rtdp_planner.mdp.tabular import TabularMdp
from rtdp_planner.solvers.asynchronous import back_up_states
from rtdp_planner.solvers.pi import improved


def improve_policy(mdp: TabularMdp, values: Any, policy: Any = None) -> Any:
    """The greedy policy for these values. A tie goes to `policy`, or else to the first action."""
    kept = None if policy is None else likeliest_rows(mdp, policy)
    return mdp.policy_out(
        improved(mdp.rows, mdp.discount, mdp.values_in(values, "values"), kept)[0]
    )


def back_up(mdp: TabularMdp, values: Any, order: Iterable[Hashable]) -> Any:
    """New values, after backing up these states one after another; any may repeat."""
    costs = mdp.values_in(values, "values")
    states = np.array([mdp.number(state) for state in order], np.int64)
    back_up_states(mdp.table, states, costs, costs)
    return mdp.values_out(costs)


def under_policy(mdp: TabularMdp, policy: Any) -> TabularMdp:
    """The MDP whose only action in each state is to follow the policy."""
    weights, acting = _weights(mdp, policy), np.flatnonzero(mdp.rows.acting())
    weights = weights[acting]
    for state in acting[np.diff(weights.indptr) == 0][:1]:
        raise ModelError(f"the policy has no action for state {mdp.states[state]!r}; give it one")
    payoffs = mdp.sign * (weights @ mdp.rows.costs)
    rows = Rows(acting, np.zeros_like(acting), payoffs, weights @ mdp.rows.matrix)
    return TabularMdp(rows, mdp.states, ["of the policy"], mdp.discount, mdp.sign > 0)


def likeliest_rows(mdp: TabularMdp, policy: Any) -> Indices:
    """The row that the policy takes most often in each state, or -1 where it names none."""
    weights = _weights(mdp, policy)
    rows = mdp.rows.least(-(weights.T @ np.ones(weights.shape[0])))
    return np.where(np.diff(weights.indptr) > 0, rows, -1)


def _weights(mdp: TabularMdp, policy: Any) -> Any:
    """A sparse (states, rows) matrix of the chance that each row is taken."""
    first, actions = mdp.rows.first_rows().tolist(), mdp.rows.actions.tolist()
    owners, rows, chances = [], [], []
    for owner, entry in enumerate(mdp.in_order(policy, "the policy")):
        offered = {mdp.actions[actions[row]]: row for row in range(first[owner], first[owner + 1])}
        if not offered or (entry is None and None not in offered):
            continue
        for action, chance in _mixture(mdp, mdp.states[owner], entry).items():
            if action not in offered:
                raise ModelError(
                    f"the policy takes action {action!r} in state {mdp.states[owner]!r}; "
                    f"choose from {list(offered)!r:.200}"
                )
            owners.append(owner)
            rows.append(offered[action])
            chances.append(chance)
    return sparse.csr_matrix((chances, (owners, rows)), mdp.rows.matrix.shape[::-1])


def _mixture(mdp: TabularMdp, state: Hashable, entry: Any) -> dict[Hashable, float]:
    """An action, a dict of chances, or a list of them in the order of `mdp.actions`."""
    if isinstance(entry, Hashable):
        return {entry: 1.0}
    try:
        pairs = entry.items() if isinstance(entry, Mapping) else _columns(mdp, entry)
        mixture = {action: float(chance) for action, chance in pairs if chance != 0}
    except (TypeError, ValueError):
        mixture = {}
    if not (abs(sum(mixture.values()) - 1.0) <= 1e-6 and min(mixture.values()) > 0.0):
        raise ModelError(
            f"the policy for state {state!r} is {entry!r:.80}; "
            "give an action, or a probability for each action, summing to 1"
        )
    return mixture


def _columns(mdp: TabularMdp, chances: Any) -> Iterable[tuple[Hashable, Any]]:
    """Numbered actions go by their number, whatever order the table gave them in."""
    numbers = range(len(mdp.actions))
    return zip(numbers if set(mdp.actions) == set(numbers) else mdp.actions, chances, strict=True)
