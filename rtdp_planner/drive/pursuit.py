"""Following a route over the grid with a round robot.

It is pure pursuit (Coulter, 1992) of the farthest point ahead to which the straight line is
about as good as the route itself. That smooths the cells' staircase, and cuts no corner.
"""

import cmath
import math

import numpy as np

from rtdp_planner.drive.body import Floats, gap_at
from rtdp_planner.drive.ground import lanes_at, price_at
from rtdp_planner.drive.route import Route
from rtdp_planner.drive.steering import ROOM, Steering
from rtdp_planner.drive.surroundings import Space, Surroundings, admits
from rtdp_planner.drive.velocity import Velocity, clamped
from rtdp_planner.geometry import Pose, wrapped
from rtdp_planner.jit.decorators import inline, kernel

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
    cell_size = around.cell_size
    count = max(math.ceil(3 * longest / cell_size), _LEAST_SAMPLES)
    ahead = route.at(route.progress + np.arange(1, count + 1) * (longest / count))
    nearest = min(int(0.7 * cell_size / longest * count), count - 1)
    limits = np.empty((count, 3))
    last = _farthest(around.space, around.pose, around.gap, cell_size, ahead, nearest, limits)
    return longest * (last + 1) / count, complex(ahead[last, 0], ahead[last, 1])


@kernel
def _farthest(
    space: Space,
    pose: Pose,
    gap: float,
    cell_size: float,
    ahead: Floats,
    nearest: int,
    limits: Floats,
) -> int:
    """The index of the farthest of the poses `ahead` that is in clear view, or else `nearest`.

    `limits` gets what the route up to each has: its room, its dearest cell and its lanes.
    """
    ground, room = space.ground, ROOM + cell_size
    dearest, lanes = price_at(ground, pose[0], pose[1]), lanes_at(ground, pose[0], pose[1])
    for index in range(len(ahead)):
        x, y = ahead[index, 0], ahead[index, 1]
        room = min(room, gap_at(space.shape, space.points, x, y, ahead[index, 2]))
        dearest, lanes = max(dearest, price_at(ground, x, y)), lanes | lanes_at(ground, x, y)
        limits[index, 0] = min(room - _ROOM_GIVEN_UP * abs(room), gap) - 0.05 * cell_size
        limits[index, 1], limits[index, 2] = _DEARER * dearest, lanes
    last, step = len(ahead) - 1, 1
    while last > nearest and not _is_clear(
        space, pose, ahead[last], limits[last], len(ahead), cell_size
    ):
        last, step = max(last - step, nearest), step + 1 + step // 2
    return last


@inline
def _is_clear(
    space: Space, start: Pose, end: Floats, limits: Floats, samples: int, cell_size: float
) -> bool:
    """Whether the straight line between two poses keeps within the route's limits."""
    east, north, turn = end[0] - start[0], end[1] - start[1], end[2] - start[2]
    length = math.hypot(east, north) + 1e-9
    for index in range(samples):
        share = (index + 1) / samples
        x, y = start[0] + share * east, start[1] + share * north
        # The line's edges close in toward its start, where the robot already is.
        width = _HALF_WIDTH * min(share * length, cell_size) / length
        for side in (width, -width):
            edge_x, edge_y = x - side * north, y + side * east
            if price_at(space.ground, edge_x, edge_y) > limits[1]:
                return False
            if lanes_at(space.ground, edge_x, edge_y) & ~int(limits[2]):
                return False
        if not admits(space, x, y, start[2] + share * turn, limits[0]):
            return False
    return True
