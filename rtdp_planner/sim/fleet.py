"""Several robots in one world, with a network that loses and delays their intents."""

import heapq
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rtdp_planner.errors import InputError
from rtdp_planner.fleet.intent import Intent
from rtdp_planner.geometry import Pose
from rtdp_planner.mapping.occupancy import OccupancyMap
from rtdp_planner.navigation.command import Command
from rtdp_planner.navigator import Navigator
from rtdp_planner.sim.robot import SimulatedRobot
from rtdp_planner.sim.trip import Trip, step_together
from rtdp_planner.sim.world import World


@dataclass
class Network:
    """Any field may be changed during a run."""

    loss: float = 0.0
    """The chance that a robot misses an intent. With 1 the robots do not talk."""
    delay: float = 0.0
    jitter: float = 0.0
    """Up to so many seconds more, which can reorder intents."""


class Ending(NamedTuple):
    """Of one goal."""

    name: str
    start: Pose
    goal: tuple[float, ...]
    began: float
    ended: float
    command: Command


class Fleet:
    """Each robot drives to its goals in turn, and then stands. `parameters` are for all."""

    def __init__(
        self, grid: OccupancyMap, network: Network | None = None, seed: int = 0, **parameters: Any
    ) -> None:
        self.world, self.network = World(grid), network or Network()
        self.trips: dict[str, Trip] = {}
        """By name: each robot with its navigator, its goal and its latest command."""
        self.endings: list[Ending] = []
        self._seed, self._parameters = seed, parameters
        self._goals: dict[str, tuple[Any, float]] = {}
        self.under_way: dict[str, tuple[Pose, float]] = {}
        """Where and when each robot that has a goal set off."""
        self._rests_until: dict[str, float] = {}
        self._sent: dict[str, Intent | None] = {}
        self._in_flight: list[tuple[float, int, str, Intent]] = []
        self._random, self._count = np.random.default_rng((seed, 2)), itertools.count()

    def add(
        self,
        name: str,
        pose: Sequence[float],
        goals: Iterable[Any] = (),
        dwell: float = 0.0,
        **parameters: Any,
    ) -> Trip:
        """A robot that stands for `dwell` seconds at each goal. The goals may be endless."""
        if name in self.trips:
            raise InputError(f"the fleet has a robot named {name!r} already; give another name")
        given: dict[str, Any] = self._parameters | {"robot_name": name} | parameters
        navigator = Navigator(self.world.grid, **given)
        seed = 1000 * self._seed + len(self.world.robots)
        robot = SimulatedRobot(self.world, navigator.settings, pose, seed)
        trip = self.trips[name] = Trip(navigator, robot, pose[:2], seed=seed)
        navigator.cancel("there is no goal")
        self._goals[name], self._rests_until[name] = (iter(goals), dwell), self.world.time
        return trip

    def kill(self, name: str) -> None:
        """The robot stops dead, and says no more."""
        robot = self.trips.pop(name).robot
        robot.place(robot.pose)
        self.under_way.pop(name, None)
        self._rests_until.pop(name, None)

    @property
    def done(self) -> bool:
        """Whether every goal has ended, either way."""
        return not (self.under_way or self._rests_until)

    @property
    def arrivals(self) -> int:
        return sum(ending.command.state == "arrived" for ending in self.endings)

    @property
    def contacts(self) -> int:
        """Touches of anything but a person. One between two robots counts for each."""
        logs = (robot.contact_log for robot in self.world.robots)  # type: ignore[attr-defined]
        return sum(contact.kind != "person" for log in logs for contact in log)

    def run(self, seconds: float) -> bool:
        """Step until every goal has ended or the time is up, and say whether all were reached."""
        end = self.world.time + seconds
        while not self.done and self.world.time < end:
            self.step()
        return self.done and self.arrivals == len(self.endings)

    def step(self) -> None:
        """One cycle of every robot."""
        time = self.world.time
        for name in [name for name, until in self._rests_until.items() if until <= time]:
            del self._rests_until[name]
            if (goal := next(self._goals[name][0], None)) is not None:
                self.trips[name].goal = self.trips[name].navigator.set_goal(goal).pose
                self.under_way[name] = self.trips[name].robot.pose, time
        while self._in_flight and self._in_flight[0][0] <= time + 1e-9:
            _, _, hearer, intent = heapq.heappop(self._in_flight)
            if hearer in self.trips:
                self.trips[hearer].navigator.hear(intent)
        step_together(list(self.trips.values()))
        for name, trip in self.trips.items():
            if name in self.under_way and trip.done:
                start, began = self.under_way.pop(name)
                ending = Ending(name, start, tuple(trip.goal), began, time, trip.command)
                self.endings.append(ending)
                self._rests_until[name] = time + self._goals[name][1]
            if self.network.loss < 1:
                self._send(time, name, trip.navigator.intent())

    def _send(self, time: float, name: str, intent: Intent | None) -> None:
        if intent is None or intent is self._sent.get(name):
            return
        self._sent[name], network = intent, self.network
        for hearer, (luck, lag) in zip(
            self.trips, self._random.random((len(self.trips), 2)).tolist(), strict=True
        ):
            if hearer != name and luck >= network.loss:
                due = time + network.delay + lag * network.jitter
                heapq.heappush(self._in_flight, (due, next(self._count), hearer, intent))
