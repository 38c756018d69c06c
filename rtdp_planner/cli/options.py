"""The options that subcommands share, and what they make of them."""

import argparse
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rtdp_planner.errors import InputError
from rtdp_planner.mapping.bundled import BUNDLED, bundled_map, bundled_site
from rtdp_planner.saving import check_output
from rtdp_planner.settings import Settings
from rtdp_planner.settings.files import parse_override, pick, read_params_file
from rtdp_planner.settings.text import number

if TYPE_CHECKING:
    from rtdp_planner.mapping.occupancy import OccupancyMap

_NUMBER = re.compile(r"[-+]?([\d.,]+(e[-+]?\d+)?,?|nan|inf(inity)?)", re.IGNORECASE)
# What a robot's own parameter file may set, and a simulation has for itself or must not write.
_NOT_SIMULATED = ("map", "drive", "adapted_mask", "blockage_file")


def add_map(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "map",
        metavar="MAP",
        help=f"a map_server YAML, a MovingAI .map, or a bundled map: {' or '.join(BUNDLED)}",
    )


def add_bag(parser: argparse.ArgumentParser, map_help: str) -> None:
    parser.add_argument("bag", metavar="BAG", help="a rosbag2 folder or file, or a ROS 1 .bag")
    parser.add_argument("--map", metavar="MAP", help=map_help)
    parser.add_argument("--poses", default="", metavar="TOPIC", help="TF, poses or odometry")


def add_trip(parser: argparse.ArgumentParser) -> None:
    for end in ("start", "goal"):
        add_place(parser, end, f"the {end}", required=True)


def add_place(parser: Any, name: str, what: str, several: bool = False, **options: Any) -> None:
    """An option for a pose or a station's name. With `several` it gives a list of them."""
    parser.add_argument(
        f"--{name}",
        action=_Places,
        const=several,
        nargs="+",
        metavar=("X Y [YAW] | STATION", ""),
        help=f"{what}, in metres and radians in the map frame, or as a station's name"
        + "; give several names, or repeat it" * several,
        **options,
    )


class _Places(argparse.Action):
    """One word is a name, even if it is a number. Among more, any number makes them a pose."""

    def __call__(self, _: Any, arguments: argparse.Namespace, words: Any, __: Any = None) -> None:
        try:
            is_pose = len(words) > 1 and any(map(_NUMBER.fullmatch, words))
            places = [[number("the value", word) for word in words]] if is_pose else words
        except InputError as error:
            raise argparse.ArgumentError(self, str(error)) from error
        if self.const:
            setattr(arguments, self.dest, [*(getattr(arguments, self.dest) or ()), *places])
        elif len(places) > 1:
            message = f"{words} is more than one place; put quotes round a name that has spaces"
            raise argparse.ArgumentError(self, message)
        else:
            setattr(arguments, self.dest, places[0])


def label(place: Sequence[float] | str) -> str:
    """A station's name, or a position."""
    return place if isinstance(place, str) else f"({place[0]:g}, {place[1]:g})"


def add_parameters(parser: argparse.ArgumentParser, site: bool = True) -> None:
    if site:
        parser.add_argument(
            "--site",
            metavar="FILE",
            help="stations and zones: a GeoJSON file, or warehouse",
        )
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
    values |= dict(map(parse_override, arguments.param))
    if site := vars(arguments).get("site"):
        is_bundled = site == "warehouse" and not os.path.isfile(site)
        values["site_file"] = str(bundled_site()) if is_bundled else site
    return values


def simulated_parameters(arguments: argparse.Namespace) -> dict[str, Any]:
    """Those for a navigator that drives no real robot."""
    given = parameters(arguments)
    return {name: value for name, value in given.items() if name not in _NOT_SIMULATED}


def settings(arguments: argparse.Namespace) -> Settings:
    return pick(Settings, parameters(arguments))


def read_map(arguments: argparse.Namespace) -> "OccupancyMap":
    from rtdp_planner.mapping.files import load_map

    name = arguments.map
    return load_map(bundled_map(name) if name in BUNDLED and not os.path.isfile(name) else name)


def input_files(arguments: argparse.Namespace, masks: bool = True) -> list[Path]:
    """The parameter files, map, masks and site that a command may read, with their images."""
    from rtdp_planner.mapping.files import map_files

    kinds = ("site_file", "_mask") if masks else "site_file"
    paths = [path for name, path in parameters(arguments).items() if name.endswith(kinds)]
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
