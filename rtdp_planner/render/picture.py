"""A picture of a map with its values, policy, route and driven trail."""

import math
from functools import reduce
from typing import Any

import numpy as np
from matplotlib import colormaps, patheffects
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize, to_rgba_array
from matplotlib.patches import Patch, Polygon, Rectangle
from matplotlib.quiver import Quiver
from matplotlib.transforms import Affine2D, ScaledTranslation
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from rtdp_planner.mapping.distance import Kind
from rtdp_planner.mapping.occupancy import OCCUPIED_FROM, Box, OccupancyMap
from rtdp_planner.render.figures import INK, FilePath, literal, new_figure, save_figure
from rtdp_planner.render.scene import Scene, Viewport, arrow_stride, rows
from rtdp_planner.render.stations import draw_site
from rtdp_planner.render.zones import LANE, SLIP, SPEED, lane_arrows, zone_labels

ROUTE, TRAIL, VISITED, ARROWS, BOXES = "#e8362d", INK, "#ff9d00", "#37404d", "#a0622d"
PASSAGE = "#b5179e"
_FAINTEST = 1e-4
VALUE_COLOURS = ListedColormap(colormaps["YlGnBu"](np.linspace(0.06, 0.72, 256)))

_KIND_COLOURS = {
    Kind.FREE: "#ffffff",
    Kind.INFLATED: "#e9e9ee",
    Kind.KEEPOUT: "#eeb1cf",
    Kind.UNKNOWN: "#b4b8c0",
    Kind.OCCUPIED: INK,
}
_KIND_PIXELS = (to_rgba_array(list(_KIND_COLOURS.values())) * 255).astype(np.uint8)
_FLOOR, _VALUES, _TRIALS, _SPEED, _SLIP, _LANES, _PASSAGE, _WALLS = range(8)
_OUTLINE = [patheffects.withStroke(linewidth=4, foreground="white")]


def save_picture(path: FilePath, scene: Scene, title: str = "") -> None:
    """Write a PNG, JPEG, SVG or PDF, as the path's suffix says."""
    viewport = Viewport(scene.view(), pixels=1080)
    width, height = panel_inches(scene.grid, viewport.view, 9.0)
    figure = new_figure(max(width, 5.5) + 1.9, height + 1.4)
    panel = MapPanel(figure.add_subplot(), scene, viewport)
    valued = 0 if scene.values is None else np.count_nonzero(np.isfinite(scene.values))
    if scene.values is not None and valued:
        panel.show_values(viewport.thin(scene.values), float(np.nanmax(scene.values)))
    # Where only trials gave values, the colours already show where they went.
    if scene.visited is not None and (not valued or 2 * np.count_nonzero(scene.visited) < valued):
        panel.show_visited(viewport.pool(scene.visited))
    if scene.passage is not None:
        panel.show_passage(viewport.pool(scene.passage))
    panel.show_arrows(scene.arrows)
    panel.axes.set_title(literal(title), loc="left")
    panel.add_legend()
    save_figure(figure, path)


def panel_inches(grid: OccupancyMap, view: Box, longest: float) -> tuple[float, float]:
    width, height = (float(np.ptp(corners)) for corners in grid.corners(view))
    scale = longest / max(width, height)
    return max(width * scale, 1.5), max(height * scale, 1.5)


