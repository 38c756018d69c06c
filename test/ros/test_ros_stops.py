"""Every reason to stop gives `stop`, zero velocity and the reason."""

import itertools
import math
import signal
import time

import faulty_node
import pytest
from builtin_interfaces.msg import Time
from faulty_node import BROKEN, FATAL, MUTE, SLOW, SLOW_DISPLAY
from geometry_msgs.msg import PoseStamped, Twist
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rclpy.time import Time as RosTime
from rig import GOAL, START, TOLERANT, depot_cells, save_map
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Image
from std_srvs.srv import Trigger

from rtdp_planner.mapping.messages import seconds
from rtdp_planner.ros.probe import PLANNER
from rtdp_planner.ros.topics import EVERY, LATCHED


def test_a_stale_pose_stops_the_robot_and_a_fresh_one_resumes(depot):
    velocities = depot.drive_off(pose_timeout=0.5)
    depot.pose = None
    assert depot.expect("waiting", "pose is stale")["error"] == "TF_ERROR"
    depot.expect_rest(velocities)
    depot.pose = START
    depot.expect("following")


def test_a_localiser_that_repeats_an_old_pose_is_stale_too(depot):
    velocities = depot.drive_off(pose_timeout=0.5)
    depot.pose, frozen = None, depot.stamped(START)
    depot.stream("pose", lambda: frozen)
    depot.expect("waiting", "pose is stale")
    depot.expect_rest(velocities)


@pytest.mark.parametrize("rate", [20.0, 0.5])
def test_poses_without_stamps_are_as_old_as_their_arrival(depot, rate):
    depot.set(rate=rate, pose_timeout=1.0)
    depot.pose, unstamped = None, depot.stamped(START)
    unstamped.header.stamp = Time()
    depot.expect("waiting", "pose is stale")
    source = depot.stream("pose", lambda: unstamped)
    depot.expect("waiting", "no goal")
    velocities = depot.drive_off(rate=20.0)
    source.cancel()
    depot.expect("waiting", "pose is stale")
    depot.expect_rest(velocities)


@pytest.mark.parametrize("name", ["scan", "costmap", "map"])
def test_a_silent_source_stops_the_robot(depot, name):
    grid = depot.grid(depot_cells() if name == "map" else 0 * depot_cells())
    source = depot.stream(name, depot.scan if name == "scan" else lambda: grid)
    velocities = depot.drive_off(**{f"{name}_timeout": 0.5}, require_scan=name == "scan")
    source.cancel()
    assert name in depot.expect("waiting", "silent" if name == "scan" else "is stale")["reason"]
    depot.expect_rest(velocities)


def test_a_lost_map_stops_the_robot(site, tmp_path):
    site.pose = START
    velocities = site.drive_off(map=save_map(tmp_path, depot_cells()))
    site.set(map="")
    site.expect("waiting", "no map")
    site.expect_rest(velocities)


def test_each_refused_goal_stops_the_robot_and_names_its_fault(depot):
    unrotated = depot.stamped(GOAL)
    unrotated.pose.orientation.w = 0.0
    for goal, error, words in [
        ((-0.01, 1.0), "GOAL_OUTSIDE_MAP", "-0.01"),
        ((10.0, 1.0), "GOAL_OUTSIDE_MAP", "10"),
        ((math.nan, 1.0), "GOAL_OUTSIDE_MAP", "nan"),
        ((5.0, 2.5), "GOAL_OCCUPIED", "2.5"),
        (depot.stamped(GOAL, "elsewhere"), "TF_ERROR", "elsewhere"),
        (unrotated, "UNKNOWN", "quaternion"),
    ]:
        velocities = depot.drive_off()
        depot.send_goal(goal)
        assert depot.expect("failed", words)["error"] == error
        depot.expect_rest(velocities)


def test_a_robot_off_the_map_is_refused(depot):
    velocities = depot.drive_off()
    depot.pose = (-3.0, 1.0, 0.0)
    assert depot.expect("failed", "-3")["error"] == "START_OUTSIDE_MAP"
    depot.expect_rest(velocities)


