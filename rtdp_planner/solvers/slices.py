"""A budget under which every call makes progress, so that slices of any size add up."""

import math
from collections.abc import Callable
from typing import Literal

from rtdp_planner.solvers.budget import Budget


class Slice(Budget):
    """Unless it is empty or cancelled, it is not spent before some work was taken off it."""

    def __init__(
        self, deadline: float | None, cancel: Callable[[], bool] | None, backups: float = math.inf
    ) -> None:
        super().__init__(deadline, cancel, backups)
        self._empty = deadline == 0 or backups == 0
        self.allow_one_step()

    def allow_one_step(self) -> None:
        """Give the next stage its step, whatever the stages before it have used."""
        self._owes_a_step = not self._empty

    @property
    def backups(self) -> float:
        return max(self._backups, 1) if self._owes_a_step else self._backups

    @backups.setter
    def backups(self, left: float) -> None:
        self._backups, self._owes_a_step = left, False

    def spent(self) -> Literal["deadline", "cancelled"] | None:
        reason = super().spent()
        return None if reason == "deadline" and self._owes_a_step else reason