class MapPanel:
    """Axes in metres that show a scene's map and trip. Its other layers can be redrawn."""

    def __init__(self, axes: Axes, scene: Scene, viewport: Viewport) -> None:
        self.axes, self._grid, self._view, self._stride = (
            axes,
            scene.grid,
            viewport.view,
            viewport.stride,
        )
        self._top = 0.0
        self._arrows: Quiver | None = None
        self._keys: list[Any] = []

        kind = viewport.pool(_map_kinds(scene.grid) if scene.kind is None else scene.kind)
        # Matplotlib takes far longer to draw an image than Pillow to blend one, so it gets one.
        floor, walls = _painted(_KIND_PIXELS, kind), _KIND_PIXELS.copy()
        walls[: Kind.INFLATED.value + 1, 3] = 0  # Walls stay on top of thinned values.
        self._layers = {_FLOOR: floor, _WALLS: _painted(walls, kind)}
        self._image = self._placed(np.asarray(floor))
        if (kind == Kind.KEEPOUT.value).any():
            self._keys.append(Patch(color=_KIND_COLOURS[Kind.KEEPOUT], label="keepout"))
        self._draw_zones(scene, viewport, kind)
        self._draw_trip(scene)
        x, y = scene.grid.corners(viewport.view)
        axes.set(xlim=(x.min(), x.max()), ylim=(y.min(), y.max()), xlabel="x (m)", ylabel="y (m)")
        axes.set_facecolor(_KIND_COLOURS[Kind.UNKNOWN])
        draw_site(axes, scene.site, scene.unreachable)

    def show_values(self, thinned: NDArray[Any], top: float) -> None:
        """Colour from 0 to `top` metres; the first call fixes the scale."""
        if not self._top:
            self._top = top or 1.0
            scale = ScalarMappable(Normalize(0.0, self._top), VALUE_COLOURS)
            bar = self.axes.inset_axes((1.02, 0.0, 0.025, 1.0))
            self.axes.figure.colorbar(scale, cax=bar, label="expected cost to go (m)")
        count = VALUE_COLOURS.N
        palette = np.vstack([VALUE_COLOURS(np.arange(count), bytes=True), np.zeros(4, np.uint8)])
        shades = np.where(
            np.isfinite(thinned), (thinned * (count / self._top)).clip(0, count - 1), count
        )
        self._show(_VALUES, _painted(palette, shades.astype(np.uint16)))

    def show_visited(self, pooled: NDArray[np.bool_]) -> None:
        """Mark the cells that trials backed up."""
        if _TRIALS not in self._layers:
            if not pooled.any():
                return
            self._keys.append(Patch(color=VISITED, alpha=0.5, label="trials"))
        self._show(_TRIALS, _tinted(VISITED, np.float32(0.5) * pooled))

    def show_passage(self, pooled: NDArray[np.float32]) -> None:
        """Shade the cells by how likely the robot is to cross them, on a log scale."""
        strength = 1.0 - np.log(pooled.clip(_FAINTEST)) / math.log(_FAINTEST)
        self._show(_PASSAGE, _tinted(PASSAGE, 0.7 * strength))
        self._keys.append(Patch(color=PASSAGE, alpha=0.5, label="may pass"))

    def show_arrows(self, arrows: ArrayLike, colours: Any = ARROWS) -> None:
        """Rows of x, y, yaw, of which at most one is drawn in each square of the view's stride."""
        if self._arrows is not None:
            self._arrows.remove()
            self._arrows = None
        table, stride = rows(arrows, 3), arrow_stride(self._view)
        if len(table):
            u, v = self._grid.to_grid(table[:, 0], table[:, 1])
            kept = np.unique(u // stride + 1j * (v // stride), return_index=True)[1]
            x, y, yaw = table[kept].T
            length = 0.62 * stride * self._grid.resolution
            self._arrows = self.axes.quiver(
                *(x, y, np.cos(yaw), np.sin(yaw)),
                color=colours if isinstance(colours, str) else np.asarray(colours)[kept],
                units="xy",
                scale=1 / length,
                width=length * 0.085,
                headwidth=4.5,
                pivot="middle",
                alpha=0.8,
                zorder=4,
            )

    def add_legend(self) -> None:
        handles = [*self.axes.get_legend_handles_labels()[0], *self._keys]
        if handles:
            below = self.axes.figure.dpi_scale_trans  # A fixed distance, whatever the map's shape.
            self.axes.legend(
                handles=handles,
                loc="upper center",
                bbox_to_anchor=(0.5, 0),
                bbox_transform=self.axes.transAxes + ScaledTranslation(0, -0.42, below),
                ncol=len(handles) if len(handles) < 7 else math.ceil(len(handles) / 2),
                frameon=False,
                columnspacing=1.2,
            )

    def _draw_zones(self, scene: Scene, viewport: Viewport, kind: NDArray[np.uint8]) -> None:
        """Speed and slip zones are hatched and show their values. Lanes show their way."""

        def to_world(row: Any, column: Any) -> Any:
            step, view = viewport.stride, viewport.view
            return scene.grid.centre(view.row0 + step * row, view.column0 + step * column)

        floor = kind <= Kind.INFLATED.value

        def hatch(cells: NDArray[Any], depth: int, colour: str, key: str, layout: str) -> None:
            if (inside := np.isfinite(cells) & floor).any():
                lines = (np.add if depth == _SPEED else np.subtract)(*np.indices(cells.shape))
                self._show(depth, _tinted(colour, inside * (0.16 + 0.45 * (lines % 10 < 2))))
                self._keys.append(Patch(color=colour, alpha=0.4, label=key))
            for row, column, value in zone_labels(np.where(kind == Kind.FREE.value, cells, np.inf)):
                side = "bottom" if depth == _SPEED else "top"  # so that both fit in one place
                x, y = to_world(row, column)
                text = self.axes.text(x, y, layout.format(value), va=side, size=8)
                text.set(ha="center", zorder=8, clip_on=True, path_effects=_OUTLINE)

        if scene.speed_limits is not None:
            hatch(-viewport.pool(-scene.speed_limits), _SPEED, SPEED, "speed limit", "{:.2g} m/s")
        if scene.slips is not None:
            slips = viewport.pool(scene.slips)
            hatch(np.where(slips > 0, slips, np.inf), _SLIP, SLIP, "slippery", "slip {:.0%}")
        if scene.lanes is not None and (lanes := viewport.pool(scene.lanes) * floor).any():
            self._show(_LANES, _tinted(LANE, 0.22 * (lanes > 0)))
            self._keys.append(Patch(color=LANE, alpha=0.4, label="one way"))
            row, column, yaw = lane_arrows(lanes)
            yaw = yaw + scene.grid.origin[2]
            arrows = *to_world(row, column), np.cos(yaw), np.sin(yaw)
            size: Any = {"units": "inches", "scale": 4.5, "width": 0.03, "headwidth": 3.5}
            self.axes.quiver(*arrows, color=LANE, pivot="middle", zorder=4.5, **size)

    def _draw_trip(self, scene: Scene) -> None:
        route, trail = rows(scene.route, 2), rows(scene.trail, 2)
        style: dict[str, Any] = {"linewidth": 2.2, "path_effects": _OUTLINE, "zorder": 5}
        label = "route" if len(route) else None
        (self.route,) = self.axes.plot(*route.T, color=ROUTE, label=label, **style)
        for index, (x, y, width, height) in enumerate(rows(scene.boxes, 4)):
            corner, label = (x - width / 2, y - height / 2), None if index else "not on the map"
            self.axes.add_patch(
                Rectangle(corner, width, height, color=BOXES, label=label, zorder=6)
            )
        if len(trail):
            self.axes.plot(*trail.T, color=TRAIL, linewidth=1.1, label="driven", zorder=6)
        for index, corners in enumerate(_outlines(scene)):
            style = {"fill": False, "color": INK, "linewidth": 0.9, "zorder": 6}
            self.axes.add_patch(Polygon(corners, label=None if index else "footprint", **style))
        ends = (("start", scene.start, "o", 9, "#1a9850"), ("goal", scene.goal, "*", 17, ROUTE))
        for label, pose, marker, size, colour in ends:
            if pose is not None:
                style = {"color": colour, "markersize": size, "markeredgecolor": "white"}
                self.axes.plot(pose[0], pose[1], marker, label=label, zorder=7, **style)

    def _show(self, depth: int, layer: Image.Image) -> None:
        self._layers[depth] = layer
        blended = reduce(Image.alpha_composite, map(self._layers.__getitem__, sorted(self._layers)))
        self._image.set_data(np.asarray(blended))

    def _placed(self, pixels: NDArray[np.uint8]) -> Any:
        grid, view = self._grid, self._view
        height, width = (length * self._stride for length in pixels.shape[:2])
        to_world = Affine2D().scale(grid.resolution).rotate(grid.origin[2])
        return self.axes.imshow(
            pixels,
            origin="lower",
            extent=(view.column0, view.column0 + width, view.row0, view.row0 + height),
            transform=to_world.translate(*grid.origin[:2]) + self.axes.transData,
            interpolation="nearest",
        )


def _painted(palette: NDArray[np.uint8], numbers: NDArray[Any]) -> Image.Image:
    """Each number's row of red, green, blue and alpha."""
    words = palette.view(np.uint32).ravel().take(numbers)
    return Image.fromarray(words.view(np.uint8).reshape(*numbers.shape, 4))


def _tinted(colour: str, alphas: NDArray[Any]) -> Image.Image:
    layer = Image.new("RGBA", alphas.shape[::-1], colour)
    layer.putalpha(Image.fromarray(np.rint(255 * alphas.clip(0, 1)).astype(np.uint8)))
    return layer


def _outlines(scene: Scene) -> NDArray[np.float64]:
    """The footprint at both ends of the trip, and about a body's length apart between them."""
    corners = rows(scene.footprint, 2) @ (1, 1j)
    poses = rows(scene.trail if np.size(scene.trail) else scene.route, 3)
    if not len(corners) or not len(poses):
        return np.empty((0, 0, 2))
    places, reach = poses[:, :2] @ (1, 1j), np.abs(corners).max()
    if poses.shape[1] > 2:
        yaws = poses[:, 2]
    else:  # A grid model knows no heading, so the body is turned along the way.
        index = np.arange(len(places))
        yaws = np.angle(places.take(index + 4, mode="clip") - places.take(index - 4, mode="clip"))
    steps = np.abs(np.diff(places)) + 2 * reach * np.abs(np.diff(np.unwrap(yaws))) * (
        poses.shape[1] > 2
    )
    along = np.append(0.0, np.cumsum(steps))
    marks = np.linspace(0.0, along[-1], min(2 + int(along[-1] / (2.4 * reach)), 80))
    shown = along.searchsorted(marks).clip(max=len(along) - 1)
    outlines = places[shown, None] + np.exp(1j * yaws[shown, None]) * corners
    return np.stack([outlines.real, outlines.imag], axis=-1)


def _map_kinds(grid: OccupancyMap) -> NDArray[np.uint8]:
    kind = np.zeros(grid.data.shape, np.uint8)
    kind[grid.data < 0] = Kind.UNKNOWN
    kind[grid.data >= OCCUPIED_FROM] = Kind.OCCUPIED
    return kind
