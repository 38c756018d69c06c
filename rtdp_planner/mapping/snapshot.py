"""Copy-on-write snapshots of a terrain's arrays, which another thread may read later."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from threading import Lock
from typing import Any
from weakref import WeakSet, ref

from numpy.typing import NDArray

from rtdp_planner.mapping.occupancy import Box

_TILE = 64

Arrays = list[NDArray[Any] | None]


class Snapshot:
    """The live arrays, and the old content of each tile that has been edited since."""

    def __init__(self, arrays: Arrays, lock: Any, number: int) -> None:
        self.arrays, self._lock = arrays, lock
        self.number = number
        """How many edits came before it."""
        self.saved: dict[Box, Arrays] = {}

    @contextmanager
    def reading(self, box: Box) -> Iterator[tuple[Arrays, tuple[int, int]]]:
        """Arrays that are right within a box, and their first row and column. Edits wait."""
        with self._lock:
            parts = [(tile, part) for tile in self.saved if (part := tile.overlap(box))]
            if not parts:
                yield self.arrays, (0, 0)
                return
            copies = _copied(self.arrays, box)
            for tile, part in parts:
                for copy, old in zip(copies, self.saved[tile], strict=True):
                    if copy is not None and old is not None:
                        copy[part.within(box)] = old[part.within(tile)]
        yield copies, (box.row0, box.column0)


class Snapshots:
    """Hands out snapshots of some arrays of one shape. Each edit must be made in `editing`."""

    def __init__(self, *arrays: NDArray[Any] | None) -> None:
        self._arrays, self._lock, self._edits = list(arrays), Lock(), 0
        self._alive: WeakSet[Snapshot] = WeakSet()
        self._latest: ref[Snapshot] | None = None

    def replace(self, *arrays: NDArray[Any] | None) -> None:
        """Go on with these arrays, some of which may be the old ones."""
        self._arrays, self._latest = list(arrays), None

    def take(self) -> Snapshot:
        """The same object until the next edit."""
        snapshot = self._latest() if self._latest else None
        if snapshot is None:
            snapshot = Snapshot(self._arrays, self._lock, self._edits)
            self._latest = ref(snapshot)
            self._alive.add(snapshot)
        return snapshot

    @contextmanager
    def editing(self, box: Box) -> Iterator[None]:
        with self._lock:
            self._latest, alive, self._edits = None, list(self._alive), self._edits + 1
            rows = range(box.row0 // _TILE * _TILE, box.row1 if alive else 0, _TILE)
            for row, column in product(
                rows, range(box.column0 // _TILE * _TILE, box.column1, _TILE)
            ):
                tile = Box(row, row + _TILE, column, column + _TILE)
                copies: dict[int, Arrays] = {}
                for snapshot in alive:
                    if tile not in snapshot.saved:
                        key = id(snapshot.arrays)
                        copies[key] = copies.get(key) or _copied(snapshot.arrays, tile)
                        snapshot.saved[tile] = copies[key]
            yield


def _copied(arrays: Arrays, box: Box) -> Arrays:
    return [None if array is None else array[box.slices].copy() for array in arrays]
