"""The wave's ways to an upper bound, and how each shares out the tolerance.

docs/model.md lists the stages. The wave starts again at the next when one fails.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from rtdp_planner.models.grid.lines import Terms
from rtdp_planner.models.grid.model import DIAGONAL, WEIGHT_ONE, GridModel
from rtdp_planner.models.grid.space import GridSpace

_WALK_BACK_SLIP = 0.47
"""Walking back takes 1 / (1 - 2 slip) moves, so from about here on it proves nothing of use."""
_AVOIDANCE = 1.5
"""Without a walk back, a move that may slip into an unsolved cell costs about so many moves."""
_PART_CAPS, _WHOLE_MAP_CAPS = (1.0, 100.0), (1.0, 200.0)
"""How many times the usual cap on slips, in turn.

Values that start too high fall in a few passes, while those that start too low rise by about a move
in each. So where a slip means a way round, a higher cap is quicker.
"""
# Shares of the tolerance: for values that are too low, for rounding on either side, and for what
# the harder problem adds.
_RISE, _ROUNDING, _HARDER = 0.2, 0.02, 0.2

WHOLE_MAP = len(_PART_CAPS)
"""The first stage that solves the whole map, for a model whose first stages solve a part."""


class Stage(NamedTuple):
    """One way to an upper bound. It must be made anew when the space's `limits` change."""

    model: GridModel
    limits: tuple[float, float]
    """The space's greatest weight and slip."""
    tolerance: float
    number: int
    is_last: bool
    walks_back: bool
    """Whether the robot can undo a slip by moving back."""
    whole: bool
    """Whether the whole map is solved, and then checked with no cap on slips."""
    harder_share: float
    """The harder problem's share of the tolerance, if there is one."""
    most_rise: float
    """Metres above its tile at which the harder problem drops a cell."""
    detour: float
    """The cap on slips: the most metres that one adds to a cell's own value."""
    depth: float
    """A cell that is so far under its neighbours' cutoffs gains nothing by them."""

    @classmethod
    def of(cls, space: GridSpace, tolerance: float, number: int = 0) -> "Stage":
        """Walk back if that is possible. Else eight moves can keep off the frontier; four not."""
        model, slip = space.model, space.slipperiest
        step = space.heaviest * model.resolution * DIAGONAL
        costliest = step + slip * model.bump_cost
        walks_back = not slip or (space.reversible and slip < _WALK_BACK_SLIP)
        parts = _PART_CAPS if model.turn == 1 else ()
        caps = (1.0,) if walks_back else parts + _WHOLE_MAP_CAPS
        number = min(number, len(caps) - 1)
        whole = not walks_back and number >= len(parts)
        harder_share = 0.0 if walks_back or whole else _HARDER
        # What one sure step costs at most: a slip is undone by two more, so K = c + 2 slip K.
        usual = costliest / (1.0 - 2.0 * min(slip, _WALK_BACK_SLIP))
        if harder_share:
            usual = costliest + step * _AVOIDANCE / max(min(slip, model.slip or slip), 0.01)
        detour = usual * caps[number]
        # No value is more than `drop` over a neighbour's, which a slip could lead to.
        drop = (costliest + slip * detour) / (1.0 - slip) * (1.0 + tolerance)
        depth = detour * (1.0 + tolerance)
        if not walks_back:
            depth = max(depth, (costliest + slip * drop) / (1.0 - slip))
        return cls(
            model=model,
            limits=(space.heaviest, slip),
            tolerance=tolerance,
            number=number,
            is_last=number == len(caps) - 1,
            walks_back=walks_back,
            whole=whole,
            harder_share=harder_share,
            most_rise=usual,
            detour=detour,
            depth=depth,
        )

    def terms(self) -> Terms:
        model, tolerance = self.model, self.tolerance
        step = model.resolution / WEIGHT_ONE
        return Terms(
            straight=step,
            diagonal=step * DIAGONAL,
            slip=model.slip,
            bump_cost=model.bump_cost,
            detour=self.detour * (1.0 + tolerance),
            fall=(1.0 - _RISE - 2.0 * _ROUNDING - self.harder_share) * tolerance * step,
            rise=self._rise * (1.0 - _ROUNDING / _RISE) * step,
        )

    def scales(self, real: Any, highest: float) -> tuple[float, float]:
        """What turns values of a type, up to `highest`, into lower bounds and into upper ones."""
        fall, rise = (1.0 - _RISE - _ROUNDING - self.harder_share) * self.tolerance, self._rise
        if self.harder_share:
            rise += self._uncapped_rounding(real) * (highest + self.depth)
        return 1.0 / (1.0 + fall), 1.0 / (1.0 - rise)

    def largest(self, real: Any) -> float:
        """The largest value for which a type's rounding fits in its shares of the tolerance."""
        model, unit = self.model, _unit(real)
        allowed = self._rise * model.resolution
        sums = allowed * _ROUNDING / _RISE / (8.0 * unit)
        if self.whole:
            return 0.0 if real is np.float32 else sums
        if 2.0 * self.detour + model.bump_cost >= sums:
            return 0.0
        # Under this power of two, the spacing of values is within what is allowed. Half of that is
        # not enough: a cell and its neighbours may each need a change that rounds to nothing.
        largest = math.ldexp(1.0 - unit, math.frexp(0.4 * allowed / unit)[1])
        if self.harder_share:
            share = 0.75 * self._rise * self.harder_share / _RISE
            return min(largest, share / self._uncapped_rounding(real) - self.depth)
        return largest

    @property
    def _rise(self) -> float:
        return _RISE * self.tolerance / (1.0 + self.tolerance)

    def _uncapped_rounding(self, real: Any) -> float:
        """The harder problem's error, as a share of a move, for each metre of its top value."""
        _, slip = self.limits
        return 16.0 * _unit(real) * slip / self.model.resolution


def _unit(real: Any) -> float:
    """The most by which a type rounds a number, as a share of it."""
    return float(np.finfo(real).eps) / 2.0