def test_the_cancel_service_stops_the_robot(depot):
    velocities = depot.drive_off()
    assert depot.call("rtdp_planner/cancel", Trigger, Trigger.Request()).success
    depot.expect("waiting", "cancelled")
    depot.expect_rest(velocities)


def test_cmd_vel_can_be_left_to_others_between_goals(depot):
    velocities = depot.drive_off(idle_cmd_vel=False)
    depot.call("rtdp_planner/cancel", Trigger, Trigger.Request())
    depot.expect_rest(velocities)
    depot.actions.clear()
    depot.until(lambda: len(depot.actions) > 20)
    count = len(velocities)
    depot.until(lambda: len(depot.actions) > 25)
    assert len(velocities) == count


def test_an_idle_node_sends_zeros_only_while_it_has_cmd_vel_to_itself(depot):
    velocities = depot.listen("cmd_vel", Twist, EVERY)
    depot.set(drive=True)
    depot.until(lambda: len(velocities) > 3, what="zeros")
    joystick = depot.node.create_publisher(Twist, "cmd_vel", 1)

    def silent():
        velocities.clear()
        depot.cycles(15)
        return not velocities

    depot.until(silent, what="silence")
    moving = depot.drive_off()
    depot.call("rtdp_planner/cancel", Trigger, Trigger.Request())
    depot.expect_rest(moving)
    depot.until(silent, what="silence")
    depot.node.destroy_publisher(joystick)
    depot.until(lambda: velocities, what="zeros")


def test_a_solver_error_stops_the_robot_and_the_next_goal_works(depot):
    velocities = depot.drive_off()
    depot.set(seed=BROKEN)
    depot.expect("failed", "planted")
    depot.expect_rest(velocities)
    depot.drive_off(seed=0)


def test_a_late_solver_stops_a_robot_that_takes_actions(depot):
    depot.send_goal()
    depot.expect("following")
    depot.set(seed=SLOW)
    depot.expect("planning")
    depot.expect_stop()


def test_a_late_solver_and_a_changed_parameter_never_slam_the_brakes(depot):
    velocities = depot.drive_off(max_acceleration=2.0)
    depot.until(lambda: velocities[-1].linear.x > 0.3, what="speed")
    seen = len(velocities) - 1
    depot.set(seed=SLOW, clearance_weight=1.0)
    depot.cycles(15)
    speeds = [velocity.linear.x for velocity in velocities][seen:]
    # Two cycles at the default deceleration.
    assert max(old - new for old, new in itertools.pairwise(speeds)) <= 0.1 + 1e-9


def test_a_large_message_that_is_slow_to_send_holds_up_no_command(depot):
    depot.drive_off(seed=SLOW_DISPLAY)
    stamps = depot.listen("rtdp_planner/next_pose", PoseStamped, EVERY, lambda m: m.header.stamp)
    depot.until(lambda: stamps)
    depot.until(depot.listen("rtdp_planner/values", Image, LATCHED).copy)
    depot.cycles(10)
    assert max(seconds(b) - seconds(a) for a, b in itertools.pairwise(stamps)) < 2.0


def test_the_log_says_why_the_robot_stands_still(fresh, tmp_path, capfd):
    world = save_map(tmp_path, depot_cells())
    fresh.start(PLANNER, map=world, drive=True, **TOLERANT | {"require_scan": True})
    fresh.pose, log = START, []
    fresh.send_goal()
    fresh.expect("waiting", "no scan")
    wanted = "the robot stands still, waiting: there is no scan"
    fresh.until(
        lambda: log.append(capfd.readouterr().err) or wanted in "".join(log), what="the log"
    )


