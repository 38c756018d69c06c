"""What the node is doing and why, on ~/status and /diagnostics."""

import math
from collections.abc import Callable, Iterable
from time import monotonic

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.node import Node

from rtdp_planner.risk.figures import risk_figures
from rtdp_planner.ros import wire
from rtdp_planner.ros.clock import nanoseconds
from rtdp_planner.ros.topics import LATCHED, advertise
from rtdp_planner.ros.trip import Report, Trip

_PERIOD = 0.5  # seconds between messages while nothing but the figures changes
_SHORTEST_PERIOD = 0.05  # between messages that a flood of refusals causes
_REFUSAL_SECONDS = 5.0  # for which a refusal raises the level


class Status:
    """Publishes at once when the state changes, and otherwise twice a second."""

    def __init__(self, node: Node, warnings: Callable[[], Iterable[str]]) -> None:
        self._node, self._warnings = node, warnings
        self._status = advertise(node, DiagnosticStatus, "~/status", LATCHED)
        self._diagnostics = advertise(node, DiagnosticArray, "/diagnostics", LATCHED)
        self._trip: Trip | None = None
        self._goals = self._refusals = 0
        self._refused = self._logged = ""
        self._refused_at = self._sent_at = -math.inf
        self._step: object = None
        self._said: tuple[object, ...] = ()

    def refuse(self, message: str) -> None:
        """Note an input that was dropped."""
        self._refusals += 1
        self._refused, self._refused_at = message, monotonic()
        self._node.get_logger().warning(f"refused {message}", throttle_duration_sec=1.0)

    def publish(
        self, report: Report, trip: Trip | None, more: Callable[[], dict[str, object]] = dict
    ) -> None:
        if trip and trip is not self._trip:
            self._trip, self._goals = trip, self._goals + 1
        # The solver's reasons hold figures that change on every cycle.
        working = report.state in ("planning", "following")
        escaping = bool(report.plan and report.plan.escaping)
        said = report.state, escaping if working else report.reason, self._goals
        period = _SHORTEST_PERIOD if self._refused_at > self._sent_at else _PERIOD
        if said != self._said:
            self._log(report)
        elif monotonic() - self._sent_at < period and report.step is self._step:
            return
        self._said, self._step, self._sent_at = said, report.step, monotonic()
        message = self._message(report, more())
        self._status.publish(message)
        self._diagnostics.publish(wire.diagnostics(nanoseconds(self._node), message))

    def _log(self, report: Report) -> None:
        logger, line = self._node.get_logger(), f"{report.state}: {report.reason}"
        if report.state == "failed":
            logger.error(line, throttle_duration_sec=0.1)
        elif report.state == "planning":
            return
        elif line != self._logged:
            logger.info(line)
        self._logged = line

    def _message(self, report: Report, more: dict[str, object]) -> bytes:
        warning = "; ".join(filter(None, self._warnings()))
        values: dict[str, object] = {
            "reason": report.reason,
            "error": report.error,
            "warning": warning,
            "refused": self._refused,
            "refusals": self._refusals,
            "goals": self._goals,
            "goal": " ".join(f"{number:.3f}" for number in self._trip.goal) if self._trip else "",
            "action": report.action,
            **_figures(report),
            **_risk(report),
            **more,
        }
        troubled = warning or report.error or monotonic() - self._refused_at < _REFUSAL_SECONDS
        level = DiagnosticStatus.WARN if troubled else DiagnosticStatus.OK
        level = DiagnosticStatus.ERROR if report.state == "failed" else level
        return wire.status(level, self._node.get_fully_qualified_name(), report.state, values)


def _figures(report: Report) -> dict[str, object]:
    """The bounds in metres, and the work done."""
    if step := report.step:
        names = "lower", "upper", "bound", "change", "touched", "seconds"
        return {"step": step.index, **{name: getattr(step, name) for name in names}}
    if plan := report.plan:
        names = "solver", "cost", "lower", "upper", "touched", "seconds"
        return {
            "solve": plan.status,
            **{name: getattr(plan, name) for name in names},
            "bound": plan.upper - plan.lower if math.isfinite(plan.lower) else math.inf,
            "trial_backups": plan.backups.trials,
            "heuristic_backups": plan.backups.heuristic,
            "bump_price": plan.bump_price,
            "escaping": str(plan.escaping).lower(),
        }
    return {}


def _risk(report: Report) -> dict[str, object]:
    if forecast := report.forecast:
        left = {"expected_seconds": forecast.seconds, "risk_age": forecast.age}
        return {**risk_figures(forecast.risk), **left}
    least = report.plan and report.plan.least_bump_probability
    return {} if least is None else {"least_bump_probability": least}
