"""The navigator as a library, and beside a planning thread that is late."""

import gc
import math
import threading
import weakref

import numpy as np
import pytest
from drive_scenes import assert_parked, assert_within_limits, commands_until, floor, trip_on

from rtdp_planner import InputError, Navigator
from rtdp_planner.drive.velocity import REST
from rtdp_planner.navigation.worker import PlanningThread, Worker
from rtdp_planner.sim.people import Walkers

HALL = floor(14, 3)
FAST = {"max_speed": 1.0, "max_acceleration": 1.0}


class HeldWorker(Worker):
    """Stands for a planning thread: its jobs run between cycles, unless it is held."""

    threaded = True

    def __init__(self):
        self.tasks, self.held = [], False

    def _start(self, task):
        self.tasks.append(task)

    def run(self):
        while self.tasks and not self.held:
            self.tasks.pop(0)()


def held_trip(goal=(13, 1.5), **given):
    worker = HeldWorker()
    trip = trip_on(HALL, (1, 1.5, 0), goal, worker=worker, solve_time=10.0, **FAST | given)

    def run(seconds):
        for _ in range(round(seconds / trip.dt)):
            worker.run()
            trip.step()
        return np.array(trip.commands[-round(seconds / trip.dt) :])[:, 0]

    return trip, worker, run


def test_the_same_inputs_give_the_same_commands_and_no_thread_starts():
    def run():
        trip = trip_on(HALL, (1, 1.5, 0), (13, 1.5), solve_time=0.001, **FAST)
        trip.robot.world.add(Walkers([[(12, 1.4), (1, 1.6)]]))
        trip.robot.set_boxes([(9, 1, 0.5, 0.5)])
        assert trip.run(30)
        return trip.commands

    threads = threading.active_count()
    assert run() == run() and threading.active_count() == threads


def test_a_robot_on_its_way_plans_in_short_slices_between_its_scans(monkeypatch):
    trip = trip_on(HALL, (1, 1.5, 0), (13, 1.5), **FAST)
    planner, perception, calls = trip.navigator.planner, trip.navigator._perception, []
    plan = planner.plan

    def counted(*ends, **options):
        calls.append((perception.scan_count - scans, options["max_backups"]))
        return plan(*ends, **options)

    monkeypatch.setattr(planner, "plan", counted)
    while trip.time < 3:
        scans = perception.scan_count
        trip.step()
    assert len(calls) == 15
    assert all(not scanned and backups < calls[0][1] / 20 for scanned, backups in calls[1:])


def test_it_drives_on_while_the_solver_is_held_up_for_a_second():
    trip, worker, run = held_trip()
    run(3)
    worker.held = True
    assert run(1).min() > 0.99
    worker.held = False
    run(12)
    assert trip.arrived
    assert_within_limits(trip)


def test_it_avoids_a_new_box_and_stops_gently_when_the_solver_never_answers():
    trip, worker, run = held_trip()
    run(3)
    worker.held = True
    trip.robot.set_boxes([(trip.robot.pose[0] + 2.5, 1.5, 0.4, 0.4)])
    assert run(12)[-1] == 0 and trip.robot.contacts == 0
    assert_within_limits(trip)


def test_a_map_that_the_solver_is_late_for_brakes_the_robot_within_its_limits():
    trip, worker, run = held_trip()
    run(3)
    worker.held = True
    trip.navigator.set_grid(trip.time, "map", floor(14, 3, (10, 0, 10.2, 1)))
    speeds = run(1.5)
    assert speeds[3] < 1 and speeds[-1] == 0 and trip.command.state == "planning"
    assert_within_limits(trip)


@pytest.mark.parametrize(
    "change",
    [
        {"slip": 0.1},
        {"display_rate": 5.0},
        {"lookahead": 2.0},
        {"motion": "heading"},
        {"robot_radius": 2.0},
        {"obstacle_lifetime": 5.0},
    ],
    ids=str,
)
def test_a_changed_parameter_never_slams_the_brakes(change):
    trip, _, run = held_trip()
    run(3)
    trip.navigator.configure(**change)
    speeds = run(3)
    assert_within_limits(trip)
    assert speeds[-1] == 0 if "robot_radius" in change else speeds.min() > 0.8


def test_a_lower_top_speed_is_reached_by_braking():
    trip, _, run = held_trip()
    run(3)
    trip.navigator.configure(max_speed=0.3)
    speeds = run(2)
    assert np.diff(speeds).min() >= -0.05 - 1e-9 and speeds[-1] == pytest.approx(0.3)


