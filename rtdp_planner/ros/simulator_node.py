"""A simulated world as a node, with one robot or a fleet."""

import sys

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue
from geometry_msgs.msg import PointStamped, PoseWithCovarianceStamped
from rclpy.node import Node
from rclpy.time import Time
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from rtdp_planner.errors import InputError, SettingsError
from rtdp_planner.mapping.bundled import bundled_map
from rtdp_planner.mapping.files import load_map
from rtdp_planner.mapping.messages import read_pose
from rtdp_planner.mapping.site import site_of
from rtdp_planner.ros import topics
from rtdp_planner.ros.parameters import Parameters
from rtdp_planner.ros.simulator.clock import Lockstep
from rtdp_planner.ros.simulator.dispatcher import Dispatcher
from rtdp_planner.ros.simulator.markers import world_message
from rtdp_planner.ros.simulator.robot import Robot
from rtdp_planner.ros.spin import RosLog, run
from rtdp_planner.ros.topics import Feed, advertise
from rtdp_planner.settings.driving import DriveSettings
from rtdp_planner.settings.planning import Settings
from rtdp_planner.settings.simulator import SimulatorSettings
from rtdp_planner.sim.base import Base
from rtdp_planner.sim.people import Walkers
from rtdp_planner.sim.rehearsal import warm_up_simulator
from rtdp_planner.sim.robot import SimulatedRobot
from rtdp_planner.sim.scene import read_obstacles, read_people
from rtdp_planner.sim.world import Obstacle, World

_LONGEST_STEP = 10.0  # seconds of a jump of the clock that the world follows
_PALLET = 1.2  # metres a side


