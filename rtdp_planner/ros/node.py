"""The planner as a lifecycle node: it converts messages, calls the navigator, and publishes."""

import threading
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from time import monotonic, sleep
from typing import Any

from lifecycle_msgs.srv import ChangeState
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from rclpy.subscription import Subscription

from rtdp_planner.drive.velocity import REST
from rtdp_planner.errors import InputError, PlannerError
from rtdp_planner.fleet.message import default_name
from rtdp_planner.geometry import Pose
from rtdp_planner.mapping.masks import MASKS
from rtdp_planner.mapping.site import site_of
from rtdp_planner.navigation.command import NO_GOAL, Command, Goal
from rtdp_planner.navigation.worker import PlanningThread
from rtdp_planner.navigator import Navigator
from rtdp_planner.plan import STOP
from rtdp_planner.ros import topics
from rtdp_planner.ros.clock import now
from rtdp_planner.ros.control_loop import ControlLoop
from rtdp_planner.ros.fleet import Fleet
from rtdp_planner.ros.inputs.frames import Frames
from rtdp_planner.ros.inputs.grids import Grids
from rtdp_planner.ros.inputs.jobs import GOAL_TOPIC, Jobs
from rtdp_planner.ros.inputs.poses import Poses
from rtdp_planner.ros.inputs.sensors import Sensors
from rtdp_planner.ros.memory import Memory
from rtdp_planner.ros.nav2.bridge import Nav2Bridge
from rtdp_planner.ros.outputs.commands import Commands
from rtdp_planner.ros.outputs.display import Display
from rtdp_planner.ros.outputs.status import Status
from rtdp_planner.ros.parameters import Parameters
from rtdp_planner.ros.spin import FatalError, RosLog
from rtdp_planner.settings.driving import DriveSettings
from rtdp_planner.settings.node import NodeSettings
from rtdp_planner.settings.planning import Settings

GROUPS = (NodeSettings, Settings, DriveSettings)

_FREQUENT = {"Clock", "TFMessage", "PoseStamped", "Odometry", "LaserScan"}
_NO_FILES = {"blockage_file": "", "site_file": "", **{f"{name}_mask": "" for name in MASKS}}
_SEND_A_GOAL = replace(NO_GOAL, reason="there is no goal; send one on goal_pose")
_NAV2_DRIVES = replace(NO_GOAL, reason="there is no goal: navigate is false, so Nav2 drives")
_CLOCK_TIMEOUT = 1.0  # seconds of wall time for which simulated time may stand still
_BUILD_POLL = 0.02  # seconds
_USUAL_ANSWER_TIME = 0.0015
_ANSWER_TIME = 0.04  # seconds after which a command that was held back is due


def is_frequent(entity: Any) -> bool:
    """Whether it brings small messages that must not wait behind a map, a cloud or a service.

    A goal does wait, so that it cannot overtake the map that it is meant for.
    """
    small = isinstance(entity, Subscription) and entity.msg_type.__name__ in _FREQUENT
    return small and entity.topic != GOAL_TOPIC


