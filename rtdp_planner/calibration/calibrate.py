"""From a log of commands and poses to `slip`, a slip mask and a parameter file."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import yaml

from rtdp_planner.calibration.masks import patch_mask, save_mask
from rtdp_planner.calibration.moves import Moves
from rtdp_planner.calibration.observer import Observer
from rtdp_planner.calibration.survey import Estimate, Survey
from rtdp_planner.errors import InputError
from rtdp_planner.mapping.occupancy import OccupancyMap
from rtdp_planner.saving import FilePath, check_output, write_file

if TYPE_CHECKING:
    from rtdp_planner.calibration.bags import Log

LEAST_MOVES = 200
_FOLLOWED = (0.05, 1.3)
"""The shares of the commanded distance that a robot which slips can cover."""
_log = logging.getLogger(__name__)


class Calibration(NamedTuple):
    """It holds for one motion model and one cell size."""

    motion: str
    resolution: float
    estimate: Estimate
    mask: OccupancyMap | None
    metres: float
    jumps: int

    def save(self, folder: FilePath, inputs: Sequence[FilePath] = ()) -> tuple[Path, Path | None]:
        """Write the parameter file and, if there are patches, the mask that it names.

        If either would replace an input or a user's file, neither is written.
        """
        place = Path(os.path.expanduser(folder)).absolute()
        try:
            place.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot make {place} ({error.strerror}); choose another") from error
        file = check_output(place / "slip.yaml", inputs)
        mask = save_mask(self.mask, place / "slip_mask.yaml", inputs) if self.mask else None
        values = {"motion": self.motion, "slip": float(f"{self.estimate.slip:.3g}")}
        values |= {"slip_mask": str(mask)} if mask else {}
        text = (
            f"# Measured over {self.metres:.0f} m, for cells of {self.resolution:g} m. "
            f"The standard error of slip is {self.estimate.error:.2g}.\n"
        ) + yaml.safe_dump({"/**": {"ros__parameters": values}}, width=10_000)
        return write_file(file, text.encode(), "yaml"), mask


def calibrate(log: "Log", frame: OccupancyMap, motion: str = "grid8") -> Calibration:
    """`frame` gives the planning grid's origin and cell size; its cells play no part."""
    survey, moves = Survey(frame), Moves(motion, frame.resolution, frame.origin[2])
    observer = Observer(moves, survey)
    observer.replay(log.poses, log.commands)
    estimate = survey.estimate()
    _check(log, observer, estimate, moves)
    mask = patch_mask(survey, estimate) if log.localised else None
    return Calibration(motion, frame.resolution, estimate, mask, observer.commanded, observer.jumps)


def _check(log: "Log", observer: Observer, estimate: Estimate, moves: Moves) -> None:
    topics = f"the commands on {log.command_topic} and the poses on {log.pose_topic}"
    share = observer.followed / observer.commanded if observer.commanded else 1.0
    if log.commands[-1][0] < log.poses[0][0] or log.poses[-1][0] < log.commands[0][0]:
        raise InputError(f"{topics} do not overlap in time; record both while the robot drives")
    if observer.jumps > max(estimate.moves, 20) or not _FOLLOWED[0] <= share <= _FOLLOWED[1]:
        raise InputError(
            f"{topics} do not match: the robot went {share:.0%} as far as it was told to, with "
            f"{observer.jumps:,} jumps; check that they are one robot's, that a simulation was "
            "recorded with --use-sim-time, and motion and resolution"
        )
    if estimate.moves < LEAST_MOVES:
        raise InputError(
            f"too little driving: {topics} hold {estimate.moves:.0f} usable moves "
            f"({observer.commanded:.1f} m), and {LEAST_MOVES} are needed; record at least "
            f"{1.5 * LEAST_MOVES * moves.shortest:.0f} m, with a pose at least every 2 s"
        )
    if estimate.error > max(0.1 * estimate.slip, 0.002):
        longer = (estimate.error / max(0.05 * estimate.slip, 0.001)) ** 2
        _log.warning("the estimate is rough; drive %.0f times as far for a good one", longer)
