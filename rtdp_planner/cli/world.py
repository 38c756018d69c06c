"""Make a Gazebo world from a map, with a robot of the size that the parameters give.

examples:
  rtdp-planner world site.yaml
  rtdp-planner world site.yaml --start 2 3 1.57 -p robot_radius:=0.3 --output site.sdf
"""

import argparse
from pathlib import Path

from rtdp_planner.cli import options
from rtdp_planner.cli.output import SUCCESS, print_json
from rtdp_planner.saving import write_file
from rtdp_planner.settings.text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_map(parser)
    options.add_place(parser, "start", "where the robot stands (default: the most open place)")
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        help="the file to write; without it, one here with the map's name and .sdf",
    )
    options.add_parameters(parser)


def run(arguments: argparse.Namespace) -> int:
    from rtdp_planner.mapping.site import site_of
    from rtdp_planner.sim.gazebo import world_text

    settings = options.settings(arguments)
    start = site_of(settings).pose(arguments.start)
    text = world_text(options.read_map(arguments), settings, start)
    path = arguments.output or f"{Path(arguments.map).stem}.sdf"
    path = write_file(path, text.encode(), "xml", options.input_files(arguments))
    if arguments.json:
        print_json({"world": str(path)})
    else:
        print(f"wrote {printable(str(path))}")
    return SUCCESS
