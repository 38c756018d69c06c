"""A simulated robot's sensors feeding a `Perception`, with the robot moved by hand."""

import math

import numpy as np

from rtdp_planner import OccupancyMap, Settings
from rtdp_planner.geometry import compose
from rtdp_planner.perception.perception import Perception
from rtdp_planner.settings.sensing import SensingSettings
from rtdp_planner.sim.people import Recording
from rtdp_planner.sim.robot import SimulatedRobot
from rtdp_planner.sim.sensors import DepthCamera, Laser, Localizer
from rtdp_planner.sim.world import World

ORIGIN = (0.0, 0.0, 0.0)
CIRCLE = np.linspace(-math.pi, math.pi, 360, endpoint=False)


def room(width=12, height=8):
    cells = np.zeros((height * 20, width * 20), np.int8)
    cells[[0, -1]] = cells[:, [0, -1]] = 100
    return OccupancyMap(cells, 0.05)


class Scene:
    def __init__(
        self, *sensors, pose=(3, 4, 0), grid=None, wander=0.0, seed=0, body=None, **sensing
    ):
        self.world = World(grid or room())
        body, sensors = body or Settings(), sensors or [Laser()]
        self.robot = SimulatedRobot(self.world, body, pose, seed, sensors=sensors)
        self.perception = Perception(SensingSettings(**sensing), body)
        self.perception.set_map(self.world.grid)
        self.localizer, self._random = Localizer(noise=wander), np.random.default_rng(seed)

    @property
    def time(self):
        return self.world.time

    @property
    def marks(self):
        return self.perception.marks()[0]

    @property
    def tracks(self):
        return self.perception.tracks(self.time)

    def walk(self, *paths, legs=False):
        """Each path is rows of time, x and y."""
        self.world.add(Recording(paths, legs=legs))

    def scans(self, seconds, velocity=(0, 0, 0)):
        """Yields after each round of readings. The velocity is in the map frame."""
        period = self.robot.sensors[0].period
        for _ in range(round(seconds / period)):
            self.robot.place(np.add(self.robot.pose, np.multiply(velocity, period)))
            self.world.advance(period)
            pose = self.localizer.read(self.time, self.robot.pose, self._random)[0]
            for sensor in self.robot.sensors:
                if sensor.fault == "silent":
                    continue
                angles, reading = self.robot.scan(sensor)
                start = self.time, compose(pose, sensor.mount), pose
                if isinstance(sensor, DepthCamera):
                    self.perception.observe_cloud(*start, reading, sensor.name, None, sensor.height)
                else:
                    limits = sensor.range_min, sensor.range_max
                    self.perception.observe(*start, angles, reading, *limits, sensor.name)
            yield

    def run(self, seconds, velocity=(0, 0, 0)):
        list(self.scans(seconds, velocity))
        return self
