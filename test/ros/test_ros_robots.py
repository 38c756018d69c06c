"""The planner and the simulated robot as processes of their own."""

import math

import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PoseStamped
from rig import GOAL, START, TOLERANT, aisle, depot_cells, save_map

from rtdp_planner.mapping.messages import read_pose
from rtdp_planner.ros.convert import read_status
from rtdp_planner.ros.probe import PLANNER, SIMULATOR
from rtdp_planner.ros.topics import LATCHED


def start_robot(site, world, **parameters):
    """Returns the process, and the poses that the robot takes."""
    process = site.start(SIMULATOR, map=world, start_x=START[0], start_y=START[1], **parameters)
    poses = site.listen(
        "pose", PoseStamped, read=lambda m: read_pose(m.pose.position, m.pose.orientation)
    )
    # The planner may hear the robot before this client does, and drive it off unseen.
    site.until(lambda: poses, what="the first pose")
    return process, poses


def arrive(site, poses, goal):
    site.send_goal(goal)
    site.expect("arrived")
    site.until(lambda: poses and math.dist(poses[-1][:2], goal[:2]) < 0.45)


def test_a_pallet_turns_the_robot_round_and_the_next_trip_uses_the_aisle_again(site, tmp_path):
    world = save_map(tmp_path, depot_cells())
    site.set(map=world, obstacle_range=2.0, obstacle_lifetime=1000.0, require_scan=True)
    _, poses = start_robot(site, world, rate=50.0, scan_rate=50.0, obstacles="5 1 0.4 2")
    counts = site.listen("rtdp_simulator/status", DiagnosticStatus, LATCHED, read_status)
    arrive(site, poses, GOAL)
    assert any(x > 2.7 and y < 2 for x, y, _ in poses if x < 5), "it set off for the south aisle"
    assert aisle(pose[:2] for pose in poses) == "north"

    # The pallet goes, and from here the laser can see that.
    site.set("rtdp_simulator", obstacles="")
    arrive(site, poses, (6.05, 1.05))
    site.set(obstacle_range=5.0)
    poses.clear()
    arrive(site, poses, START)
    assert aisle(pose[:2] for pose in poses) == "south"
    assert counts[-1]["contacts"] == "0"


@pytest.mark.parametrize(
    ("kinematics", "stamped"), [("differential", False), ("omnidirectional", True)]
)
def test_the_robot_drives_to_the_goal_and_faces_it(site, tmp_path, kinematics, stamped):
    world, goal = save_map(tmp_path, depot_cells()), (2.25, 1.45, -1.0)
    both = {"drive": True, "enable_stamped_cmd_vel": stamped}
    site.set(map=world, kinematics=kinematics, max_acceleration=2.0, **both)
    _, poses = start_robot(site, world, **both)
    counts = site.listen("rtdp_simulator/status", DiagnosticStatus, LATCHED, read_status)
    arrive(site, poses, goal)
    site.until(lambda: abs(poses[-1][2] - goal[2]) < 0.3)
    assert counts[-1]["contacts"] == "0"


def test_two_robots_side_by_side_survive_each_nodes_restart(site, fresh, tmp_path):
    world = save_map(tmp_path, depot_cells())
    site.set(map=world)
    planner = fresh.start(PLANNER, map=world, **TOLERANT)
    _, ours = start_robot(site, world, rate=50.0, scan_rate=0.0)
    robot, theirs = start_robot(fresh, world, rate=50.0, scan_rate=0.0)
    site.send_goal(GOAL)
    arrive(fresh, theirs, (1.05, 5.05))
    site.expect("arrived")
    site.until(lambda: math.dist(ours[-1][:2], GOAL[:2]) < 0.45)

    for process in (planner, robot):
        fresh.processes.remove(process)
    robot.terminate()
    assert robot.wait(60) == 0
    _, theirs = start_robot(fresh, world, rate=50.0, scan_rate=0.0)
    fresh.until(lambda: theirs)
    arrive(fresh, theirs, (2.05, 4.05))
    planner.terminate()
    assert planner.wait(60) == 0
    fresh.start(PLANNER, map=world, **TOLERANT)
    fresh.expect("waiting", "no goal")
    arrive(fresh, theirs, START)
