"""On the planning thread: a car's answer is the route that it keeps to, until another is due."""

import math
from dataclasses import replace

from rtdp_planner.drive.body import Floats
from rtdp_planner.drive.legs import lengths
from rtdp_planner.navigation.command import Command

_SAME = 1.5, 0.05  # metres, and a share of the length, within which two routes are as good
_CHECKED = 5.0  # metres of route that the car itself checks against every edit


class KeptRoute:
    """For one leg of a goal."""

    def __init__(self) -> None:
        self._last: Command | None = None
        """With a route."""
        self._version = -1
        """Of the last world in which the planner's route was about as long as the car's."""

    def answer(self, command: Command, route: Floats | None, version: int) -> Command:
        """The planner's command, or the same with the car's `route`, if it has one.

        A longer route, or none, comes of the car's pose unless the world has been edited.
        """
        fresh = math.inf
        if command.state in ("planning", "failed"):
            return command
        if command.plan and not command.error:
            self._last, fresh = command, lengths(command.plan.cells)[-1]
        if route is not None and self._last and self._last.plan:
            kept = lengths(route)[-1]
            margin = _SAME[0] + _SAME[1] * kept
            self._version = version if abs(fresh - kept) <= margin else self._version
            is_shorter = _SAME[0] < fresh < kept - margin
            if kept <= _CHECKED or not (is_shorter or version != self._version):
                plan = self._last.plan.changed(cells=route, path=route)
                return replace(self._last, state="following", plan=plan)
        self._version = version
        if command.plan:  # the path is made here, so that control does not wait for it
            command = replace(command, plan=command.plan.changed(path=command.plan.path))
        return command
