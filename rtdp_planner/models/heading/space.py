"""A terrain's poses as the states of the heading model, kept up to date as it changes."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.errors import MapError
from rtdp_planner.jit.decorators import kernel
from rtdp_planner.jit.simd import aligned, bits, filled, flags_of, load, store, where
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
from rtdp_planner.models.runs import ALL_LINES, LINE, Run, at, put
from rtdp_planner.solvers.budget import Budget

MAX_CELLS = 30_000_000
"""Which moves are open takes 32 bytes a cell."""

NO_STATES: States = np.empty(0, np.int64)

_STRIP_ROWS = 4 * LINE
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
        self._changes = np.zeros((shape[0], shape[1] // LINE), np.uint32)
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

    def refresh(self, changed: Box) -> tuple[States, NDArray[np.uint32]]:
        """Take in a change to the terrain.

        Returns the lines that changed: the first state of each, and its headings as bits.
        """
        terrain, sweeps, box = self._terrain, self.sweeps, changed.grown(self.sweeps.reach)
        old, new = self._kinds[changed.slices], terrain.kind[changed.slices]
        if sweeps.parts == 1 and terrain.lanes is None:
            # Most of an edit's box has only new weights, and those shut no move.
            box, solid = changed, (old >= Kind.KEEPOUT.value) != (new >= Kind.KEEPOUT.value)
            for flags, reach in ((old != new, sweeps.longest), (solid, sweeps.reach)):
                if differs := Box.of(flags):
                    box = box.union(differs.moved(changed.row0, changed.column0).grown(reach))
        old[...] = new
        box = self.within(box.grown(self.pitch - 1)).overlap(self.box) or self.box
        changes = self._changes[box.slices[0]]
        changes.fill(0)
        self._build(box)
        rows, lines = np.nonzero(changes)
        return self.state(rows + box.row0, 0, lines * LINE), changes[rows, lines]

    def _build(self, box: Box) -> None:
        terrain, model, sweeps = self._terrain, self.model, self.sweeps
        reach, west = sweeps.reach // self.pitch, box.column0 // LINE * LINE
        whole = box._replace(column0=west, column1=-(-box.column1 // LINE) * LINE)
        for top in range(box.row0, box.row1, _STRIP_ROWS):
            strip = whole._replace(row0=top, row1=min(top + _STRIP_ROWS, box.row1))
            layers = self._layers(strip.grown(reach))
            size = (layers.shape[2] // LINE + 2) * len(sweeps.tests) * layers.shape[1]
            spare = np.empty(size + len(sweeps.spans) + (MOVES + 2) * LINE, np.uint32)
            corner = int(top), int(west), reach
            tables = sweeps.tests, sweeps.spans, sweeps.ends
            _open_moves(model, layers, *tables, corner, spare, self._changes)
        for own, given in ((model.weights, terrain.weight), (model.slips, terrain.slip)):
            if given is not None:
                new = given[:: self.pitch, :: self.pitch][box.slices]
                firsts = np.maximum(np.arange(west, box.column1, LINE) - box.column0, 0)
                differs = np.logical_or.reduceat(own[box.slices] != new, firsts, axis=1)
                lines = self._changes[box.slices[0], west // LINE : whole.column1 // LINE]
                own[box.slices], lines[differs] = new, (1 << self.headings) - 1
        self.set_goal(self.goals, self.finishes)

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

    def ahead_of(self, starts: States) -> States:
        """The first states that can be reached from these."""
        return self._look(starts, _TRAP_STATES, False)

    def trapped(self, starts: States) -> bool:
        """Whether a quick look shows that the robot can reach few states, and no goal."""
        found = self.ahead_of(starts)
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
    tests: NDArray[np.int64],
    spans: NDArray[np.int64],
    ends: NDArray[np.int64],
    corner: tuple[int, int, int],
    clear: NDArray[np.uint32],
    changes: NDArray[np.uint32],
) -> None:
    """Write the words of a box of whole lines, which `layers` surround, and note the `changes`.

    Each test is first made of every cell, as one bit. A vector then holds a square of states.
    `corner` is the box's first row and column, and how far the layers go beyond it.
    """
    (_, height, width), runs = layers.shape, layers.reshape(-1)
    reach, headings, plane = corner[2], len(model.lattice.steps), len(tests) * height
    for line in range(-(-width // LINE)):
        for test in range(len(tests)):
            first = tests[test, 0] * height * width + min(line * LINE, width - LINE)
            length, surplus = tests[test, 1], max((line + 1) * LINE - width, 0)
            for row in range(height):
                passed = bits(load(runs, first + row * width) >= length)
                clear[np.uint64(line * plane + test * height + row)] = passed >> surplus
    # The end of `clear` holds each span's place and shift, and then a square for each move.
    squares = len(clear) - (MOVES + 1) * LINE
    places = Run(clear, squares - len(spans))
    for index in range(len(spans)):
        west, shift = divmod(reach + spans[index, 2], LINE)
        first = west * plane + spans[index, 0] * height + reach + spans[index, 1]
        put(places, index, first * LINE + shift)
    for line in range((width - 2 * reach) // LINE):
        for top in range(0, height - 2 * reach, LINE):
            for heading in range(headings):
                for move in range(MOVES + 1):
                    key = heading * (MOVES + 1) + move
                    first, last = ends[key], ends[key + 1]
                    square = filled(ALL_LINES * (last > first), load(clear, 0))
                    for index in range(first, last):
                        west, shift = divmod(np.int64(at(places, index)), LINE)
                        west += line * plane + top
                        east = load(clear, west + plane) << 1 << LINE - 1 - shift
                        square = square & (load(clear, west) >> shift | east)
                    store(clear, squares + move * LINE, square)
                for y in range(min(LINE, height - 2 * reach - top)):
                    row, column = corner[0] + top + y, corner[1] + line * LINE
                    state = (row * headings + heading) * model.stride + column
                    old = load(model.words, state)
                    new = old & 0x10000 - 2 * VALID
                    for move in range(MOVES + 1):
                        opens = flags_of(clear[np.uint64(squares + move * LINE + y)])
                        new = where(opens, new | 1 << move, new)
                    store(model.words, state, new)
                    changes[row, column // LINE] |= (bits(new != old) != 0) << heading


@kernel
def count_runs(flags: NDArray[np.uint8]) -> None:
    """Turn each flag into the number of set flags from there eastward, up to `LONGEST_RUN`."""
    for row in flags:
        run = 0
        for end in range(len(row), 0, -LINE):
            if end >= LINE and bits(load(row, end - LINE) != 0) == ALL_LINES:
                for x in range(LINE):
                    put(Run(row, end - LINE), x, min(run + LINE - x, LONGEST_RUN))
                run += LINE
                continue
            for x in range(end - 1, max(end - LINE, 0) - 1, -1):
                run = run + 1 if row[x] else 0
                row[x] = min(run, LONGEST_RUN)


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
