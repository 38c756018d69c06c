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
from rtdp_planner.models.heading.lattice import MOVES, YAWS, Lattice
from rtdp_planner.models.heading.model import (
    ALIVE,
    FINISHES,
    GOAL,
    SEEN,
    VALID,
    HeadingModel,
    place,
    successor,
)
from rtdp_planner.models.heading.sweeps import LONGEST_RUN, Sweeps
from rtdp_planner.models.motion import States
from rtdp_planner.models.runs import LINE, Run, at, put
from rtdp_planner.solvers.budget import Budget

MAX_CELLS = 30_000_000
"""Which moves are open takes 32 bytes a cell."""

NO_STATES: States = np.empty(0, np.int64)

_STRIP_CELLS = 1 << 14
_TRAP_STATES, _FEW_STATES = 20_000, 500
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
        self.sweeps, self.pitch = Sweeps(lattice, terrain), lattice.pitch
        self.headings, self.box = len(lattice.steps), self.within(grid.box)
        # An odd number of cache lines to a row spreads a tile over the whole cache. The last
        # column is off the map.
        shape = self.box.row1, (self.box.column1 // LINE + 1 | 1) * LINE
        count = shape[0] * self.headings * shape[1]
        # A plan reserves these two. If memory is capped, it is better to fail before the work.
        _reserved = [np.empty(count) for _ in range(2)]
        self.model = HeadingModel(
            words=aligned(count, np.uint16),
            weights=aligned(shape[0] * shape[1], np.float32).reshape(shape),
            slips=np.zeros((0, 0) if terrain.slip is None else shape, np.float32),
            finish_costs=np.zeros(0 if settings.can_spin else count, np.float32),
            lattice=lattice,
            dead_ends_blocked=np.zeros(1, bool),
            stride=shape[1],
            slip=settings.slip,
            bump_cost=settings.bump_cost,
        )
        self.goals = self.finishes = NO_STATES
        # The search from the goal: its queue, and how much of that is done and is filled.
        self._queue, self._head, self._count = self.goals, 0, 0
        self._kinds = terrain.kind.copy()
        self._build(self.box)

    def state(self, row: Any, heading: Any, column: Any) -> Any:
        """The state in a row and column of the lattice, or the states of arrays of them."""
        return (row * self.headings + heading) * self.model.stride + column

    def cells(self, states: Any) -> tuple[Any, Any]:
        """The rows and columns of the planning grid."""
        rows, _, columns = place(self.model, states)
        return rows * self.pitch, columns * self.pitch

    def poses(self, states: States) -> NDArray[np.float64]:
        """Rows of x and y in metres along the grid's axes, and yaw."""
        (rows, headings, columns), size = place(self.model, states), self._terrain.grid.resolution
        poses = np.empty((len(states), 3))
        poses[:, 0], poses[:, 1] = (
            (columns * self.pitch + 0.5) * size,
            (rows * self.pitch + 0.5) * size,
        )
        poses[:, 2] = YAWS[headings]
        return poses

    def within(self, box: Box) -> Box:
        """The lattice's rows and columns in a box of the planning grid."""
        return Box(*(-(-edge // self.pitch) for edge in box))

    def valid(self, states: Any) -> Any:
        """Whether the robot fits."""
        return self.model.words[states] & VALID != 0

    def states_in(self, box: Box) -> NDArray[np.bool_]:
        """Where the robot fits in a box of the lattice, by row, heading and column."""
        words = self.model.words.reshape(-1, self.headings, self.model.stride)
        return words[box.slices[0], :, box.slices[1]] & VALID != 0

    def refresh(self, changed: Box) -> Box:
        """Take in a change to the terrain. Returns the box of the lattice that may have changed."""
        terrain, sweeps, box = self._terrain, self.sweeps, changed.grown(self.sweeps.reach)
        old, new = self._kinds[changed.slices], terrain.kind[changed.slices]
        if sweeps.parts == 1 and terrain.lanes is None:
            # Most of an edit's box has only new weights, and those shut no move.
            box, solid = changed, (old >= Kind.KEEPOUT.value) != (new >= Kind.KEEPOUT.value)
            for flags, reach in ((old != new, sweeps.longest), (solid, sweeps.reach)):
                if differs := Box.of(flags):
                    box = box.union(differs.moved(changed.row0, changed.column0).grown(reach))
        old[...] = new
        return self._build(self.within(box.grown(self.pitch - 1)).overlap(self.box) or self.box)

    def _build(self, box: Box) -> Box:
        terrain, model, reach = self._terrain, self.model, self.sweeps.reach // self.pitch
        for strip in box.strips(_STRIP_CELLS, 2 * reach):
            spare = np.empty(strip.shape[0] * (strip.shape[1] + 2 * reach), np.uint8)
            first = self.state(strip.row0, 0, strip.column0)
            _open_moves(model, self._layers(strip.grown(reach)), self.sweeps.spans, first, spare)
        for own, given in ((model.weights, terrain.weight), (model.slips, terrain.slip)):
            if given is not None:
                own[box.slices] = given[:: self.pitch, :: self.pitch][box.slices]
        self.set_goal(self.goals, self.finishes)
        return box

    def set_goal(self, goals: States, finishes: States = NO_STATES) -> None:
        """Make these states, and no others, end the trip or have a curve to its end."""
        words = self.model.words
        for old, new, flag in ((self.goals, goals, GOAL), (self.finishes, finishes, FINISHES)):
            words[old] &= ~np.uint16(flag)
            words[new] |= flag
        found = self._queue[: self._count]
        words[slice(None) if 32 * len(found) > len(words) else found] &= ~np.uint16(ALIVE)
        self.goals, self.finishes = goals, finishes
        self._head, self._count, self.model.dead_ends_blocked[0] = 0, 0, False

    def connect(self, budget: Budget, most: float = math.inf) -> bool:
        """Go on with the search from the goal, unless it has found more than `most` states.

        True once it has found all that have a way to the goal, and blocked the dead ends.
        """
        model = self.model
        while not model.dead_ends_blocked[0] and self._count <= most and not budget.spent():
            if not self._count:
                # A solver may still hold the last one. Only the filled part takes up memory.
                self._queue = np.empty(len(model.words) + MOVES, np.int64)
                ends = np.append(self.goals, self.finishes)
                self._queue[: len(ends)], self._count = ends, len(ends)
                model.words[ends] |= ALIVE
            last = int(min(self._head + _BACKUPS_PER_CALL, most + 1))
            head, self._count = _flood(
                model, self._queue, self._head, self._count, last, ALIVE, True
            )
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

    def trapped(self, starts: States) -> bool:
        """Whether a quick look shows that the robot can reach few states, and no goal."""
        found = self._look(starts, _TRAP_STATES, False)
        return len(found) < _TRAP_STATES and not (self.model.words[found] & (GOAL | FINISHES)).any()

    def cut_off(self, ends: States) -> bool:
        """Whether few states lead to these."""
        return len(self._look(ends, _FEW_STATES, True)) < _FEW_STATES

    def _look(self, states: States, most: int, backward: bool) -> States:
        words, queue = self.model.words, np.empty(max(most, len(states)) + MOVES, np.int64)
        queue[: len(states)] = states
        words[states] |= SEEN
        found = queue[: _flood(self.model, queue, 0, len(states), most, SEEN, backward)[1]]
        words[found] &= ~np.uint16(SEEN)
        return found

    def _layers(self, box: Box) -> NDArray[np.uint8]:
        """The sweeps' layers in a box of the lattice: the clear run eastward from each cell."""
        terrain, outer = self._terrain, Box(*(edge * self.pitch for edge in box))
        known, lanes = outer.overlap(terrain.grid.box) or outer, terrain.lanes
        layers = [
            np.zeros(outer.shape, np.uint8) for _ in range(1 + len(STEPS) * (lanes is not None))
        ]
        layers[0][known.within(outer)] = terrain.kind[known.slices] == Kind.FREE.value
        count_runs(layers[0])
        if lanes is not None:  # Their spans are one cell long.
            for direction, layer in enumerate(layers[1:]):
                layer[known.within(outer)] = ~lanes[known.slices] >> direction & 1
        if terrain.settings.corners:
            solid = terrain.solid_kinds(outer, self.sweeps.parts)
            layers.append((solid < Kind.KEEPOUT.value).view(np.uint8))
            count_runs(layers[-1])
        height, width = box.shape
        parts = (each.reshape(height, len(each) // height, width, -1) for each in layers)
        return np.concatenate([p.transpose(1, 3, 0, 2).reshape(-1, height, width) for p in parts])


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
    reach, headings = (height - rows) // 2, len(model.lattice.steps)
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
                words = Run(model.words, first + (row * headings + heading) * model.stride)
                flags = Run(clear, row * width)
                for x in range(width - 2 * reach):
                    put(words, x, at(words, x) & kept | (bit if at(flags, x) else 0))


@kernel
def count_runs(flags: NDArray[np.uint8]) -> None:
    """Turn each flag into the number of set flags from there eastward, up to `LONGEST_RUN`."""
    for row in flags:
        run = 0
        for x in range(len(row) - 1, -1, -1):
            run = min(run + 1, LONGEST_RUN) if row[x] else 0
            row[x] = run


@kernel
def _flood(
    model: HeadingModel, queue: States, head: int, count: int, last: int, mark: int, backward: bool
) -> tuple[int, int]:
    """Search along open moves from the queue's `head` up to `last`, or until it is full.

    States get the bit `mark`. Returns the new `head` and `count`.
    """
    words = model.words
    while head < min(count, last) and count + MOVES <= len(queue):
        state = queue[head]
        heading = place(model, state)[1]
        head += 1
        for move in range(MOVES):
            source, other = state, successor(model, state, heading, move)
            if backward:
                before = model.lattice.sources[heading, move]
                source = other = 2 * state - successor(model, state, before, move)
            # An open move never leaves the map, so one that would wrap round a row is shut.
            if 0 <= source < len(words) and words[source] >> move & 1 and not words[other] & mark:
                words[other] |= mark
                queue[count] = other
                count += 1
    return head, count
