"""All of the node's interface to Nav2. Without Nav2's message packages it does nothing."""

from typing import TYPE_CHECKING

from rtdp_planner.navigation.command import Command
from rtdp_planner.ros.nav2.aliases import Aliases
from rtdp_planner.ros.nav2.costmap_inputs import CostmapInputs
from rtdp_planner.ros.nav2.heartbeat import Heartbeat
from rtdp_planner.ros.nav2.navigate_actions import NavigateActions
from rtdp_planner.ros.nav2.path_actions import PathActions

try:
    from bond.msg import Status
    from nav2_msgs import action, msg, srv

    from rtdp_planner.ros.nav2.costmap_services import CostmapServices
    from rtdp_planner.ros.nav2.costmap_topics import CostmapTopics
except ImportError as error:
    MISSING = error.name or str(error)
else:
    MISSING = ""

if TYPE_CHECKING:
    from rtdp_planner.ros.node import PlannerNode


class NoBridge:
    """The node calls each of these with its lock held."""

    def __init__(self, node: "PlannerNode") -> None:
        self._node = node

    def configure(self) -> None:
        """After the node is configured, and after each change of a parameter."""
        options = self._node.navigator.options
        asked = (
            options.replace_planner_server or options.keepout_info_topic or options.speed_info_topic
        )
        reason = f"the parameters ask for Nav2, and {MISSING} is not installed; run rosdep install"
        self._node.navigator.set_fault("nav2", reason if asked else "", "failed")

    def activate(self, managed: bool) -> None:
        """`managed` says that a lifecycle manager may be waiting for the bond."""

    def deactivate(self, reason: str) -> None:
        """The node has already ended its goal."""

    def on_command(self, command: Command) -> None:
        """After each command that the node publishes."""

    def close(self) -> None:
        """At cleanup. At exit the servers stay, so that their last results go out."""


class Bridge(NoBridge):
    def __init__(self, node: "PlannerNode") -> None:
        self._node, self._heartbeat = node, Heartbeat(node, Status)
        self._paths, self._trips = PathActions(node, action), NavigateActions(node, action, msg)
        self._inputs = CostmapInputs(node, msg)
        self._services: CostmapServices | None = None
        self._topics: CostmapTopics | None = None
        self._aliases: Aliases | None = None
        self._role: object = None
        node.display.tasks.append(self._poll)

    def configure(self) -> None:
        node, options = self._node, self._node.navigator.options
        self._trips.configure()
        self._inputs.configure()
        role = options.replace_planner_server and (options.navigate, options.planner_id)
        if role != self._role:
            self._role = role
            self._close_planner_server()
            if role:
                self._services, self._aliases = CostmapServices(node, srv), Aliases(node)
                self._topics = self._topics or CostmapTopics(node, msg)

    def activate(self, managed: bool) -> None:
        if managed:
            self._heartbeat.start()

    def deactivate(self, reason: str) -> None:
        self._heartbeat.stop()
        self._paths.abort(reason)

    def on_command(self, command: Command) -> None:
        self._trips.on_command(command)

    def close(self) -> None:
        self._close_planner_server()
        for part in (self._heartbeat, self._paths, self._trips, self._inputs):
            part.close()

    def _close_planner_server(self) -> None:
        for part in (self._services, self._aliases):
            if part:
                part.close()
        self._services = self._aliases = None

    def _poll(self) -> None:
        """On the display thread, without the lock."""
        self._inputs.check()
        if aliases := self._aliases:
            aliases.poll()
        if self._topics:
            self._topics.publish()


Nav2Bridge = NoBridge if MISSING else Bridge
