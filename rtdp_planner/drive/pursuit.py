"""Following a route over the grid with a round robot.

It is pure pursuit (Coulter, 1992) of the farthest point ahead to which the straight line is
about as good as the route itself. That smooths the cells' staircase, and cuts no corner.
"""

import cmath
import math

import numpy as np

from rtdp_planner.drive.body import Floats
from rtdp_planner.drive.motion import Velocity, clamped, wrapped
from rtdp_planner.drive.route import Route, prices
from rtdp_planner.drive.steering import ROOM, Steering
from rtdp_planner.drive.surroundings import Surroundings, cells_at

_ROOM_GIVEN_UP = 0.15  # the share of the route's own room that a straight line may lose
_DEARER = 1.2  # how much more than the route's dearest cell a cell on that line may cost
_AIM_SECONDS = 1.0  # the robot goes no faster than would reach its aim in this time
_AIM_GROWTH = 1.5  # metres that the aim may move out for each metre driven
_LEAST_SAMPLES = 32  # with fewer, the aim moves in steps that show in the steering
_HALF_WIDTH = 0.3  # in cells: so wide a line cannot clip a cell's corner between two samples


class Pursuit:
    """Remembers how far ahead it aims, so that the aim moves out again without a jerk."""

    def __init__(self) -> None:
        self._aim_length = math.inf

    def held_up(self) -> None:
        """The robot could not move as asked, so it next aims at the very next cell."""
        self._aim_length = 0.0

    def velocity(
        self, steering: Steering, route: Route, lookahead: float, moved: float
    ) -> Velocity:
        """What the robot would like to do, having `moved` so many metres since the last call."""
        around, drive = steering.around, steering.drive
        longest = min(max(self._aim_length + _AIM_GROWTH * moved, around.cell_size), lookahead)
        self._aim_length, aim = _aim(around, route, longest)
        distance, direction = cmath.polar(aim - complex(*around.pose[:2]))
        bearing = wrapped(direction - around.pose[2])
        speed = min(
            steering.speed(max(route.remaining, distance)),
            max(self._aim_length / _AIM_SECONDS, drive.creep_speed),
        )
        if drive.kinematics == "differential":
            return steering.drive_at(bearing, speed)
        # It comes to face the way it goes, as its sensors do, but gently enough to hold its line.
        turn = clamped(steering.turn(bearing), drive.max_acceleration / (2 * speed + 1e-9))
        far = route.remaining > lookahead
        return Velocity(speed * math.cos(bearing), speed * math.sin(bearing), turn if far else 0.0)


def _aim(around: Surroundings, route: Route, longest: float) -> tuple[float, complex]:
    """The distance along the route, and the place, of the farthest point in clear view."""
    terrain, cell_size = around.terrain, around.cell_size
    count = max(math.ceil(3 * longest / cell_size), _LEAST_SAMPLES)
    shares = np.arange(1, count + 1) / count
    ahead, here = route.at(route.progress + longest * shares), np.array([around.pose])
    room = np.minimum.accumulate(np.minimum(around.gaps(ahead), ROOM + cell_size))
    room = np.minimum(room - _ROOM_GIVEN_UP * np.abs(room), around.gap) - 0.05 * cell_size
    on_route = cells_at(terrain.grid, np.concatenate((here, ahead)))[0]
    dearest = _DEARER * np.maximum.accumulate(prices(terrain, on_route))

    def is_clear(last: int) -> bool:
        line = here + shares[:, None] * (ahead[last] - here)
        cells = cells_at(terrain.grid, _edges(line, ahead[last] - here[0], cell_size))[0]
        if terrain.lanes is not None:
            entered = np.bitwise_or.reduce(terrain.lanes.take(on_route[: last + 2]))
            if (terrain.lanes.take(cells) & ~entered).any():
                return False
        return prices(terrain, cells).max() <= dearest[last + 1] and around.allows(line, room[last])

    nearest = min(int(0.7 * cell_size / longest * count), count - 1)
    last, step = count - 1, 1
    while last > nearest and not is_clear(last):
        last, step = max(last - step, nearest), step + 1 + step // 2
    return longest * float(shares[last]), complex(*ahead[last, :2])


def _edges(line: Floats, span: Floats, cell_size: float) -> Floats:
    """Points on both sides of a line, closing in toward its start, where the robot already is."""
    length = math.hypot(span[0], span[1]) + 1e-9
    widths = _HALF_WIDTH * np.minimum(np.arange(1, len(line) + 1) * (length / len(line)), cell_size)
    sideways = widths[:, None] * (-span[1] / length, span[0] / length, 0.0)
    return np.concatenate((line + sideways, line - sideways))
