"""The options that subcommands share, and what they make of them."""

import argparse
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rtdp_planner.errors import InputError
from rtdp_planner.mapping.bundled import BUNDLED, bundled_map
from rtdp_planner.saving import check_output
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


def input_files(arguments: argparse.Namespace, masks: bool = True) -> list[Path]:
    """The parameter files, the map and the masks that a command may read, with their images."""
    from rtdp_planner.mapping.files import map_files

    given = parameters(arguments) if masks else {}
    paths = [path for name, path in given.items() if name.endswith("_mask")]
    return map_files(vars(arguments).get("map") or "", *paths, *arguments.params_file)


def check_pictures(arguments: argparse.Namespace) -> None:
    """Refuse a picture or a film that cannot be written, before the work that it would show."""
    picture, film = (vars(arguments).get(name) for name in ("png", "animate"))
    if picture or film:
        from rtdp_planner.render.figures import FILM_SUFFIXES, PICTURE_SUFFIXES, checked_output

        for path, suffixes in ((picture, PICTURE_SUFFIXES), (film, FILM_SUFFIXES)):
            if path:
                checked_output(check_output(path, input_files(arguments)), suffixes)


def real(text: str) -> float:
    """The `type` of an option that is a number."""
    try:
        return number("the value", text)
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from error
