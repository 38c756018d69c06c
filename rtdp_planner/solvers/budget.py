"""When a solver has to give up."""

import math
from collections.abc import Callable
from time import monotonic
from typing import Literal

from rtdp_planner.errors import InputError


class Budget:
    """A deadline in seconds from now, a number of backups, and a callable that cancels."""

    def __init__(
        self,
        deadline: float | None = None,
        cancel: Callable[[], bool] | None = None,
        backups: float = math.inf,
    ) -> None:
        if deadline is not None and not deadline >= 0.0:
            raise InputError(f"deadline is {deadline}; give 0 or more seconds, or None")
        self._end = math.inf if deadline is None else monotonic() + deadline
        self._cancel = cancel
        self.backups = backups
        """How many are left. Whoever makes some takes them off."""
        self.limited = deadline is not None or cancel is not None or backups < math.inf

    def spent(self) -> Literal["deadline", "cancelled"] | None:
        """Why work must stop now, if it must."""
        if self._cancel is not None and self._cancel():
            return "cancelled"
        return "deadline" if self.backups <= 0 or monotonic() >= self._end else None
