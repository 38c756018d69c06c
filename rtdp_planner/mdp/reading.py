"""Users' descriptions of an MDP, read into rows. One more state, the last, ends an episode."""

import math
from array import array
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from rtdp_planner.errors import ModelError
from rtdp_planner.mdp.rows import Rows

_END = -1


def labelled(entries: Any, what: str) -> list[tuple[Hashable, Any]]:
    """The items of a mapping, or those of a sequence under their numbers."""
    if isinstance(entries, Mapping):
        return list(entries.items())
    if isinstance(entries, Iterable) and not isinstance(entries, str | bytes):
        return list(enumerate(entries))
    raise ModelError(f"{what} must be a dict or a list, not {entries!r:.60}")


def read_outcomes(
    states: list[Hashable], offers: Callable[[Any], Any], max_states: int | None
) -> tuple[Rows, list[Hashable]]:
    """The rows and action labels. With `max_states`, new successors are appended to `states`."""
    numbers = {state: number for number, state in enumerate(states)}
    labels: dict[Hashable, int] = {}
    owners, actions, first, successors = array("q"), array("q"), array("q", [0]), array("q")
    probabilities, payoffs = array("d"), array("d")

    def add(outcome: Any) -> None:
        probability, successor, payoff, done = (*outcome, False) if len(outcome) == 3 else outcome
        probabilities.append(probability)
        payoffs.append(payoff)
        if done or probability == 0:
            successors.append(_END)
            return
        if successor not in numbers:
            if max_states is None:
                raise ModelError(f"it leads to {successor!r}, which is not in the table; add it")
            if len(states) >= max_states:
                raise ModelError(f"it leads past {max_states:,} states; raise max_states")
            numbers[successor] = len(states)
            states.append(successor)
        successors.append(numbers[successor])

    for owner, state in enumerate(states):
        offered = offers(state)
        if offered is None:
            continue
        for action, outcomes in labelled(offered, f"the actions of state {state!r}"):
            # A generator is the user's own code, whose errors should reach them unchanged.
            for outcome in list(outcomes) if isinstance(outcomes, Iterable) else [outcomes]:
                try:
                    add(outcome)
                except ModelError as error:
                    raise ModelError(f"state {state!r}, action {action!r}: {error}") from None
                except (TypeError, ValueError, OverflowError) as error:
                    raise ModelError(
                        f"state {state!r}, action {action!r}: the outcome {outcome!r:.80} is not "
                        f"(probability, hashable next state, reward[, done]): {error}"
                    ) from None
            owners.append(owner)
            actions.append(labels.setdefault(action, len(labels)))
            first.append(len(successors))

    columns, weights = np.array(successors), np.array(probabilities)
    columns[columns == _END] = len(states)
    matrix = sparse.csr_matrix((weights, columns, np.array(first)), (len(owners), len(states) + 1))
    with np.errstate(invalid="ignore", over="ignore"):
        rows = np.repeat(np.arange(len(owners)), np.diff(matrix.indptr))
        expected = np.bincount(rows, weights * np.array(payoffs), len(owners)).astype(float)
    return Rows(np.array(owners), np.array(actions), expected, matrix), list(labels)


def read_matrices(
    transitions: Any, payoffs: Any, barred: float, terminal: Iterable[int]
) -> tuple[Rows, Sequence[Hashable]]:
    """The rows and action labels. A payoff of `barred` withholds an action."""
    try:
        payoffs = np.asarray(payoffs, dtype=float)
        if payoffs.ndim != 2:
            raise ModelError(f"rewards has shape {payoffs.shape}; give it as (states, actions)")
        matrix, source, labels = _stacked(transitions, *payoffs.shape)
    except ModelError:
        raise
    except (TypeError, ValueError) as error:
        raise ModelError(f"transitions and rewards must be matrices of numbers: {error}") from None
    count = len(payoffs)
    offered = payoffs != barred
    ends = np.zeros(count, bool)
    for state in terminal:
        if isinstance(state, bool | np.bool_) or state not in range(count):
            raise ModelError(f"terminal holds {state!r}; give state numbers from 0 to {count - 1}")
        ends[int(state)] = True
    stuck = np.flatnonzero(~offered.any(axis=1) & ~ends)
    if len(stuck):
        raise ModelError(f"state {stuck[0]} offers no action; give it one, or list it in terminal")
    offered[ends] = False
    owners, actions = map(np.ascontiguousarray, np.nonzero(offered))
    matrix = matrix[source[offered]]
    matrix.resize(len(owners), count + 1)
    return Rows(owners, actions, payoffs[offered], matrix), labels


def _stacked(transitions: Any, count: int, width: int) -> tuple[Any, Any, Sequence[Hashable]]:
    """All rows in one matrix, where to find each (state, action) in it, and the labels."""
    numbers = np.arange(count * width)
    if getattr(transitions, "ndim", None) == 2:
        _check_shape("transitions", transitions.shape, (count * width, count))
        matrix = sparse.csr_matrix(transitions, dtype=float)
        return matrix, numbers.reshape(count, width), range(width)
    items = labelled(transitions, "transitions")
    if len(items) != width or not items:
        raise ModelError(f"transitions has {len(items)} actions and rewards {width}; match them")
    blocks = [sparse.csr_matrix(block, dtype=float) for _, block in items]
    for (action, _), block in zip(items, blocks, strict=True):
        _check_shape(f"the matrix of action {action!r}", block.shape, (count, count))
    labels = [action for action, _ in items]
    return sparse.vstack(blocks, format="csr"), numbers.reshape(width, count).T, labels


def _check_shape(name: str, shape: tuple[int, ...], wanted: tuple[int, int]) -> None:
    if shape != wanted:
        raise ModelError(f"{name} has shape {shape}; to go with rewards it must be {wanted}")


def checked(rows: Rows, describe: Callable[[int], str]) -> Rows:
    """The rows with each successor once, and probabilities that sum to 1 to rounding."""
    matrix = rows.matrix
    for entry in np.flatnonzero(~(matrix.data >= 0.0))[:1]:
        row = int(np.searchsorted(matrix.indptr, entry, side="right")) - 1
        raise ModelError(
            f"{describe(row)}: a probability is {matrix.data[entry]}; give one from 0 to 1"
        )
    totals = matrix @ np.ones(rows.state_count)
    # Wide enough for probabilities in single precision.
    for row in np.flatnonzero(np.abs(totals - 1.0) > 1e-6)[:1]:
        raise ModelError(f"{describe(row)}: probabilities sum to {totals[row]:.9g}; make that 1")
    for row in np.flatnonzero(~(np.abs(rows.costs) < math.sqrt(np.finfo(float).max)))[:1]:
        raise ModelError(
            f"{describe(row)}: the expected reward or cost is {rows.costs[row]}; "
            "give a finite number, under 1e154 in size"
        )
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    matrix.data /= np.repeat(totals, np.diff(matrix.indptr))
    return rows._replace(costs=rows.costs / totals)