class PlannerNode(LifecycleNode):
    """Bad input never fails a transition: the node comes up, says why it cannot plan, and stops.

    `lock` guards the navigator and the frames. Nothing large is built or sent while it is held.
    """

    def __init__(self) -> None:
        super().__init__("rtdp_planner", automatically_declare_parameters_from_overrides=True)
        RosLog(self)
        self.lock = threading.RLock()
        self.active = self._configured = self._awaits_answer = False
        self.command = Command("waiting", "")
        """The last one that was published."""
        self._goal: Goal | None = None
        self._memory = Memory()
        self.parameters = Parameters(self, GROUPS, self._apply_parameters)
        ignored = self.parameters.ignored()
        for message in ignored:
            self.get_logger().warning(message)
        # These outlive every transition, so that the last stop and its reason are delivered.
        self._commands = Commands(self)
        self._status = Status(self, lambda: [*ignored, self._commands.mismatch()])
        self._feeds = topics.Subscriptions(self, self.refuse)
        for service in self.services:
            if service.srv_type is ChangeState:
                service.callback = partial(self._change_state, service.callback)
        self._managed = False
        if self.parameters[NodeSettings].autostart:
            self.trigger_configure()
            self.trigger_activate()
        else:
            self._say("the node is unconfigured; configure and activate it, or set autostart")
        self._managed = True

    @cached_property
    def default_callback_group(self) -> ReentrantCallbackGroup:
        """Two executors serve the node, and neither may wait for the other."""
        return ReentrantCallbackGroup()

    @property
    def fault(self) -> str:
        """What is wrong with the parameters and files that were given at start-up."""
        return self.parameters.fault or self.grids.fault or self._file_fault

    def refuse(self, message: str) -> None:
        """Note an input that was dropped."""
        with self.lock:
            self._status.refuse(message)

    def locate(self) -> Pose:
        """The robot's pose now, or a `FrameError` that says why there is none."""
        with self.lock:
            return self._poses.locate()

    def start_goal(self, read: Callable[[], tuple[Pose, Sequence[Pose]]]) -> Goal | None:
        """Replace the goal with the one that `read` gives, with its viapoints."""
        return self.start_job(lambda: self.navigator.set_goal(*read()))

    def start_job(self, start: Callable[[], Goal]) -> Goal | None:
        """`start` reads a job and gives it to the navigator.

        One that cannot be read stops the robot, as its sender wants the old one no more.
        """
        with self.lock:
            try:
                self._goal = start()
            except InputError as error:
                self._goal = None
                self.navigator.fail(error)
            self._status.count_goal(self._goal)
            self.display.hold()
            self._on_trip = True
            self._loop.restart()
            self.step()
            return self._goal

    def cancel_goal(self, reason: str = "the goal was cancelled") -> bool:
        """Says whether there was one."""
        with self.lock:
            if had_goal := self.active and self.navigator.cancel(reason):
                self.step()
            return had_goal

    def step(self) -> None:
        """One cycle, under the lock. An error here ends the process."""
        try:
            time = self._check_clock()
            self._poses.read_tf(time)
            command = self.navigator.step(time)
            self._awaits_answer = command.pending
            if command.pending:
                self._loop.hasten(_ANSWER_TIME)
            else:
                self._publish(command)
            self._tend_memory()
        except Exception as error:
            raise FatalError("a cycle failed, so the node stops the robot and ends") from error

    def step_if_needed(self) -> None:
        """Answer a new cell or a new plan without waiting for the next cycle."""
        with self.lock:
            if self.active and self.navigator.needs_step:
                self.step()

    def let_planner_answer(self) -> None:
        """Ends a callback, so that the executor leaves the GIL to an answer that is due."""
        if self._awaits_answer:
            sleep(_USUAL_ANSWER_TIME)

    def recover(self, error: Exception) -> None:
        """A callback has raised. In doubt, the robot stops."""
        with self.lock:
            if self.active:
                self.navigator.fail(error)
                self.step()

    def finish(self) -> None:
        """Stop the robot for good. The action servers stay, to deliver their last results."""
        with self.lock:
            was_active, reason = self.active, "the node is shutting down"
            with suppress(Exception):
                self._deactivate(reason)
            if was_active:
                self._commands.stop()
            self._release(reason, keep_servers=True)

    def on_configure(self, state: Any) -> TransitionCallbackReturn:
        return self._transition(self._configure)

    def on_activate(self, state: Any) -> TransitionCallbackReturn:
        # Nav2 sends goals as soon as this returns, and its manager waits without a limit.
        while self._managed and self._configured and self.navigator.is_building:
            self._say("loading the map and compiling; the node is active after that")
            sleep(_BUILD_POLL)
        return self._transition(self._activate)

    def on_deactivate(self, state: Any) -> TransitionCallbackReturn:
        return self._transition(self._deactivate, "the node was deactivated")

    def on_cleanup(self, state: Any) -> TransitionCallbackReturn:
        return self._transition(self._release, "the node is unconfigured")

    def on_shutdown(self, state: Any) -> TransitionCallbackReturn:
        return self._transition(self.finish)

    def on_error(self, state: Any) -> TransitionCallbackReturn:
        return self._transition(self._release, "a lifecycle transition failed; see the log")

    def _change_state(self, change: Callable[..., Any], request: Any, response: Any) -> Any:
        """For a transition that is not allowed now, older rclpy raises and never replies."""
        try:
            return change(request, response)
        except RuntimeError as error:
            self.get_logger().warning(f"refused a lifecycle request: {error}")
            return ChangeState.Response(success=False)

    def _transition(self, change: Callable[..., None], *arguments: str) -> TransitionCallbackReturn:
        try:
            with self.lock:
                change(*arguments)
        except Exception:  # rclpy would swallow it
            self.get_logger().error(traceback.format_exc())
            return TransitionCallbackReturn.ERROR
        return TransitionCallbackReturn.SUCCESS

    def _configure(self) -> None:
        self._worker = PlanningThread(self.step_if_needed)
        values = self._values() | _NO_FILES  # a bad one must not stop this
        self.navigator = Navigator(None, self._worker, **values)
        self._memory.watch(self.navigator, self._worker)
        self._file_fault, self.frames = "", Frames()
        self.grids, self._poses, self._sensors = Grids(self), Poses(self), Sensors(self)
        self.jobs, self._fleet, self.display = Jobs(self), Fleet(self), Display(self)
        self.nav2 = Nav2Bridge(self)
        self._time, self._time_moved, self._on_trip = now(self), monotonic(), False
        self._last_stop: Command | None = None
        """How the goal ended at deactivation, which is no news once the node is active again."""
        self._configured = True
        self._apply_parameters(starting=True)
        self._say("the node is inactive; activate it")

    def _activate(self) -> None:
        if not self._configured:  # the process began to end while it compiled
            return
        self.active, self._time_moved = True, monotonic()
        self._loop = ControlLoop(self, self.step, 1 / self.navigator.options.rate)
        self.nav2.activate(self._managed)

    def _deactivate(self, reason: str) -> None:
        if self.active:
            self.active = False
            self._loop.close()
            if self.navigator.cancel(reason):
                self._last_stop = self.navigator.command
            try:
                self._publish(Command("waiting", reason))
            finally:
                self.nav2.deactivate(reason)

    def _release(self, reason: str, keep_servers: bool = False) -> None:
        self._deactivate(reason)
        if self._configured:
            self._configured = False
            self._feeds.keep({})
            self.jobs.close()
            self._fleet.configure("")
            if not keep_servers:
                self.nav2.close()
            self.display.close()
            self._worker.close()
        self._say(reason)

    def _apply_parameters(self, starting: bool = False) -> None:
        """A `PlannerError` refuses the change, and leaves all as it was."""
        if not self._configured:
            return
        options, settings = self.parameters[NodeSettings], self.parameters[Settings]
        sources = self.grids.read_files(options, settings)
        may_refuse = not (starting or self._file_fault)
        if may_refuse and settings.site_file != self.navigator.settings.site_file:
            site_of(settings)  # so that the navigator finds it parsed, and holds the lock briefly
        with self.lock:
            navigator, old = self.navigator, self.navigator.options
            try:
                navigator.configure(**self._values() | Grids.mask_files(sources))
                self._file_fault = ""
            except PlannerError as error:  # a site may also lack its library
                if may_refuse:
                    raise
                self._file_fault = str(error)
            self.frames.options = options
            self._commands.configure(options)
            feeds = self.grids.configure(options, sources)
            feeds |= self._poses.configure(options) | self._sensors.configure(options)
            feeds |= self.jobs.configure(options)
            self._fleet.configure(options.fleet_topic)
            navigator.set_fault("parameters", self.fault, "failed", "UNKNOWN")
            self._tend_memory()
            self.nav2.configure()
            if self.active and options.rate != old.rate:
                self._loop.period = 1 / options.rate
                self._loop.hasten(0.0)
        self._feeds.keep(feeds)

    def _values(self) -> dict[str, Any]:
        """A navigator that has a name takes turns, so one outside a fleet is given none."""
        values = self.parameters.values(*GROUPS)
        name = values["robot_name"] or default_name(self.get_namespace())
        return values | {"robot_name": name if values["fleet_topic"] else ""}

    def _tend_memory(self) -> None:
        at_rest = self.command.action == STOP and self.command.velocity == REST
        self._memory.tend(bool(self.grids.accepted), at_rest)

    def _check_clock(self) -> float:
        before, self._time = self._time, now(self)
        if self._time != before:
            self._time_moved = monotonic()
        if self._time < before:
            self.frames.restart()
            self._poses.restart()
        stopped = not self._time or monotonic() - self._time_moved > _CLOCK_TIMEOUT
        reason = "time stands still; publish /clock, or unset use_sim_time" if stopped else ""
        self.navigator.set_fault("clock", reason)
        return self._time

    def _publish(self, command: Command) -> None:
        navigator = self.navigator
        if command is NO_GOAL or command is self._last_stop:
            command = _SEND_A_GOAL if navigator.options.navigate else _NAV2_DRIVES
        self.command = command
        self._commands.publish(command, navigator.pose, self._on_trip)
        if self.active:
            self._fleet.publish()
        self._status.publish(command, lambda: navigator.figures() | self._fleet.figures())
        if self._on_trip:
            self.display.show(command, self._goal.ahead[0] if self._goal else ())
        self._on_trip = navigator.goal is not None
        self.nav2.on_command(command)

    def _say(self, reason: str) -> None:
        self._status.publish(Command("waiting", reason))
