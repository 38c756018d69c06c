"""What the node is doing and why, on ~/status and /diagnostics."""

import math
from collections.abc import Callable, Iterable
from time import monotonic

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from rtdp_planner.navigation.command import Command, Goal
from rtdp_planner.ros.clock import header
from rtdp_planner.ros.convert import sendable
from rtdp_planner.ros.topics import LATCHED, advertise

_PERIOD = 0.5  # seconds between messages while nothing but the figures changes
_SHORTEST_PERIOD = 0.05  # between messages that a flood of refusals causes
_LEFT = "metres_left", "seconds_left", "seconds_left_95"
_REFUSAL_SECONDS = 5.0  # for which a refusal raises the level


class Status:
    """Publishes at once when the state changes, and otherwise twice a second."""

    def __init__(self, node: Node, warnings: Callable[[], Iterable[str]]) -> None:
        self._node, self._warnings = node, warnings
        self._status = advertise(node, DiagnosticStatus, "~/status", LATCHED)
        self._diagnostics = advertise(node, DiagnosticArray, "/diagnostics", LATCHED)
        self._goal: Goal | None = None
        self._goals = self._refusals = 0
        self._refused = self._logged = ""
        self._refused_at = self._sent_at = -math.inf
        self._step: object = None
        self._said: tuple[object, ...] = ()

    def refuse(self, message: str) -> None:
        """Note an input that was dropped."""
        self._refusals += 1
        self._refused, self._refused_at = message, monotonic()
        self._node.get_logger().warning(sendable(f"refused {message}"), throttle_duration_sec=1.0)

    def count_goal(self, goal: Goal | None) -> None:
        """None for one that could not be read."""
        self._goal, self._goals = goal, self._goals + 1

    def publish(self, command: Command, more: Callable[[], dict[str, object]] = dict) -> None:
        # The solver's reasons hold figures that change on every cycle.
        working = command.state in ("planning", "following")
        escaping = bool(command.plan and command.plan.escaping)
        said = command.state, escaping if working else command.reason, self._goals
        period = _SHORTEST_PERIOD if self._refused_at > self._sent_at else _PERIOD
        if said != self._said:
            self._log(command)
        elif monotonic() - self._sent_at < period and command.step is self._step:
            return
        self._said, self._step, self._sent_at = said, command.step, monotonic()
        message = self._message(command, more())
        self._status.publish(message)
        self._diagnostics.publish(DiagnosticArray(header=header(self._node, ""), status=[message]))

    def _log(self, command: Command) -> None:
        logger, line = self._node.get_logger(), sendable(f"{command.state}: {command.reason}")
        if command.state == "failed":
            logger.error(line, throttle_duration_sec=0.1)
        elif command.state == "planning":
            return
        elif line != self._logged:
            logger.info(line)
        self._logged = line

    def _message(self, command: Command, more: dict[str, object]) -> DiagnosticStatus:
        warning = "; ".join(filter(None, self._warnings()))
        values: dict[str, object] = {
            "reason": command.reason,
            "error": command.error,
            "warning": warning,
            "refused": self._refused,
            "refusals": self._refusals,
            "goals": self._goals,
            "goal": " ".join(f"{number:.3f}" for number in self._goal.pose) if self._goal else "",
            "action": command.action,
            **{key: left for key in _LEFT if (left := getattr(command, key)) is not None},
            **_figures(command),
            **more,
        }
        troubled = warning or command.error or monotonic() - self._refused_at < _REFUSAL_SECONDS
        level = DiagnosticStatus.WARN if troubled else DiagnosticStatus.OK
        level = DiagnosticStatus.ERROR if command.state == "failed" else level
        pairs = [KeyValue(key=key, value=_text(value)) for key, value in values.items()]
        name = self._node.get_fully_qualified_name()
        return DiagnosticStatus(level=level, name=name, message=command.state, values=pairs)


def _text(value: object) -> str:
    if isinstance(value, tuple):
        value = ", ".join(value)
    return str(value).lower() if isinstance(value, bool) else sendable(str(value))


def _figures(command: Command) -> dict[str, object]:
    """The bounds in metres, and the work done."""
    if step := command.step:
        names = "lower", "upper", "bound", "change", "touched", "seconds"
        return {"step": step.index, **{name: getattr(step, name) for name in names}}
    if plan := command.plan:
        names = "solver", "cost", "lower", "upper", "touched", "seconds"
        least = plan.least_bump_probability
        return {
            "solve": plan.status,
            **{name: getattr(plan, name) for name in names},
            "bound": plan.upper - plan.lower if math.isfinite(plan.lower) else math.inf,
            "trial_backups": plan.backups.trials,
            "heuristic_backups": plan.backups.heuristic,
            "bump_price": plan.bump_price,
            "escaping": plan.escaping,
            **({} if least is None else {"least_bump_probability": least}),
        }
    return {}
