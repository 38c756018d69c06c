"""Show what a map and a site file hold, and which stations this robot cannot reach.

examples:
  rtdp-planner inspect site.yaml -p keepout_mask:=zones.yaml --png site.png
  rtdp-planner inspect warehouse --site warehouse -p robot_radius:=0.9 --png site.png
"""

import argparse
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rtdp_planner.cli import options
from rtdp_planner.cli.output import SUCCESS, print_json, print_table
from rtdp_planner.cli.progress import compiling, progress_bar
from rtdp_planner.errors import InputError
from rtdp_planner.settings import Settings

if TYPE_CHECKING:
    from rtdp_planner.mapping.occupancy import OccupancyMap


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_map(parser)
    options.add_place(parser, "start", "where the stations must be reached from")
    options.add_parameters(parser)
    parser.add_argument(
        "--png", metavar="FILE", help="draw the map, its inflation, stations and zones"
    )


def run(arguments: argparse.Namespace) -> int:
    import numpy as np

    settings, grid = options.settings(arguments), options.read_map(arguments)
    names = {"free": 0, "occupied": 100, "unknown": -1}
    counts = {name: int(np.count_nonzero(grid.data == value)) for name, value in names.items()}
    counts["graded"] = grid.data.size - sum(counts.values())
    x, y = grid.corners(grid.box)
    for name, path in vars(settings).items():
        if name.endswith("_mask") and path and not arguments.png:  # A picture loads them itself.
            from rtdp_planner.mapping.mask_files import load_mask

            load_mask(name.removesuffix("_mask"), path, settings, grid)
    if arguments.start and not settings.site_file:
        raise InputError("--start is where stations are reached from; give --site too")
    site = _site_report(grid, settings, arguments.start) if settings.site_file else {}
    if arguments.png:
        from rtdp_planner.mapping.terrain import Terrain
        from rtdp_planner.render.picture import save_picture
        from rtdp_planner.render.scene import Scene

        scene = Scene.of_terrain(Terrain(grid, settings), unreachable=site.get("unreachable", ()))
        save_picture(arguments.png, scene, Path(arguments.map).name)

    if arguments.json:
        geometry = {"resolution": grid.resolution, "origin": grid.origin}
        extent = {"x": [x.min(), x.max()], "y": [y.min(), y.max()]}
        size = {"width": grid.width, "height": grid.height}
        print_json({**size, **geometry, **counts, **extent, **site})
    else:
        print_table(
            [
                ("size", f"{grid.width} x {grid.height} cells of {grid.resolution:g} m"),
                ("origin", "x {:.10g} m, y {:.10g} m, yaw {:g} rad".format(*grid.origin)),
                ("extent", f"x {x.min():.2f} to {x.max():.2f}, y {y.min():.2f} to {y.max():.2f} m"),
                *((name, f"{n:,} ({n / grid.data.size:.1%})") for name, n in counts.items()),
                *(_site_summary(site) if site else ()),
            ]
        )
    return SUCCESS


def _site_report(grid: "OccupancyMap", settings: Settings, start: Any) -> dict[str, Any]:
    from rtdp_planner.cli.stations import QUICK, unreachable
    from rtdp_planner.mapping.site import KINDS
    from rtdp_planner.planner import Planner

    with compiling():
        planner = Planner(grid, settings.updated(QUICK))
        planner.warm_up(thorough=False)
    site = planner.site
    with progress_bar("checking", total=len(site.stations), unit="station") as bar:
        origin, faults = unreachable(planner, site.pose(start), bar.update)
    counts = Counter(zone.mask for zone in site.zones)
    return {
        "zones": {kind: counts[mask] for kind, (mask, _) in KINDS.items() if mask},
        "stations": site.stations,
        "reached_from": start or origin,
        "unreachable": faults,
    }


def _site_summary(report: dict[str, Any]) -> list[tuple[str, str]]:
    faults, stations = report["unreachable"], f"{len(report['stations']):,}"
    if report["stations"]:
        joined = f"{len(report['stations']) - len(faults):,}" if faults else "all"
        origin = options.label(report["reached_from"])
        stations += f", of which {joined} have a route from {origin} and back"
    return [
        ("zones", ", ".join(f"{count:,} {kind}" for kind, count in report["zones"].items())),
        ("stations", stations),
        *(("unreachable", f"{name}: {fault}") for name, fault in faults.items()),
    ]
