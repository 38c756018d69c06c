"""The options that subcommands share, and what they make of them."""

import argparse
import os
from typing import TYPE_CHECKING, Any

from rtdp_planner.errors import InputError
from rtdp_planner.mapping.bundled import BUNDLED, bundled_map
from rtdp_planner.saving import refuse_input_as_output
from rtdp_planner.settings import Settings
from rtdp_planner.settings.files import parse_override, pick, read_params_file
from rtdp_planner.settings.text import number

if TYPE_CHECKING:
    from rtdp_planner.mapping.occupancy import OccupancyMap


def add_map(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "map",
        metavar="MAP",
        help=f"a map_server YAML, a MovingAI .map, or a bundled map: {' or '.join(BUNDLED)}",
    )


def add_trip(parser: argparse.ArgumentParser) -> None:
    for end in ("start", "goal"):
        parser.add_argument(
            f"--{end}",
            required=True,
            nargs="+",
            type=real,
            metavar=("X Y", "YAW"),
            help=f"the {end}, in metres and radians in the map frame",
        )


def add_parameters(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-p",
        "--param",
        action="append",
        default=[],
        metavar="NAME:=VALUE",
        help="set a parameter, over any file's value; may be repeated",
    )
    parser.add_argument(
        "--params-file",
        action="append",
        default=[],
        metavar="FILE",
        help="a ROS parameter file; of several, the later wins",
    )
    parser.add_argument(
        "--node",
        default="rtdp_planner",
        metavar="NAME",
        help="whose parameters to take from the files, such as /robot1/rtdp_planner",
    )


def seconds(text: str) -> float:
    """The `type` of an option that is a duration."""
    value = real(text)
    if value < 0:
        raise argparse.ArgumentTypeError(f"the value is {text}; give 0 or more seconds")
    return value


def parameters(arguments: argparse.Namespace) -> dict[str, Any]:
    """The parameters that the user has set, of any group."""
    values: dict[str, Any] = {}
    for path in arguments.params_file:
        values |= read_params_file(path, arguments.node)
    return values | dict(map(parse_override, arguments.param))


def settings(arguments: argparse.Namespace) -> Settings:
    return pick(Settings, parameters(arguments))


def read_map(arguments: argparse.Namespace) -> "OccupancyMap":
    from rtdp_planner.mapping.files import load_map

    name = arguments.map
    return load_map(bundled_map(name) if name in BUNDLED and not os.path.isfile(name) else name)


def check_outputs(arguments: argparse.Namespace) -> None:
    """Refuse an output file that is one of the command's inputs."""
    outputs = [path for name in ("png", "animate", "output") if (path := vars(arguments).get(name))]
    if outputs:
        from rtdp_planner.mapping.files import map_files

        masks = [path for name, path in parameters(arguments).items() if name.endswith("_mask")]
        name = vars(arguments).get("map", "")
        inputs = map_files(name, *map(bundled_map, BUNDLED), *masks, *arguments.params_file)
        for output in outputs:
            refuse_input_as_output(output, inputs)


def real(text: str) -> float:
    """The `type` of an option that is a number."""
    try:
        return number("the value", text)
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from error
