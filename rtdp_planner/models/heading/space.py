"""A terrain's poses as the states of the heading model, kept up to date as it changes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.errors import MapError
from rtdp_planner.mapping.directions import STEPS
from rtdp_planner.mapping.occupancy import Box
from rtdp_planner.mapping.terrain import Kind, Terrain
from rtdp_planner.mdp.jit import inline, kernel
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

MAX_CELLS = 30_000_000
"""Which moves are open takes 32 bytes a cell."""

_STRIP_CELLS = 1 << 14
_TRAP_STATES = 20_000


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
        self.sweeps = Sweeps(lattice, settings, grid.resolution, terrain.lanes is not None)
        # An odd number of cache lines to a row spreads a tile over the whole cache.
        stride = (-(-grid.width // LINE) | 1) * LINE
        self.model = HeadingModel(
            words=np.zeros(grid.height * HEADINGS * stride, np.uint16),
            weights=terrain.weight,
            slips=np.empty((0, 0), np.float32) if terrain.slip is None else terrain.slip,
            lattice=lattice,
            fenced=np.zeros(1, bool),
            stride=stride,
            slip=settings.slip,
            bump_cost=settings.bump_cost,
        )
        self.goals: States = np.empty(0, np.int64)
        self._connected: States | None = None
        self.refresh(grid.box)

    def state(self, row: Any, heading: Any, column: Any) -> Any:
        """The state of a pose, or the states of arrays of them."""
        return (row * HEADINGS + heading) * self.model.stride + column

    def valid(self, states: Any) -> Any:
        """Whether the robot fits."""
        return self.model.words[states] & VALID != 0

    def refresh(self, changed: Box) -> Box:
        """Take in a change to the terrain. Returns the box in which the model may have changed."""
        box = changed.grown(self.sweeps.reach).overlap(self._terrain.grid.box) or changed
        for strip in box.strips(_STRIP_CELLS, 2 * self.sweeps.reach):
            spare = np.empty(strip.shape[0] * (strip.shape[1] + 2 * self.sweeps.reach), np.uint8)
            first = self.state(strip.row0, 0, strip.column0)
            _open_moves(self.model, self._layers(strip), self.sweeps.spans, first, spare)
        self.aim(self.goals)
        return box

    def aim(self, goals: States) -> None:
        """Make these states, and no others, end the trip."""
        words = self.model.words
        words[self.goals] &= ~np.uint16(GOAL)
        words[goals] |= GOAL
        if self._connected is not None:
            words[self._connected] &= ~np.uint16(ALIVE)
        self.goals, self._connected, self.model.fenced[0] = goals, None, False

    def connected(self) -> States:
        """The states with a way to the goal, nearest first. It fences off the others."""
        if self._connected is None:
            self._fence(self._flood(self.goals, len(self.model.words), backward=True))
        assert self._connected is not None
        return self._connected

    def at_most(self, count: int) -> bool:
        """Whether no more than `count` states have a way to the goal. The work follows `count`."""
        if self._connected is None:
            found = self._flood(self.goals, count + 1, backward=True)
            if len(found) <= count:
                self._fence(found)
        return self._connected is not None and len(self._connected) <= count

    def trapped(self, state: int) -> bool:
        """Whether a quick look shows that the robot can reach few states, and no goal."""
        found = self._flood(np.array([state]), _TRAP_STATES, backward=False)
        return len(found) < _TRAP_STATES and not (self.model.words[found] & GOAL).any()

    def _fence(self, connected: States) -> None:
        self.model.words[connected] |= ALIVE
        self._connected, self.model.fenced[0] = connected, True

    def _flood(self, seeds: States, limit: int, backward: bool) -> States:
        queue = np.empty(max(min(limit, len(self.model.words)), len(seeds)) + MOVES, np.int64)
        queue[: len(seeds)] = seeds
        return queue[: _flood(self.model, queue, len(seeds), backward)]

    def _layers(self, box: Box) -> NDArray[np.uint8]:
        """What spans look for, as 0 or 1 in each cell that a move from the box can touch."""
        terrain, outer = self._terrain, box.grown(self.sweeps.reach)
        known = outer.overlap(terrain.grid.box) or box
        count = LANES if terrain.lanes is None else LANES + len(STEPS)
        layers = np.zeros((count, *outer.shape), np.uint8)
        inside, kind = layers[(slice(None), *known.within(outer))], terrain.kind[known.slices]
        inside[BODY], inside[CENTRE] = kind < Kind.KEEPOUT.value, kind == Kind.FREE.value
        if terrain.lanes is not None:
            for direction in range(len(STEPS)):
                inside[LANES + direction] = ~terrain.lanes[known.slices] >> direction & 1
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
    _count_runs(layers)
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


@inline
def _count_runs(layers: NDArray[np.uint8]) -> None:
    """Turn each flag into the number of set flags from there eastward, up to 255."""
    for layer in layers:
        for row in layer:
            run = 0
            for x in range(len(row) - 1, -1, -1):
                run = min(run + 1, 255) if row[x] else 0
                row[x] = run


@kernel
def _flood(model: HeadingModel, queue: States, count: int, backward: bool) -> int:
    """Search along open moves from the first `count` of the queue, until it is full."""
    words, steps = model.words, model.lattice.steps
    for state in queue[:count]:
        words[state] |= SEEN
    head = 0
    while head < count <= len(queue) - MOVES:
        state = queue[head]
        heading = place(model, state)[1]
        head += 1
        for move in range(MOVES):
            source, other = state, successor(model, state, heading, move)
            if backward:
                before = (2 * heading - steps[heading, move, 2]) % HEADINGS
                source = other = 2 * state - successor(model, state, before, move)
            # An open move never leaves the map, so one that would wrap round a row is shut.
            if 0 <= source < len(words) and words[source] >> move & 1 and not words[other] & SEEN:
                words[other] |= SEEN
                queue[count] = other
                count += 1
    for state in queue[:count]:
        words[state] &= ~SEEN
    return count
