"""Decides, on every cycle, whether the robot moves and what the node says about it.

A cycle puts a question to the planner's thread, and the answer is published when it comes.
An answer that is late is a stop. An answer that the world has overtaken is asked for again.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from time import monotonic

from geometry_msgs.msg import PoseStamped
from rclpy.node import Node

from rtdp_planner.drive.velocity import REST
from rtdp_planner.errors import InputError
from rtdp_planner.ros.backend import Backend
from rtdp_planner.ros.clock import now
from rtdp_planner.ros.display import Display
from rtdp_planner.ros.engine import Question
from rtdp_planner.ros.inputs import Inputs
from rtdp_planner.ros.localizer import Localizer
from rtdp_planner.ros.streams import Streams
from rtdp_planner.ros.ticker import Ticker
from rtdp_planner.ros.trip import FrameError, Report, Trip, failure
from rtdp_planner.ros.turn import Turn
from rtdp_planner.ros.world import World
from rtdp_planner.solvers.base import Step

PATIENCE = 0.04
"""Seconds that the last command stands while an answer is awaited. Under one default cycle."""

_CLOCK_TIMEOUT = 1.0  # seconds of wall time for which simulated time may stand still
_DOZING_RATE = 10.0  # Hz; without a trip, cycles this frequent fetch the poses and scans themselves
_NO_GOAL = Report("waiting", "there is no goal; send one on goal_pose")
_PLANNING = Report("planning", "the solver is at work")


class Pilot:
    """Runs in turns, from activation to deactivation."""

    def __init__(
        self,
        node: Node,
        turn: Turn,
        streams: Streams,
        world: World,
        inputs: Inputs,
        localizer: Localizer,
        backend: Backend,
        display: Display,
        publish: Callable[[Report, Trip | None], None],
    ) -> None:
        self.trip: Trip | None = None
        self.fault = ""
        """What is wrong with the node's parameters."""
        self._node, self._world, self._inputs, self._localizer = node, world, inputs, localizer
        self._backend, self._display, self._publish = backend, display, publish
        self._outcome = self._last = self._progress = _NO_GOAL
        self._question: Question | None = None
        self._asking = False
        self._due: float | None = None
        self._time = self._asked_at = now(node)
        self._turn, self._streams, self._time_moved = turn, streams, monotonic()
        self._ticker = Ticker(node, turn, self.cycle, 1 / world.options.rate)

    def configure(self, fault: str) -> None:
        self.fault = fault
        self._ticker.set_period(1 / self._world.options.rate)
        self.cycle()

    def close(self, reason: str) -> None:
        self.end(Report("waiting", reason))
        self._ticker.close()
        self._streams.wake()

    def start(
        self, message: PoseStamped, listener: Callable[[Trip, Report], None] | None = None
    ) -> Trip:
        """Replace the goal. A refused one stops the robot: its sender wants the old one no more."""
        self._streams.wake()
        self._retire(Report("failed", "a new goal has replaced this one", "UNKNOWN"))
        self.trip = trip = Trip((math.nan, math.nan, math.nan), listener)
        self._progress = _PLANNING
        try:
            localizer = self._localizer
            trip.goal = (
                localizer.read_action_goal(message) if listener else localizer.read(message, "goal")
            )
        except InputError as error:
            self.end(failure(error))
        else:
            self._display.hold()
            self._hurry()
            self._ticker.restart(within=PATIENCE)
        return trip

    def cancel(self) -> bool:
        """Drop the goal. Says whether there was one."""
        if self.trip is None:
            return False
        self.end(Report("waiting", "the goal was cancelled"))
        return True

    def end(self, outcome: Report) -> None:
        """Stop the robot, and say why until the next goal."""
        self._outcome = self._last = outcome
        self._due = None
        self._publish(outcome, self.trip)
        self._retire(outcome)

    def moved(self) -> None:
        """A robot that enters another cell is answered without waiting for the next cycle."""
        pose, grid, asked = self._localizer.latest, self._world.grids.get("map"), self._question
        # Velocities are smooth only at a steady rate.
        if not (self.trip and pose and grid and asked) or self._world.options.drive:
            return
        elsewhere = grid.cell_at(*pose[:2]) != grid.cell_at(*asked.pose[:2])
        if elsewhere and self._last.state != "waiting":
            self._hurry()

    def cycle(self) -> None:
        self._check_clock()
        if self.trip is None and self._world.options.rate >= _DOZING_RATE:
            self._streams.doze(self._time)
        else:
            self._streams.wake()
        self._inputs.read_scans()
        if self.trip is None:
            self._send(self._idle_report())
        elif self._may_move(self.trip):
            if self._due is None:
                self._due = monotonic()
            if self._last.state == "planning" or monotonic() - self._due >= PATIENCE:
                self._send(self._progress)
            self._ask(self.trip)
        if not self._backend.worker.pending:
            self._backend.sync()
            self._display.refresh()

    @property
    def _moving(self) -> bool:
        return self._last.velocity != REST or self._last.state == "following"

    def _hurry(self) -> None:
        if not self._asking:
            self._ticker.restart()
        self.cycle()

    def _check_clock(self) -> None:
        before, self._time = self._time, now(self._node)
        if self._time != before:
            self._time_moved = monotonic()
        if self._time < before:
            self._localizer.restart_clock()
            self._world.restart_clock(self._time)
            if self.trip:
                reason = f"time jumped back by {before - self._time:.3g} s; send the goal again"
                self.end(Report("failed", reason, "TF_ERROR"))

    def _hindrance(self) -> Report | None:
        """Why the robot must stand still whatever its goal is."""
        if fault := self.fault or self._backend.fault:
            return Report("failed", fault, "UNKNOWN")
        if not self._time or monotonic() - self._time_moved > _CLOCK_TIMEOUT:
            return Report("waiting", "time stands still; publish /clock, or unset use_sim_time")
        if self._backend.preparing:
            return Report("waiting", "loading the map and compiling; the first run takes longest")
        if missing := self._world.missing(now(self._node)):
            return Report("waiting", missing)
        try:
            self._localizer.locate()
        except FrameError as error:
            return failure(error, "waiting")
        return None

    def _idle_report(self) -> Report:
        hindrance = self._hindrance()
        if hindrance and (hindrance.state == "failed" or self._outcome is _NO_GOAL):
            return hindrance
        return self._outcome

    def _may_move(self, trip: Trip) -> bool:
        if hindrance := self._hindrance():
            self._decide(trip, hindrance)
        return hindrance is None

    def _ask(self, trip: Trip) -> None:
        pose, options = self._localizer.latest, self._world.options
        if self._asking or pose is None:
            return
        before, self._asked_at = self._asked_at, now(self._node)
        period = 1 / options.rate
        dt = min(max(self._asked_at - before, 0.0), 2 * period, 1.0)
        question = Question(trip, pose, options.solve_time, dt, from_rest=not self._moving)
        if options.step_delay and not trip.solved:
            question = replace(question, deadline=None, on_step=partial(self._watch, trip))
        self._question, self._asking = question, True
        answered = partial(self._answered, question, self._world.version)
        self._backend.ask(partial(self._backend.engine.steer, question), answered)

    def _answered(self, question: Question, version: int, report: Report) -> None:
        self._check_clock()
        self._asking, trip = False, self.trip
        crashed = report.state == "failed" and report.error == "UNKNOWN"
        if trip is question.trip and crashed and not self._backend.fault:
            self.end(report)
        elif trip is None or not self._may_move(trip):
            return
        elif trip is not question.trip or self._overtaken(question, version, report):
            self._inputs.read_scans()
            self._ask(trip)
        else:
            unfinished = report.plan is not None and report.plan.status == "not_converged"
            trip.patient |= report.state != "planning"
            trip.solved |= not unfinished
            self._progress = report if report.state == "planning" else _PLANNING
            if report.state != self._last.state or (self._due and report.state != "planning"):
                self._decide(trip, report)
            elif report.state == "planning":  # the cycles publish it
                self._display.show(report.plan, trip.goal)
            self._display.refresh()
            if unfinished and self.trip:
                self._inputs.read_scans()
                self._ask(trip)
            elif self.trip:
                self._backend.assess()

    def _overtaken(self, question: Question, version: int, report: Report) -> bool:
        """Whether the world or the robot has changed too much since the question was put."""
        if report.state == "planning":  # a stop is never out of date
            return False
        # After a stop for lateness, the late answer's velocity would be a leap back to speed.
        if report.velocity != REST and not (question.from_rest or self._moving):
            return True
        drift = math.dist(question.pose[:2], (self._localizer.latest or question.pose)[:2])
        return version != self._world.version or drift > 0.75 * self._world.cell_size

    def _decide(self, trip: Trip, report: Report) -> None:
        self._due = None
        timeout, time = self._world.options.wait_timeout, now(self._node)
        if report.state != "waiting" or self._backend.preparing:
            trip.held_since = None if report.state != "planning" else trip.held_since
        elif not trip.held_since:
            trip.held_since = time
        elif timeout and time - trip.held_since > timeout:
            reason = f"gave up after wait_timeout, {timeout:g} s: {report.reason}"
            report = Report("failed", reason, report.error or "TIMEOUT")
        self._display.show(report.plan, trip.goal)
        if report.state in ("arrived", "failed"):
            self.end(report)
        else:
            self._send(report)

    def _send(self, report: Report) -> None:
        self._last = report
        self._publish(report, self.trip)
        if self.trip and self.trip.listener:
            self.trip.listener(self.trip, report)

    def _retire(self, outcome: Report) -> None:
        trip, self.trip = self.trip, None
        if trip:
            trip.over.set()
            if trip.listener:
                trip.listener(trip, outcome)

    def _watch(self, trip: Trip, step: Step) -> None:
        """On the planner's thread: show one sweep or trial, and pause."""

        if delay := self._world.options.step_delay:
            with self._turn:
                if trip is self.trip and self._may_move(trip):
                    self._progress = replace(_PLANNING, step=step)
                    self._send(self._progress)
            self._display.publish_now()
            trip.over.wait(delay)
