"""The parts of a configured planner node, and how they are joined."""

from geometry_msgs.msg import PoseStamped
from rclpy.node import Node
from std_srvs.srv import Trigger

from rtdp_planner.ros import topics
from rtdp_planner.ros.backend import Backend
from rtdp_planner.ros.commands import Commands
from rtdp_planner.ros.display import Display
from rtdp_planner.ros.inputs import Inputs
from rtdp_planner.ros.learning import Learning
from rtdp_planner.ros.localizer import Localizer
from rtdp_planner.ros.parameters import Parameters
from rtdp_planner.ros.pilot import Pilot
from rtdp_planner.ros.status import Status
from rtdp_planner.ros.streams import Streams
from rtdp_planner.ros.trip import Report, Trip
from rtdp_planner.ros.turn import Turn
from rtdp_planner.ros.world import World
from rtdp_planner.settings.driving import DriveSettings
from rtdp_planner.settings.node import NodeSettings
from rtdp_planner.settings.planning import Settings


class Navigator:
    """Lives from configure to cleanup. It has a pilot only while the node is active."""

    def __init__(
        self, node: Node, turn: Turn, streams: Streams, commands: Commands, status: Status
    ) -> None:
        self._node, self._turn, self._commands, self._status = node, turn, commands, status
        self._streams = streams
        self.pilot: Pilot | None = None
        self.world = World()
        self.localizer = Localizer(node, streams, self._on_move)
        self.backend = Backend(node, turn, self.world)
        self.display = Display(node, turn, self.world, self.backend)
        self._learning = Learning(node, turn, self.world, self.backend)
        self._inputs = Inputs(node, self.world, self.localizer, status.refuse)
        self._subscriptions = topics.Subscriptions(node, streams, status.refuse)
        self._cancel = node.create_service(Trigger, "~/cancel", self._on_cancel)
        self._fault = ""

    def configure(self, parameters: Parameters) -> None:
        options, self._fault = parameters[NodeSettings], parameters.fault
        reframed = options.map_frame != self.world.options.map_frame
        if self.pilot and self.pilot.trip and reframed:
            self.pilot.end(Report("failed", "map_frame changed; send the goal again", "TF_ERROR"))
        self.world.configure(options, parameters[Settings], parameters[DriveSettings])
        self.localizer.configure(options)
        self.backend.configure()
        self._commands.configure(options)
        feeds = self._inputs.feeds()
        if options.navigate:
            # Never latched: a restarted node must not set off for an old goal.
            profiles = topics.NEWEST, topics.NEWEST_LOSSY
            feeds["goal"] = topics.Feed("goal_pose", PoseStamped, profiles, self._on_goal)
        self._subscriptions.keep(feeds)
        if self.pilot:
            self.pilot.configure(self._fault)

    def activate(self) -> None:
        parts = self.world, self._inputs, self.localizer, self.backend, self.display
        self.pilot = Pilot(self._node, self._turn, self._streams, *parts, self._publish)
        self.pilot.configure(self._fault)

    def deactivate(self, reason: str) -> None:
        if self.pilot:
            self.pilot.close(reason)
            self.pilot = None

    def close(self) -> None:
        self._subscriptions.keep({})
        self._node.destroy_service(self._cancel)
        self.localizer.close()
        self.backend.worker.close()
        self.display.close()
        self._learning.close()

    def _publish(self, report: Report, trip: Trip | None) -> None:
        self._commands.publish(report, self.localizer.latest, on_trip=trip is not None)
        self._learning.commanded(report)
        self._status.publish(report, trip, self._learning.figures)

    def _on_move(self) -> None:
        self._learning.moved(self.localizer.measurement)
        if self.pilot:
            self.pilot.moved()

    def _on_goal(self, message: PoseStamped) -> None:
        if self.pilot:
            self.pilot.start(message)
        else:
            self._status.refuse("goal_pose: the node is inactive; activate it first")

    def _on_cancel(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        had_goal = bool(self.pilot and self.pilot.cancel())
        response.success = True
        response.message = "the goal was cancelled" if had_goal else "there was no goal"
        return response
