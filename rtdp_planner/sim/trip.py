"""The whole loop without ROS: laser, planner, follower and simulated robot."""

from collections.abc import Sequence

import numpy as np

from rtdp_planner.drive.follower import Follower
from rtdp_planner.drive.velocity import REST, Velocity
from rtdp_planner.errors import GoalOccupiedError, StartOccupiedError
from rtdp_planner.mapping.scans import ScanLayer
from rtdp_planner.plan import Plan
from rtdp_planner.planner import Planner
from rtdp_planner.settings.driving import DriveSettings
from rtdp_planner.settings.node import NodeSettings
from rtdp_planner.sim.robot import SimulatedRobot
from rtdp_planner.sim.sensors import RANGE_MAX, RANGE_MIN

_SCAN_PERIOD = 0.1
_POSE_ERROR_MEMORY = 0.95  # the share of the localisation error that is left a cycle later
_YAW_ERROR_PER_METRE = 0.5


class Trip:
    """Drives a robot to a goal, a cycle at a time, as the node would.

    The base obeys each command one cycle late. The planner and the follower see the pose with a
    wandering error, whose standard deviation is `pose_noise` metres, and half that in radians.
    """

    def __init__(
        self,
        planner: Planner,
        robot: SimulatedRobot,
        goal: Sequence[float],
        drive: DriveSettings | None = None,
        node: NodeSettings | None = None,
        *,
        pose_noise: float = 0.01,
        seed: int = 0,
    ) -> None:
        node = node or NodeSettings()
        self.planner, self.robot, self.goal = planner, robot, goal
        self.follower = Follower(drive or DriveSettings(), planner.settings)
        self.dt = 1 / node.rate
        self.plan: Plan | None = None
        """The latest plan; None while the start or the goal is blocked."""
        self.trail = [robot.pose]
        """The true pose before the first cycle, and after each."""
        self.commands: list[Velocity] = []
        self._layer = ScanLayer(
            planner.grid.resolution, node.obstacle_lifetime, node.obstacle_range
        )
        self._random = np.random.default_rng(seed)
        self._spread = pose_noise * np.array((1, 1, _YAW_ERROR_PER_METRE))
        self._error = self._spread * self._random.standard_normal(3)

    @property
    def time(self) -> float:
        return len(self.commands) * self.dt

    def run(self, seconds: float) -> bool:
        """Drive for at most this much simulated time, and say whether the robot has arrived."""
        for _ in range(round(seconds / self.dt)):
            self.step()
            if self.follower.done:
                break
        return self.follower.done

    def step(self) -> None:
        fresh = self._spread * self._random.standard_normal(3) * (1 - _POSE_ERROR_MEMORY**2) ** 0.5
        self._error = _POSE_ERROR_MEMORY * self._error + fresh
        pose = (self.robot.pose + self._error).tolist()
        if len(self.commands) % max(round(_SCAN_PERIOD / self.dt), 1) == 0:
            self._layer.observe(pose, *self.robot.scan(), RANGE_MIN, RANGE_MAX, self.time)
            self.planner.set_obstacles(self._layer.points(self.time))
        try:
            self.plan = self.planner.plan(pose, self.goal)
        except (StartOccupiedError, GoalOccupiedError):
            self.plan, command = None, self.follower.stop()
        else:
            terrain = self.planner.terrain
            command = self.follower.command(pose, self.plan, self.goal, terrain, self.dt)
        self.robot.drive(self.commands[-1] if self.commands else REST, self.dt)
        self.commands.append(command)
        self.trail.append(self.robot.pose)