class SimulatorNode(Node):
    def __init__(self) -> None:
        super().__init__("rtdp_simulator", automatically_declare_parameters_from_overrides=True)
        RosLog(self)
        groups = SimulatorSettings, Settings, DriveSettings
        self._settings = Parameters(self, groups, self._configure)
        if self._settings.fault:
            raise SettingsError(self._settings.fault)
        options, settings = self._settings[SimulatorSettings], self._settings[Settings]
        stations = site_of(settings).stations
        if options.robots > len(stations):
            raise SettingsError(
                f"robots is {options.robots}, and site_file has {len(stations)} stations; "
                "give a site with a station for each robot to start at"
            )
        names = [f"robot{index + 1}" for index in range(options.robots)]
        starts = (
            list(stations.values())
            if names
            else [(options.start_x, options.start_y, options.start_yaw)]
        )
        warm_up_simulator()
        self._options, self._world = options, self._make_world()
        self._robots = [
            Robot(self, name, SimulatedRobot(self._world, settings, start, settings.seed + index))
            for index, (name, start) in enumerate(zip(names or [""], starts, strict=False))
        ]
        self._dispatcher = Dispatcher(self, names, list(stations), settings.seed)
        self._lockstep = Lockstep(self) if options.real_time_factor else None
        self._status = advertise(self, DiagnosticStatus, "~/status", topics.LATCHED)
        self._markers = advertise(self, MarkerArray, "~/markers", topics.STREAM)
        self._feeds = topics.Subscriptions(self, self._warn)
        self._time = self._now().nanoseconds
        self._pallets: list[Obstacle] = []
        self._scene: tuple[list[Obstacle], list[Walkers]] = [], []
        self._counts: dict[str, int] = {}
        self._timer = self.create_timer(1 / options.rate, self._cycle)
        self._configure()

    def recover(self, error: Exception) -> None:
        for robot in self._robots:
            robot.stop()

    def finish(self) -> None:
        self._timer.cancel()

    def _now(self) -> Time:
        return self._lockstep.time if self._lockstep else self.get_clock().now()

    def _make_world(self) -> World:
        grid = load_map(self._settings[SimulatorSettings].map or bundled_map())
        return World(grid, self._settings[Settings])

    def _configure(self) -> None:
        """Whatever can refuse the parameters comes before the first change."""
        old, options = self._options, self._settings[SimulatorSettings]
        if options.robots != old.robots or bool(options.real_time_factor) != bool(self._lockstep):
            raise SettingsError(
                "the robots and the clock are chosen at start-up; start the node anew"
            )
        world, settings, bodies = self._world, self._settings[Settings], self._bodies
        if options.map != old.map or settings != bodies[0].settings:
            world = self._make_world()
            world.time = self._world.time
            bodies = [
                SimulatedRobot(world, settings, body.pose, settings.seed + index)
                for index, body in enumerate(bodies)
            ]
        obstacles, crowds = read_obstacles(options), self._scene[1]
        if not crowds or world is not self._world or _crowd_of(options) != _crowd_of(old):
            crowds = read_people(options, world.grid)
        world.remove(*self._scene[0], *self._scene[1], *self._pallets)
        world.add(*obstacles, *crowds, *self._pallets)
        self._options, self._world, self._scene = options, world, (obstacles, crowds)
        base = Base.of(
            self._settings[DriveSettings],
            delay=options.base_delay,
            deadband=options.base_deadband,
            turn_deadband=options.base_turn_deadband,
        )
        self._timer.timer_period_ns = int(1e9 / options.rate / (options.real_time_factor or 1))
        newest = (topics.NEWEST_LOSSY,)
        feeds = {
            "place": Feed("initialpose", PoseWithCovarianceStamped, newest, self._on_place),
            "pallet": Feed("clicked_point", PointStamped, newest, self._on_click),
        }
        for robot, body in zip(self._robots, bodies, strict=True):
            robot.body, body.noise, body.base = body, options.noise, base
            feeds |= robot.feeds(options)
        self._feeds.keep(feeds | (self._dispatcher.feeds if options.dispatch else {}))

    @property
    def _bodies(self) -> list[SimulatedRobot]:
        return [robot.body for robot in self._robots]

    def _warn(self, message: str) -> None:
        self.get_logger().warning(message, throttle_duration_sec=1.0)

    def _on_place(self, message: PoseWithCovarianceStamped) -> None:
        self._bodies[0].place(read_pose(message.pose.pose.position, message.pose.pose.orientation))

    def _on_click(self, message: PointStamped) -> None:
        """Put down a pallet, or take away the one that was clicked."""
        x, y = message.point.x, message.point.y
        if self._world.grid.cell_at(x, y) is None:
            raise InputError(f"({x}, {y}) is off the map; click on it")
        hit = [box for box in self._pallets if max(abs(x - box.x), abs(y - box.y)) <= _PALLET / 2]
        self._world.remove(*self._pallets)
        kept = [box for box in self._pallets if box not in hit]
        self._pallets = kept if hit else [*kept, Obstacle(x, y, _PALLET, _PALLET)]
        self._world.add(*self._pallets)

    def _cycle(self) -> None:
        options = self._options
        if self._lockstep and not self._lockstep.tick(self._robots, 1 / options.rate):
            return
        time = self._now()
        elapsed, self._time = max(time.nanoseconds - self._time, 0) * 1e-9, time.nanoseconds
        self._world.advance(min(elapsed, _LONGEST_STEP))
        for robot in self._robots:
            try:
                robot.move(elapsed, 2 / options.rate)
            except InputError as error:
                self._warn(str(error))
        stamp = Header(stamp=time.to_msg(), frame_id=options.map_frame)
        for robot in self._robots:
            robot.report(stamp, options)
        self._publish_counts()
        if self._markers.get_subscription_count():
            self._markers.publish(world_message(stamp, self._world, self._robots))

    def _publish_counts(self) -> None:
        contacts = [contact.kind for body in self._bodies for contact in body.contact_log]
        counts = {
            "bumps": sum(body.bumps for body in self._bodies),
            "contacts": len(contacts),
            "contacts_with_people": contacts.count("person"),
        }
        if counts != self._counts:
            self._counts = counts
            values = [KeyValue(key=key, value=str(count)) for key, count in counts.items()]
            self._status.publish(DiagnosticStatus(name=self.get_name(), values=values))


def _crowd_of(options: SimulatorSettings) -> tuple[str, float, bool]:
    return options.people, options.people_speed, options.drive


def main() -> int:
    return run(SimulatorNode)


if __name__ == "__main__":
    sys.exit(main())
