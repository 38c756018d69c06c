"""The planner as a lifecycle node."""

import sys
import traceback
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn

from rtdp_planner.ros.commands import Commands
from rtdp_planner.ros.heartbeat import Heartbeat
from rtdp_planner.ros.navigator import Navigator
from rtdp_planner.ros.parameters import Parameters
from rtdp_planner.ros.spin import run
from rtdp_planner.ros.status import Status
from rtdp_planner.ros.streams import Streams
from rtdp_planner.ros.trip import Report, failure
from rtdp_planner.ros.turn import Turn
from rtdp_planner.settings.driving import DriveSettings
from rtdp_planner.settings.node import NodeSettings
from rtdp_planner.settings.planning import Settings

GROUPS = (NodeSettings, Settings, DriveSettings)


class PlannerNode(LifecycleNode):
    """Bad input never fails a transition: the node comes up, says why it cannot plan, and stops.

    Spin it with `spin.run`, which gives each callback a turn.
    """

    def __init__(self) -> None:
        super().__init__("rtdp_planner")
        self._navigator: Navigator | None = None
        self._nav2: Any = None
        self.turn = Turn(self, self._recover)
        self.streams = Streams(self, self.turn)
        self._settings = Parameters(self, GROUPS, self._apply_parameters)
        ignored = self._settings.ignored()
        for message in ignored:
            self.get_logger().warning(message)
        # These outlive every transition, so that the last stop and its reason are delivered.
        self._commands = Commands(self)
        self._status = Status(self, lambda: [*ignored, self._commands.mismatch()])
        self._heartbeat = Heartbeat(self)
        if self._settings[NodeSettings].autostart:
            with self.turn:
                self.trigger_configure()
                self.trigger_activate()
                self._heartbeat.stop()  # no manager is listening
        else:
            self._say("the node is unconfigured; configure and activate it, or set autostart")

    def on_configure(self, state: Any) -> TransitionCallbackReturn:
        return self._transition(self._configure)

    def on_activate(self, state: Any) -> TransitionCallbackReturn:
        return self._transition(self._activate)

    def on_deactivate(self, state: Any) -> TransitionCallbackReturn:
        return self._transition(lambda: self._deactivate("the node was deactivated"))

    def on_cleanup(self, state: Any) -> TransitionCallbackReturn:
        return self._transition(lambda: self._release("the node is unconfigured"))

    def on_shutdown(self, state: Any) -> TransitionCallbackReturn:
        self.finish()
        return TransitionCallbackReturn.SUCCESS

    def on_error(self, state: Any) -> TransitionCallbackReturn:
        return self._transition(lambda: self._release("a lifecycle transition failed; see the log"))

    def _recover(self, error: Exception) -> None:
        """A callback has raised. In doubt, the robot stops."""
        if self._navigator and self._navigator.pilot:
            self._navigator.pilot.end(failure(error))

    def finish(self) -> None:
        """Stop the robot for good. The action servers stay, to deliver their last results."""
        reason = "the node is shutting down"
        self._deactivate(reason)
        self._commands.flush()
        self._nav2 = None
        self._release(reason)

    def _transition(self, step: Callable[[], None]) -> TransitionCallbackReturn:
        try:
            step()
        except Exception:  # rclpy would swallow it
            self.get_logger().error(traceback.format_exc())
            return TransitionCallbackReturn.ERROR
        return TransitionCallbackReturn.SUCCESS

    def _configure(self) -> None:
        self._navigator = Navigator(self, self.turn, self.streams, self._commands, self._status)
        if find_spec("nav2_msgs"):
            from rtdp_planner.ros.actions import Actions

            self._nav2 = Actions(self, self._navigator)
        else:
            self.get_logger().info("nav2_msgs is not installed, so Nav2's actions are not served")
        self._apply_parameters()
        self._say("the node is inactive; activate it")

    def _activate(self) -> None:
        if self._navigator:
            self._navigator.activate()
        self._heartbeat.start()

    def _deactivate(self, reason: str) -> None:
        if self._navigator:
            self._navigator.deactivate(reason)
        if self._nav2:
            self._nav2.abort_queries(reason)
        self._heartbeat.stop()

    def _release(self, reason: str) -> None:
        self._deactivate(reason)
        for part in filter(None, (self._nav2, self._navigator)):
            part.close()
        self._nav2 = self._navigator = None
        self._say(reason)

    def _apply_parameters(self) -> None:
        if self._navigator:
            self._navigator.configure(self._settings)
        if self._nav2:
            self._nav2.configure()

    def _say(self, reason: str) -> None:
        self._status.publish(Report("waiting", reason), None)


def main() -> int:
    return run(PlannerNode)


if __name__ == "__main__":
    sys.exit(main())
