"""What the navigator keeps from goal to goal."""

from typing import NamedTuple

import numpy as np

from rtdp_planner.drive.body import Floats
from rtdp_planner.drive.collision_checker import Surroundings
from rtdp_planner.drive.follower import Follower
from rtdp_planner.fleet.member import Member
from rtdp_planner.navigation.blockage_history import BlockageHistory
from rtdp_planner.navigation.driver import SurroundingsKeeper
from rtdp_planner.navigation.obstacle_memory import ObstacleMemory
from rtdp_planner.navigation.planning import Planning
from rtdp_planner.navigation.pose_history import PoseHistory
from rtdp_planner.navigation.turns import Turns
from rtdp_planner.navigation.world import World
from rtdp_planner.perception.perception import Perception


class Parts(NamedTuple):
    world: World
    planning: Planning
    poses: PoseHistory
    perception: Perception
    memory: ObstacleMemory
    history: BlockageHistory
    follower: Follower
    keeper: SurroundingsKeeper
    member: Member

    def obstacles(self, turns: Turns | None = None) -> Floats:
        """Bring the planner's sensed obstacles and delays up to date.

        To a robot that takes `turns`, those that it hears are delays and not obstacles.
        """
        latest, marks, delays = self.poses.latest, self.perception.marks(), self.history.delays()
        if turns:
            marks = self.member.other_marks(*marks, {each.sender for each in turns.obstacles})
            delays = np.concatenate((delays, turns.costs.delays))
        self.memory.update(*marks, latest and latest[1])
        self.planning.update_layers(self.memory.obstacles, delays)
        return self.memory.obstacles

    def surroundings(self, time: float) -> Surroundings | None:
        return self.keeper.surroundings(time, self.perception, self.follower, self.member)
