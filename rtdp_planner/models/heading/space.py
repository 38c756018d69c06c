"""A terrain's poses as the states of the heading model, kept up to date as it changes."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.errors import MapError
from rtdp_planner.jit.decorators import kernel
from rtdp_planner.jit.simd import aligned
from rtdp_planner.mapping.directions import STEPS
from rtdp_planner.mapping.occupancy import Box
from rtdp_planner.mapping.terrain import Kind, Terrain
from rtdp_planner.models.heading.lattice import (
    BODY,
    CENTRE,
    HEADINGS,
    LANES,
    MOVES,
    Lattice,
    Sweeps,
)
from rtdp_planner.models.heading.model import (
    ALIVE,
    GOAL,
    SEEN,
    VALID,
    HeadingModel,
    place,
    successor,
)
from rtdp_planner.models.motion import States
from rtdp_planner.models.runs import LINE, Run, at, put
from rtdp_planner.solvers.budget import Budget

MAX_CELLS = 30_000_000
"""Which moves are open takes 32 bytes a cell."""

_STRIP_CELLS = 1 << 14
_TRAP_STATES = 20_000
_BACKUPS_PER_CALL = 32_768


class HeadingSpace:
    """Owns the model's arrays. Rows are padded to whole lines."""

    def __init__(self, terrain: Terrain) -> None:
        settings, grid = terrain.settings, terrain.grid
        if grid.data.size > MAX_CELLS:
            raise MapError(
                f"the map has {grid.data.size:,} cells; motion heading takes {MAX_CELLS:,}, "
                "so raise resolution or crop the map"
            )
        self._terrain = terrain
        lattice = Lattice.of(settings, grid.resolution)
        sizes = grid.resolution, terrain.given.resolution
        self.sweeps = Sweeps(lattice, settings, *sizes, terrain.lanes is not None)
        # An odd number of cache lines to a row spreads a tile over the whole cache.
        stride = (-(-grid.width // LINE) | 1) * LINE
        # A plan reserves these two. If memory is capped, it is better to fail before the work.
        _reserved = [np.empty(grid.height * HEADINGS * stride) for _ in range(2)]
        self.model = HeadingModel(
            words=aligned(grid.height * HEADINGS * stride, np.uint16),
            weights=terrain.weight,
            slips=np.empty((0, 0), np.float32) if terrain.slip is None else terrain.slip,
            lattice=lattice,
            dead_ends_blocked=np.zeros(1, bool),
            stride=stride,
            slip=settings.slip,
            bump_cost=settings.bump_cost,
        )
        self.goals: States = np.empty(0, np.int64)
        # The search from the goal: its queue, and how much of that is done and is filled.
        self._queue, self._head, self._count = self.goals, 0, 0
        self.refresh(grid.box)

    def state(self, row: Any, heading: Any, column: Any) -> Any:
        """The state of a pose, or the states of arrays of them."""
        return (row * HEADINGS + heading) * self.model.stride + column

    def valid(self, states: Any) -> Any:
        """Whether the robot fits."""
        return self.model.words[states] & VALID != 0

    def states_in(self, box: Box) -> NDArray[np.bool_]:
        """Where the robot fits in a box, by row, heading and column."""
        words, (rows, columns) = (
            self.model.words.reshape(-1, HEADINGS, self.model.stride),
            box.slices,
        )
        return words[rows, :, columns] & VALID != 0

    def refresh(self, changed: Box) -> Box:
        """Take in a change to the terrain. Returns the box in which the model may have changed."""
        box = changed.grown(self.sweeps.reach).overlap(self._terrain.grid.box) or changed
        for strip in box.strips(_STRIP_CELLS, 2 * self.sweeps.reach):
            spare = np.empty(strip.shape[0] * (strip.shape[1] + 2 * self.sweeps.reach), np.uint8)
            first = self.state(strip.row0, 0, strip.column0)
            _open_moves(self.model, self._layers(strip), self.sweeps.spans, first, spare)
        self.set_goal(self.goals)
        return box

    def set_goal(self, goals: States) -> None:
        """Make these states, and no others, end the trip."""
        words = self.model.words
        words[self.goals] &= ~np.uint16(GOAL)
        words[goals] |= GOAL
        found = self._queue[: self._count]
        words[slice(None) if 32 * len(found) > len(words) else found] &= ~np.uint16(ALIVE)
        self.goals, self._head, self._count, self.model.dead_ends_blocked[0] = goals, 0, 0, False

    def connect(self, budget: Budget, most: float = math.inf) -> bool:
        """Go on with the search from the goal, unless it has found more than `most` states.

        True once it has found all that have a way to the goal, and blocked the dead ends.
        """
        model = self.model
        while not model.dead_ends_blocked[0] and self._count <= most and not budget.spent():
            if not self._count:
                # A solver may still hold the last one. Only the filled part takes up memory.
                self._queue = np.empty(len(model.words) + MOVES, np.int64)
                self._count = len(self.goals)
                self._queue[: self._count] = self.goals
                model.words[self.goals] |= ALIVE
            last = int(min(self._head + _BACKUPS_PER_CALL, most + 1))
            head, self._count = _flood(model, self._queue, self._head, self._count, last, ALIVE)
            budget.backups -= head - self._head
            self._head = head
            model.dead_ends_blocked[0] = self._head == self._count
        return bool(model.dead_ends_blocked[0])

    def connected(self) -> States:
        """The states with a way to the goal, nearest first. It blocks the dead ends."""
        self.connect(Budget())
        return self._queue[: self._count]

    def at_most(self, count: int) -> bool:
        """Whether no more than `count` states have a way to the goal. The work follows `count`."""
        return self.connect(Budget(), count) and self._count <= count

    def trapped(self, state: int) -> bool:
        """Whether a quick look shows that the robot can reach few states, and no goal."""
        words, queue = self.model.words, np.empty(_TRAP_STATES + MOVES, np.int64)
        queue[0] = state
        words[state] |= SEEN
        found = queue[: _flood(self.model, queue, 0, 1, _TRAP_STATES, SEEN)[1]]
        words[found] &= ~np.uint16(SEEN)
        return len(found) < _TRAP_STATES and not (words[found] & GOAL).any()

    def _layers(self, box: Box) -> NDArray[np.uint8]:
        """For each cell that a move from the box can touch, the clear run eastward from it."""
        terrain, outer, parts = self._terrain, box.grown(self.sweeps.reach), self.sweeps.parts
        known, (height, width) = outer.overlap(terrain.grid.box) or box, outer.shape
        layers = np.zeros((BODY + parts * parts, height, width), np.uint8)
        inside = layers[(slice(None), *known.within(outer))]
        inside[CENTRE] = terrain.kind[known.slices] == Kind.FREE.value
        _count_runs(layers[CENTRE])
        if terrain.lanes is not None:  # Their spans are one cell long.
            for direction in range(len(STEPS)):
                inside[LANES + direction] = ~terrain.lanes[known.slices] >> direction & 1
        if terrain.settings.corners:
            clear = (terrain.solid_kinds(outer, parts) < Kind.KEEPOUT.value).view(np.uint8)
            _count_runs(clear)
            by_part = clear.reshape(height, parts, width, parts).transpose(1, 3, 0, 2)
            layers[BODY:] = by_part.reshape(-1, height, width)
        return layers


@kernel
def _open_moves(
    model: HeadingModel,
    layers: NDArray[np.uint8],
    spans: NDArray[np.int64],
    first: int,
    clear: NDArray[np.uint8],
) -> None:
    """Write the words of the box that starts at state `first`, and that `layers` surround."""
    _, height, width = layers.shape
    rows, runs = len(clear) // width, layers.reshape(-1)
    reach = (height - rows) // 2
    for index in range(len(spans)):
        heading, move, layer, up, right, length = spans[index]
        if index == 0 or spans[index - 1, 1] != move:
            clear[:] = 1
        # One long loop for all rows, margins and all, is quicker than a short one for each.
        run = Run(runs, (layer * height + reach + up) * width + reach + right)
        for x in range(len(clear) - 2 * reach):
            clear[x] &= at(run, x) >= np.uint8(length)
        if index == len(spans) - 1 or spans[index + 1, 1] != move:
            bit, kept = np.uint16(1 << move), np.uint16((1 << move) - 1)
            for row in range(rows):
                words = Run(model.words, first + (row * HEADINGS + heading) * model.stride)
                flags = Run(clear, row * width)
                for x in range(width - 2 * reach):
                    put(words, x, at(words, x) & kept | (bit if at(flags, x) else 0))


@kernel
def _count_runs(flags: NDArray[np.uint8]) -> None:
    """Turn each flag into the number of set flags from there eastward, up to 255."""
    for row in flags:
        run = 0
        for x in range(len(row) - 1, -1, -1):
            run = min(run + 1, 255) if row[x] else 0
            row[x] = run


@kernel
def _flood(
    model: HeadingModel, queue: States, head: int, count: int, last: int, mark: int
) -> tuple[int, int]:
    """Search along open moves from the queue's `head` up to `last`, or until it is full.

    States are marked `ALIVE` backward, or `SEEN` forward. Returns the new `head` and `count`.
    """
    words, steps = model.words, model.lattice.steps
    while head < min(count, last) and count + MOVES <= len(queue):
        state = queue[head]
        heading = place(model, state)[1]
        head += 1
        for move in range(MOVES):
            source, other = state, successor(model, state, heading, move)
            if mark == ALIVE:
                before = (2 * heading - steps[heading, move, 2]) % HEADINGS
                source = other = 2 * state - successor(model, state, before, move)
            # An open move never leaves the map, so one that would wrap round a row is shut.
            if 0 <= source < len(words) and words[source] >> move & 1 and not words[other] & mark:
                words[other] |= mark
                queue[count] = other
                count += 1
    return head, count