def test_time_that_jumps_back_stops_the_robot(depot):
    tenths = 1000

    def tick():
        nonlocal tenths
        tenths += 1
        return Clock(clock=Time(sec=tenths // 10, nanosec=tenths % 10 * 100_000_000))

    depot.set(use_sim_time=True)
    depot.expect("waiting", "/clock")
    clock = depot.stream("clock", tick)
    velocities = depot.drive_off()
    clock.cancel()
    depot.stream("clock", lambda: Clock(clock=Time(sec=5)))  # reset, and paused
    depot.expect("failed", "time jumped back")
    depot.expect_rest(velocities)


def test_a_clock_that_stands_still_stops_the_robot(depot):
    seconds = itertools.count(100)
    depot.set(use_sim_time=True)
    clock = depot.stream("clock", lambda: Clock(clock=Time(sec=next(seconds))))
    velocities = depot.drive_off()
    clock.cancel()
    depot.expect("waiting", "time stands still")
    depot.expect_rest(velocities)


def test_a_simulator_that_starts_late_or_pauses_is_waited_for(fresh, tmp_path):
    ticks = itertools.count(1)

    def tick():
        return Clock(clock=RosTime(nanoseconds=next(ticks) * 50_000_000).to_msg())

    fresh.start(PLANNER, map=save_map(tmp_path, depot_cells()), use_sim_time=True, **TOLERANT)
    fresh.pose = START
    fresh.send_goal()
    fresh.expect("waiting", "time stands still")
    clock = fresh.stream("clock", tick)
    fresh.expect("following")
    clock.cancel()
    fresh.expect("waiting", "time stands still")
    clock.reset()
    fresh.expect("following")


def test_deactivation_stops_the_robot_and_drops_the_goal(depot):
    velocities = depot.drive_off()
    depot.change("deactivate")
    depot.expect("waiting", "deactivated")
    depot.expect_rest(velocities)
    depot.change("activate")
    depot.expect("waiting", "no goal")
    assert velocities[-1] == Twist()


@pytest.mark.parametrize("how", ["lifecycle", "SIGTERM", "SIGHUP", "SIGQUIT"])
def test_shutdown_stops_the_robot(fresh, tmp_path, how):
    process = fresh.start(PLANNER, map=save_map(tmp_path, depot_cells()), **TOLERANT)
    fresh.pose = START
    velocities = fresh.drive_off()
    if how == "lifecycle":
        fresh.change("shutdown")
    else:
        process.send_signal(getattr(signal, how))
    fresh.expect("waiting", "shutting down")
    fresh.expect_rest(velocities)
    if how == "lifecycle":
        process.send_signal(signal.SIGINT)
    assert process.wait(60) == 0


@pytest.mark.parametrize("seed", [FATAL, MUTE], ids=["a thread dies", "publishing raises"])
def test_a_fatal_error_stops_the_robot_and_ends_the_process(fresh, tmp_path, seed):
    code = f"import runpy; runpy.run_path({faulty_node.__file__!r}, run_name='__main__')"
    process = fresh.start(["-c", code], map=save_map(tmp_path, depot_cells()), **TOLERANT)
    fresh.pose = START
    velocities = fresh.drive_off()
    fresh.processes.remove(process)
    # The reply may never come.
    client = fresh.node.create_client(SetParameters, "rtdp_planner/set_parameters")
    fresh.until(client.service_is_ready)
    change = Parameter("seed", value=seed).to_parameter_msg()
    client.call_async(SetParameters.Request(parameters=[change]))
    assert process.wait(60) == 1
    fresh.expect("waiting", "shutting down")
    fresh.expect_rest(velocities)


def test_a_process_that_is_held_up_drives_slower(depot):
    depot.drive_off(max_speed=1.0)
    depot.processes[0].send_signal(signal.SIGSTOP)
    try:
        time.sleep(0.45)
    finally:
        depot.processes[0].send_signal(signal.SIGCONT)
    status = depot.until(lambda: float(depot.status.get("loop_delay", 0)) > 0.25 and depot.status)
    overdue = float(status["loop_delay"]) - 0.1
    assert float(status["speed_share"]) == pytest.approx(0.1 / overdue)
