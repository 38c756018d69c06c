"""Show what a map file holds, as the planner reads it.

examples:
  rtdp-planner inspect site.yaml
  rtdp-planner inspect site.yaml -p keepout_mask:=zones.yaml --png site.png
"""

import argparse
from pathlib import Path

from rtdp_planner.cli import options
from rtdp_planner.cli.output import SUCCESS, print_json, print_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_map(parser)
    options.add_parameters(parser)
    parser.add_argument(
        "--png", metavar="FILE", help="draw the map, its inflation, zones and lanes"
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
    if arguments.png:
        from rtdp_planner.mapping.terrain import Terrain
        from rtdp_planner.render.picture import save_picture
        from rtdp_planner.render.scene import Scene

        terrain = Terrain(grid, settings)
        save_picture(arguments.png, Scene.of_terrain(terrain), Path(arguments.map).name)

    if arguments.json:
        geometry = {"resolution": grid.resolution, "origin": grid.origin}
        extent = {"x": [x.min(), x.max()], "y": [y.min(), y.max()]}
        print_json({"width": grid.width, "height": grid.height, **geometry, **counts, **extent})
    else:
        print_table(
            [
                ("size", f"{grid.width} x {grid.height} cells of {grid.resolution:g} m"),
                ("origin", "x {:.10g} m, y {:.10g} m, yaw {:g} rad".format(*grid.origin)),
                ("extent", f"x {x.min():.2f} to {x.max():.2f}, y {y.min():.2f} to {y.max():.2f} m"),
                *((name, f"{n:,} ({n / grid.data.size:.1%})") for name, n in counts.items()),
            ]
        )
    return SUCCESS
