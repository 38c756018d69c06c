"""Measure slip from a bag of commands and poses, and write it as parameters and a mask.

examples:
  rtdp-planner calibrate shift_bag --map site.yaml
  rtdp-planner calibrate run.mcap -p resolution:=0.1 --commands /robot1/cmd_vel --output robot1
"""

import argparse
import logging
from typing import TYPE_CHECKING, Any

from rtdp_planner.cli import options
from rtdp_planner.cli.output import SUCCESS, print_json, print_table
from rtdp_planner.cli.progress import progress_bar
from rtdp_planner.settings import Settings
from rtdp_planner.settings.files import pick
from rtdp_planner.settings.node import NodeSettings

if TYPE_CHECKING:
    from rtdp_planner.mapping.occupancy import OccupancyMap

_USUAL_RESOLUTION = 0.05
_log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_bag(parser, "the map, for its cell size and its axes")
    parser.add_argument("--commands", default="", metavar="TOPIC", help="velocities, or actions")
    parser.add_argument(
        "--output",
        default="calibration",
        metavar="FOLDER",
        help="where slip.yaml and slip_mask.yaml go (default: %(default)s)",
    )
    options.add_parameters(parser, site=False)


def run(arguments: argparse.Namespace) -> int:
    from rtdp_planner.calibration.bags import Frames, read_log
    from rtdp_planner.calibration.calibrate import calibrate

    given = options.parameters(arguments)
    settings, node = pick(Settings, given), pick(NodeSettings, given)
    arguments.map = arguments.map or node.map
    frame, frames = _frame(arguments, settings), Frames(node.map_frame, node.base_frame)
    with progress_bar("reading", unit=" messages") as bar:
        log = read_log(arguments.bag, frames, arguments.commands, arguments.poses, bar.update)
    found = calibrate(log, frame, settings.motion)
    parameters, mask = found.save(arguments.output, options.input_files(arguments, masks=False))
    estimate = found.estimate
    side = found.mask.resolution if found.mask else 0.0
    report = {
        "slip": estimate.slip,
        "standard_error": estimate.error,
        "motion": found.motion,
        "resolution": found.resolution,
        "commands": log.command_topic,
        "poses": log.pose_topic,
        "moves": round(estimate.moves),
        "metres": found.metres,
        "jumps": found.jumps,
        "patch_area": len(estimate.patches) * side**2,
        "patch_slip": float(estimate.patch_slips.max()) if mask else None,
        "params_file": str(parameters),
        "slip_mask": mask and str(mask),
    }
    if arguments.json:
        print_json(report)
    else:
        print_table(_summary(report))
    return SUCCESS


def _frame(arguments: argparse.Namespace, settings: Settings) -> "OccupancyMap":
    """One cell of the planning grid."""
    import numpy as np

    from rtdp_planner.mapping.occupancy import OccupancyMap

    cell = np.zeros((1, 1), np.int8)
    if arguments.map:
        grid = options.read_map(arguments)
        return OccupancyMap(cell, settings.resolution or grid.resolution, grid.origin)
    if not settings.resolution:
        _log.warning("assuming cells of %g m; give --map, or -p resolution:=", _USUAL_RESOLUTION)
    return OccupancyMap(cell, settings.resolution or _USUAL_RESOLUTION)


def _summary(report: dict[str, Any]) -> list[tuple[str, str]]:
    patches = "{patch_area:g} square metres, with slip up to {patch_slip:.2f}, in {slip_mask}"
    lines = {
        "slip": "{slip:.3g}, with a standard error of {standard_error:.2g}",
        "for": "{motion} on cells of {resolution:g} m",
        "from": "{moves:,} moves ({metres:.0f} m) on {commands} and {poses}",
        "left out": "{jumps:,} jumps of the pose",
        "worse places": patches if report["slip_mask"] else "none found",
        "parameters": "{params_file}",
    }
    return [(name, text.format(**report)) for name, text in lines.items()]
