"""Why the robot must stand still, whatever its goal is."""

from dataclasses import dataclass, field

from rtdp_planner.navigation.command import NO_GOAL, Command, FrameError, State, failure
from rtdp_planner.navigation.planning import Planning
from rtdp_planner.navigation.pose_history import PoseHistory
from rtdp_planner.navigation.world import World
from rtdp_planner.perception.perception import Perception

_COMPILING = Command("waiting", "loading the map and compiling; the first run takes longest")
_BLIND = "there is no scan, cloud or costmap; start a sensor, or unset require_scan"


@dataclass
class StopRules:
    world: World
    planning: Planning
    poses: PoseHistory
    perception: Perception
    _faults: dict[str, Command] = field(default_factory=dict)

    def set_fault(self, key: str, reason: str, state: State, error: str) -> None:
        self._faults.pop(key, None)
        if reason:
            self._faults[key] = Command(state, reason, error or "UNKNOWN" * (state == "failed"))

    def check(self, time: float, has_goal: bool) -> Command | None:
        """The first rule that holds the robot."""
        world, options = self.world, self.world.options
        if fault := self.planning.fault:
            return Command("failed", fault, "UNKNOWN")
        if faults := [fault for key, fault in self._faults.items() if key != "pose"]:
            return min(faults, key=lambda fault: fault.state != "failed")
        if self.planning.is_building:
            return _COMPILING
        if missing := world.missing(time):
            return Command("waiting", missing)
        if no_pose := self.check_pose(time):
            return no_pose
        live = self.perception.live(time) or world.has_live_costmap(time)
        blind = options.drive and options.require_scan and not live
        if reason := self.perception.fault(time) or _BLIND * blind:
            return Command("waiting", reason if has_goal else f"{NO_GOAL.reason}, and {reason}")
        return None

    def check_path_request(self, time: float, needs_pose: bool) -> Command | None:
        """Why no path may be given. Nav2 goes on asking for them while a simulator is paused."""
        faults = [fault for key, fault in self._faults.items() if key not in ("pose", "clock")]
        if not faults and (missing := self.world.missing(time)):
            faults = [Command("waiting", missing)]
        refusal = faults[0] if faults else self.check_pose(time) if needs_pose else None
        return refusal and Command("failed", refusal.reason, refusal.error or "TIMEOUT")

    def check_pose(self, time: float) -> Command | None:
        latest, timeout = self.poses.latest, self.world.options.pose_timeout
        cause = self._faults.get("pose")
        if latest is None:
            why = cause.reason if cause else "start the localiser, or change pose_source"
            return failure(FrameError(f"there is no robot pose yet: {why}"), "waiting")
        if time - latest[0] > timeout:
            why = cause.reason if cause else "check the localiser, and use_sim_time on every node"
            stale = f"the pose is stale: over pose_timeout, {timeout:g} s, old; {why}"
            return failure(FrameError(stale), "waiting")
        return None
