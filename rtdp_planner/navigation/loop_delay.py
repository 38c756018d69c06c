"""How long the control loop really takes, and how fast the robot may drive for that."""

import math

_LONGEST = 0.5  # seconds for which a command can stay in force, as a base then stops by itself
_MEMORY = 5.0  # seconds in which a measured delay fades to a third
_OVERRUN = 0.1  # metres that the robot may drive on a command whose successor is overdue


class LoopDelay:
    def __init__(self) -> None:
        self.seconds = 0.0
        """The longest recent time from one cycle to the next, while the robot was moving."""
        self.speed_limit = math.inf

    def measure(self, gap: float, period: float, moving: bool) -> float:
        """Take in the seconds since the last cycle. Returns those that this one may count on."""
        usual = 2 * period
        dt = min(gap, max(usual, _LONGEST * moving), 1.0) if gap < math.inf else period
        self.seconds = max(self.seconds * math.exp(-gap / _MEMORY), dt * moving)
        overdue = self.seconds - max(usual, 0.1)
        self.speed_limit = _OVERRUN / overdue if overdue > 0 else math.inf
        return dt
