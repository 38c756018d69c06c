"""Each reason to stop gives `stop`, zero velocity and the reason within two cycles."""

import math

import numpy as np
import pytest
from drive_scenes import commands_until, floor, trip_on

from rtdp_planner import Navigator, Planner
from rtdp_planner.drive.velocity import REST
from rtdp_planner.errors import PoseError
from rtdp_planner.sim.sensors import Laser, Localizer

HALL, SHUT = floor(12, 2), floor(12, 2, (8, 0, 8.2, 2))
NOTHING = floor(1, 1)


def laser(index=0, **fields):
    return lambda trip: vars(trip.robot.sensors[index]).update(fields)


def localizer(**fields):
    return lambda trip: vars(trip.localizer).update(fields)


def grid(name, cells):
    return lambda trip: trip.navigator.set_grid(trip.time, name, cells)


def then(first, second):
    def both(trip):
        first(trip)
        trip.run(0.1)
        second(trip)

    return both


def regular_costmap(trip):
    for _ in range(5):
        trip.run(0.25)
        trip.navigator.set_grid(trip.time, "costmap", NOTHING)


def broken_solver(trip):
    trip.navigator.planner.plan = lambda *_, **__: 1 / 0


def bad_goal(trip):
    with pytest.raises(PoseError):
        trip.navigator.set_goal((1, 1, math.inf))


def clock_jumps_back(trip):
    trip.robot.world.time -= 1.0
    trip.localizer = Localizer()


def patch(trip):
    trip.navigator.patch_grid(trip.time, "map", 0, 160, np.full((40, 4), 100))


# The cause, the seconds after which it can be known, the state and words of the reason.
RULES = {
    "no pose": (localizer(silent=True), 0.45, "waiting", "pose is stale"),
    "a pose from the future, then none": (
        then(localizer(stamp_lead=10.0), localizer(silent=True)),
        0.45,
        "waiting",
        "pose is stale",
    ),
    "old poses": (localizer(stamp_lead=-60.0), 0, "waiting", "pose is stale"),
    "no scan": (laser(fault="silent"), 0.95, "waiting", "front"),
    "the other laser dies": (laser(1, fault="silent"), 0.95, "waiting", "rear"),
    "scans of NaN": (laser(fault="nan"), 0.95, "waiting", "front"),
    "scans of 0": (laser(fault="zero"), 0.95, "waiting", "front"),
    "one scan from the future again and again": (
        then(laser(stamp_lead=10.0), laser(fault="frozen")),
        0.95,
        "waiting",
        "front",
    ),
    "a regular costmap ends": (regular_costmap, 1.0, "waiting", "costmap is stale"),
    "the map is overdue": (lambda t: t.navigator.configure(map_timeout=1.0), 0, "waiting", "map"),
    "a mask is awaited": (lambda t: t.navigator.configure(lane_topic="x"), 0, "waiting", "lane"),
    "a map shuts the way": (grid("map", SHUT), 0, "waiting", "no route"),
    "a patch shuts the way": (patch, 0, "waiting", "no route"),
    "a costmap shuts the way": (grid("costmap", SHUT), 0, "waiting", "no route"),
    "a zone shuts the way": (grid("keepout", SHUT), 0, "waiting", "no route"),
    "the goal is covered": (grid("map", floor(12, 2, (10, 0, 12, 2))), 0, "waiting", "goal"),
    "the map loses the goal": (grid("map", floor(6, 2)), 0, "failed", "not on the map"),
    "the robot is off the map": (localizer(offset=(0, 9, 0)), 0.2, "failed", "not on the map"),
    "a goal off the map": (lambda t: t.navigator.set_goal((-1, 1)), 0, "failed", "not on the map"),
    "a malformed goal": (bad_goal, 0, "failed", "finite"),
    "cancelled": (lambda t: t.navigator.cancel(), 0, "waiting", "cancelled"),
    "the solver raises": (broken_solver, 0.2, "failed", "ZeroDivisionError"),
    "time jumps back": (clock_jumps_back, 0, "failed", "time jumped back"),
    "the caller's fault": (lambda t: t.navigator.set_fault("x", "why"), 0, "waiting", "why"),
}


@pytest.mark.parametrize("drive", [True, False])
@pytest.mark.parametrize("rule", RULES)
def test_the_robot_stops_within_two_cycles(rule, drive):
    cause, delay, state, words = RULES[rule]
    sensors = [Laser("front", field_of_view=4.0), Laser("rear", (0, 0, math.pi), field_of_view=4.0)]
    trip = trip_on(HALL, (1, 1, 0), (11, 1), robot={"sensors": sensors}, drive=drive)
    trip.run(1.5)
    assert trip.command.action != "stop" and (trip.command.velocity.forward > 0.4) == drive
    cause(trip)
    if rule == "the solver raises":
        trip.robot.place(np.add(trip.robot.pose, (0.1, 0, 0)))
    for _ in range(round(delay / trip.dt) + 2):
        trip.step()
    command = trip.command
    assert (command.velocity, command.action, command.state) == (REST, "stop", state)
    assert words in command.reason


@pytest.mark.parametrize(
    ("begin", "end"),
    [
        (localizer(silent=True), localizer(silent=False)),
        (laser(fault="nan"), laser(fault="")),
        (grid("map", SHUT), grid("map", HALL)),
    ],
)
def test_it_sets_off_again_from_rest_or_gives_up_after_wait_timeout(begin, end):
    trip = trip_on(HALL, (1, 1, 0), (11, 1), wait_timeout=3.0)
    for _ in range(2):
        commands = commands_until(trip, lambda: trip.command.velocity.forward > 0.4)
        assert next(c.velocity for c in commands if c.velocity != REST).speed <= 0.025 + 1e-9
        begin(trip)
        commands_until(trip, lambda: trip.command.state == "waiting")
        trip.run(2)
        assert not trip.done
        end(trip)
    commands_until(trip, lambda: trip.command.state == "following")
    begin(trip)
    trip.run(4.5)
    assert trip.command.state == "failed" and "wait_timeout" in trip.command.reason
    assert "gave up at (" in trip.command.reason


def test_it_never_sets_off_blind_unless_it_is_told_to():
    for given, moves in [({}, False), ({"require_scan": False}, True)]:
        navigator = Navigator(HALL, **given)
        navigator.set_goal((11, 1))
        commands = [navigator.step(0.05 * cycle, (1, 1, 0)) for cycle in range(40)]
        assert any(command.velocity != REST for command in commands) == moves
        assert moves or "require_scan" in commands[-1].reason


def test_a_live_costmap_is_sensing_too():
    navigator = Navigator(HALL)
    navigator.set_goal((11, 1))
    navigator.set_grid(0.0, "costmap", NOTHING)
    assert navigator.step(0.0, (1, 1, 0)).velocity.forward > 0
    assert navigator.step(3.0, (1, 1, 0)).velocity == REST


def test_a_pose_with_amcls_lead_of_a_second_is_good():
    trip = trip_on(HALL, (1, 1, 0), (4, 1))
    trip.localizer.stamp_lead = 1.0
    assert trip.run(8)


def test_the_goal_after_an_error_in_the_solver_works(monkeypatch):
    trip = trip_on(HALL, (1, 1, 0), (3, 1))
    with monkeypatch.context() as patched:
        patched.setattr(Planner, "plan", lambda *_, **__: 1 / 0)
        trip.step()
    assert trip.command.state == "failed"
    trip.navigator.set_goal(trip.goal)
    assert trip.run(8)