def test_a_path_request_has_its_own_solution_and_leaves_the_trip_alone():
    trip, _, run = held_trip()
    run(3)
    answer = trip.navigator.find_path((13, 0.5), (1, 2.5), 5.0)
    assert run(0.25).min() > 0.99
    assert answer.result(0).plan.path[-1, :2] == pytest.approx((1, 2.5))
    assert trip.navigator.planner.plan(trip.robot.pose, trip.goal).backups.heuristic == 0


def test_a_bad_parameter_or_mask_changes_nothing(tmp_path):
    trip = trip_on(HALL, (1, 1.5, 0), (5, 1.5))
    trip.run(2)
    for change in [{"slip": 2.0}, {"slpi": 0.1}, {"keepout_mask": str(tmp_path / "none.yaml")}]:
        with pytest.raises(InputError):
            trip.navigator.configure(max_speed=0.1, **change)
    assert trip.navigator.settings.max_speed == 0.5
    assert_parked(trip, 8)
    assert_within_limits(trip)


def test_via_poses_are_passed_without_stopping():
    trip = trip_on(HALL, (1, 1.5, 0), (13, 1.5), **FAST)
    via = [(4, 0.8), (8, 2.2)]
    goal = trip.navigator.set_goal(trip.goal, via)
    commands = commands_until(trip, lambda: trip.done)
    assert goal.outcome.state == "arrived" and not goal.via
    trail = np.array(trip.trail)[1:, :2]
    assert all(np.hypot(*(trail - pose).T).min() < 0.7 for pose in via)
    assert np.array(trip.commands)[(trail[:, 0] > 2.5) & (trail[:, 0] < 11), 0].min() > 0.7
    assert commands[2].metres_left == pytest.approx(12.5, abs=0.7)


def test_without_drive_the_action_is_the_policys_at_the_robots_cell():
    navigator = Navigator(HALL, drive=False)
    navigator.set_goal((7.0, 1.5))
    poses = (1, 1.5, 0), (13, 1.5, 0), (7, 0.5, 0), (7, 1.5, 0)
    commands = [navigator.step(0.05 * index, pose) for index, pose in enumerate(poses)]
    assert [command.action for command in commands] == ["east", "west", "north", "stop"]
    assert commands[-1].state == "arrived" and {c.velocity for c in commands} == {REST}


def test_a_real_planning_thread_answers():
    answered = threading.Semaphore(0)
    worker = PlanningThread(answered.release)
    navigator = Navigator(HALL, worker, drive=False)
    navigator.call(lambda planner: None).result(600)
    navigator.set_goal((7.0, 1.5))
    while (command := navigator.step(0.0, (1, 1.5, 0))).state == "planning":
        assert answered.acquire(timeout=60)
    worker.close()
    assert command.action == "east"


@pytest.mark.parametrize("pose", [(math.nan, 1, 0), (1, 1), (1e30, 0, 0)])
def test_a_malformed_pose_is_refused(pose):
    with pytest.raises(InputError, match="finite"):
        Navigator(HALL).step(0.0, pose)


def test_without_a_goal_it_says_so_and_names_the_missing_sensor():
    reason = Navigator(floor(6, 4)).step(0.0, (1, 2, 0)).reason
    assert "no goal" in reason and "no scan" in reason


def test_scans_wait_until_the_kernels_are_compiled():
    worker = HeldWorker()
    navigator, pose = Navigator(HALL, worker), (1, 1.5, 0)
    for time in (0.0, 0.1, 0.2, 0.3):
        navigator.observe(time, pose, [-0.1, 0.0, 0.1], [2.0, 2.0, 2.0], 0.1, 8.0)
        version = navigator.world_version
        assert "compiling" in navigator.step(time, pose).reason
        assert navigator.world_version == version
    worker.run()
    assert navigator.step(0.35, pose).reason == "there is no goal"
    assert navigator.world_version > version


def test_a_replaced_map_is_freed_without_the_garbage_collector():
    navigator = Navigator(HALL, drive=False)
    gc.disable()
    try:
        navigator.set_goal((7.0, 1.5))
        navigator.step(0.0, (1, 1.5, 0))
        assert navigator.planner.risk().seconds > 0
        old = weakref.ref(navigator.planner.terrain)
        navigator.set_grid(0.1, "map", floor(9, 4))
        navigator.step(0.1, (1, 1.5, 0))
        assert old() is None
    finally:
        gc.enable()
