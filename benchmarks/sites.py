"""Maps to measure on, their trips, and the yardstick: SciPy's Dijkstra over the whole map."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, sparse
from scipy.sparse.csgraph import dijkstra

from benchmarks.timing import seconds, typical
from rtdp_planner import OccupancyMap, Plan, Planner, Settings, load_map
from rtdp_planner.errors import MapError
from rtdp_planner.mapping.bundled import bundled_map
from rtdp_planner.mapping.terrain import Kind, Terrain

Point = tuple[float, ...]
Trip = tuple[Point, Point]

LARGE = 100_000
"""The fewest free cells of a map that counts as large."""
_MASKS = ("keepout", "speed", "mask")


def large_maps(folder: Path | None) -> list[Path]:
    """The folder's large maps, or all if it has none; without a folder, the bundled warehouse."""
    if folder is None:
        return [bundled_map()]
    free = dict(_free_cells(folder))
    if not free:
        raise SystemExit(f"{folder} holds no map YAML that loads")
    return [path for path in free if free[path] > LARGE] or list(free)


def usual_maps(folder: Path | None, names: tuple[str, ...]) -> list[Path]:
    """The named maps if the folder has them all, else its large ones."""
    if folder and all((folder / name).is_file() for name in names):
        return [folder / name for name in names]
    return large_maps(folder)


def main_map(folder: Path | None) -> Path:
    """Nav2's warehouse if the folder has it, else the map with the most free cells."""
    return max(
        large_maps(folder),
        key=lambda path: (path.parent.name == "nav2_warehouse", (load_map(path).data == 0).sum()),
    )


def _free_cells(folder: Path) -> Iterator[tuple[Path, int]]:
    for path in sorted(folder.rglob("*.yaml")):
        if not any(word in path.stem for word in _MASKS):
            try:
                yield path, int((load_map(path).data == 0).sum())
            except MapError:
                continue


def name_of(path: Path) -> str:
    return f"{path.parent.name}/{path.stem}" if path.parent.name == "maps" else path.parent.name


class Site:
    """A map's largest region of states, at default settings unless others are given."""

    def __init__(self, grid: OccupancyMap, settings: Settings | None = None) -> None:
        self.grid = grid
        self.terrain = Terrain(grid, settings or Settings())
        labels, _ = ndimage.label(self.terrain.kind == 0)
        self.region = labels == np.bincount(labels[labels > 0]).argmax()
        self.cells = np.argwhere(self.region)

    @cached_property
    def graph(self) -> Any:
        """Four neighbours, each step costing the weight of the cell that it leaves."""
        number = np.cumsum(self.region).reshape(self.region.shape) - 1
        east, north = self.region[:, :-1] & self.region[:, 1:], self.region[:-1] & self.region[1:]
        a = np.concatenate([number[:, :-1][east], number[:-1][north]])
        b = np.concatenate([number[:, 1:][east], number[1:][north]])
        tails, heads = np.concatenate([a, b]), np.concatenate([b, a])
        costs = self.terrain.weight[self.region].astype(float)[tails] * self.grid.resolution
        return sparse.csr_matrix((costs, (tails, heads)), (len(self.cells),) * 2)

    @cached_property
    def ends(self) -> tuple[int, int]:
        """Two cells that are about as far apart as any."""
        first = int(dijkstra(self.graph, indices=0).argmax())
        return first, int(dijkstra(self.graph, indices=first).argmax())

    @cached_property
    def dijkstra(self) -> float:
        """Seconds for the search alone, on a graph that is already built."""
        graph, source = self.graph, self.ends[1]
        return typical(lambda: dijkstra(graph, indices=source))

    def point(self, index: int) -> Point:
        return self.grid.centre(*self.cells[index].tolist())

    def longest_trip(self) -> Trip:
        return self.point(self.ends[0]), self.point(self.ends[1])

    def random_trips(self, rng: np.random.Generator, count: int) -> list[Trip]:
        pairs = rng.integers(len(self.cells), size=(count, 2))
        return [(self.point(start), self.point(goal)) for start, goal in pairs]

    def trips_of(self, planner: Planner, rng: np.random.Generator, metres: float) -> Iterator[Trip]:
        """Endless trips of this length: the last stretches of random longer ones."""
        for _ in range(1000):
            start, goal = self.random_trips(rng, 1)[0]
            path = planner.plan(start, goal).path[::-1]
            beyond = np.flatnonzero(lengths_along(path) >= metres)
            if beyond.size:
                yield tuple(path[beyond[0]]), goal
        raise SystemExit(f"the map has too few trips of {metres:g} m")

    def longest_roomy_trip(self) -> Trip:
        """The same between poses that are a metre from any obstacle, so that a robot can turn."""
        room = ndimage.distance_transform_edt(np.pad(self.terrain.kind < Kind.UNKNOWN, 1))
        roomy = room[1:-1, 1:-1][self.region] * self.grid.resolution >= 1.0
        first = int((dijkstra(self.graph, indices=self.ends[1]) * roomy).argmax())
        second = int((dijkstra(self.graph, indices=first) * roomy).argmax())
        return (*self.point(first), 0.0), (*self.point(second), 0.0)


def lengths_along(path: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.append(0.0, np.hypot(*np.diff(path[:, :2], axis=0).T).cumsum())


def new_goal(planner: Planner, trip: Trip, runs: int = 3, **options: Any) -> tuple[float, Plan]:
    """The median time to plan a trip on a planner that holds the values of the way back."""
    times, plans = [], []
    for _ in range(runs):
        planner.plan(*trip[::-1], **options)
        times.append(seconds(lambda: plans.append(planner.plan(*trip, **options))))
    if plans[-1].status != "solved":
        raise SystemExit(f"the trip {trip} ended {plans[-1].status}: {plans[-1].reason}")
    return median(times), plans[-1]
