"""What the node publishes for a goal, and whom it can hear."""

import math

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import PoseStamped, Twist, TwistStamped
from nav_msgs.msg import OccupancyGrid, Odometry, Path
from rig import GOAL, SEALED_ROOM, START, depot_cells, places
from sensor_msgs.msg import Image
from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

from rtdp_planner import OccupancyMap, Planner, Settings
from rtdp_planner.mapping.directions import NAMES, STEPS
from rtdp_planner.mapping.messages import read_grid, read_pose
from rtdp_planner.ros.probe import PLANNER
from rtdp_planner.ros.topics import LATCHED, NEWEST, NEWEST_LOSSY


def first(site, name, kind, qos=LATCHED):
    return site.until(site.listen(f"rtdp_planner/{name}", kind, qos).copy, what=name)[-1]


@pytest.mark.parametrize(("vi_max_states", "solver"), [(10_000, "vi"), (0, "brtdp")])
def test_a_goal_gives_an_action_and_bounds_round_the_exact_cost(depot, vi_max_states, solver):
    depot.set(vi_max_states=vi_max_states)
    depot.send_goal()
    depot.until(lambda: depot.status.get("solve") == "solved")
    status = depot.expect("following")
    exact = Planner(OccupancyMap(depot_cells(), 0.1), Settings(tolerance=1e-5)).plan(START, GOAL)
    assert status["solver"] == solver
    assert float(status["lower"]) <= exact.upper and exact.lower <= float(status["upper"])
    assert float(status["upper"]) <= 1.01 * float(status["lower"])
    poses = depot.listen("rtdp_planner/next_pose", PoseStamped)
    ahead = depot.until(lambda: [p.pose.position for p in poses if p.pose.position.x != START[0]])[
        0
    ]
    rows, columns = STEPS[NAMES.index(status["action"])]
    assert (ahead.x, ahead.y) == pytest.approx((1.05 + columns / 10, 1.05 + rows / 10))
    depot.until(lambda: status["action"] in depot.actions)
    heard = depot.listen("/diagnostics", DiagnosticArray, read=lambda m: m.status[0])
    name = f"{depot.namespace}/rtdp_planner"
    ours = depot.until(lambda: [s for s in heard if s.name == name and s.message == "following"])
    assert ours[0].level in (DiagnosticStatus.OK, DiagnosticStatus.WARN)


def test_the_route_faces_its_way_and_ends_at_the_pose_asked_for(depot):
    depot.send_goal((8.23, 1.56, 2.0))
    depot.expect_aisle("south")
    poses = np.array(
        [read_pose(p.pose.position, p.pose.orientation) for p in depot.routes[-1].poses]
    )
    assert poses[-1] == pytest.approx((8.23, 1.56, 2.0))
    dx, dy, _ = np.diff(poses, axis=0).T
    assert poses[:-1, 2] == pytest.approx(np.arctan2(dy, dx), abs=0.1)


def test_the_status_asks_for_a_goal_only_where_the_node_takes_one(depot):
    depot.expect("waiting", "goal_pose")
    depot.set(navigate=False)
    assert "goal_pose" not in depot.expect("waiting", "navigate is false")["reason"]


def test_speed_zones_and_lanes_are_shown_without_a_goal(depot):
    zones, lanes = np.zeros((2, 60, 100), np.int8)
    zones[:20, 30:50], zones[:20, 50:70], lanes[40:42, 10:60] = 25, 75, 50
    assert first(depot, "speed_zones", OccupancyGrid).data.tolist() == [0]
    depot.set(speed_topic="zones", lane_topic="lanes")
    depot.send_grid("zones", zones)
    depot.send_grid("lanes", lanes)
    grids = depot.listen("rtdp_planner/speed_zones", OccupancyGrid, LATCHED, read_grid)
    shades = depot.until(lambda: [grid.data for grid in grids if grid.data.any()])[-1]
    assert np.array_equal(shades > 0, zones > 0)
    assert (shades[5, 40], shades[5, 60]) == (25, 74)
    heard = depot.listen("rtdp_planner/lanes", MarkerArray, LATCHED, lambda m: m.markers[0].points)
    points = depot.until(lambda: heard and heard[-1])
    corners = np.reshape([complex(point.x, point.y) for point in points], (-1, 3))
    centres = corners.mean(axis=1)
    assert len(centres) == 10 and centres.imag == pytest.approx(4.1)
    assert np.cos(np.angle(corners[:, 0] - centres)) == pytest.approx(-1), "they point west"


def test_tracks_trials_and_the_trajectory_are_shown(depot):
    names = "tracks", "trials"
    tracks, trials = (depot.listen(f"rtdp_planner/{name}", MarkerArray, LATCHED) for name in names)
    paths = depot.listen("rtdp_planner/trajectory", Path, LATCHED, places)
    fields = "x", "y", "vx", "vy", "radius"
    depot.stream("people", lambda: depot.cloud([(2.0, 4.0, 0.2, 0.0, 0.4)], fields, "map"))
    depot.drive_off(tracks_topic="people")
    _, body, line = depot.until(lambda: [m.markers for m in tracks if len(m.markers) == 3])[-1]
    assert (body.pose.position.y, body.scale.x) == pytest.approx((4.0, 0.8))
    assert line.points[1].x - line.points[0].x == pytest.approx(0.6)
    depot.until(lambda: any(message.markers[0].points for message in trials), what="trials")
    depot.until(lambda: any(len(path) and path[-1, 0] > START[0] + 0.3 for path in paths))
    depot.until(lambda: depot.status.get("movers") == "1")
    assert 0 <= float(depot.status["contact_probability"]) < 0.1
    depot.call("rtdp_planner/cancel", Trigger, Trigger.Request())
    depot.until(lambda: not len(paths[-1]) and not trials[-1].markers[0].points)


def test_late_subscribers_get_every_view_over_a_rotated_map(site):
    origin = (2.0, -1.0, 1.0)
    grid = OccupancyMap(depot_cells(), 0.1, origin)
    site.set(vi_max_states=0, origin_yaw="apply")
    site.send_grid("map", grid.data, origin=origin)
    site.pose = grid.centre(10, 10)
    site.send_goal(grid.centre(10, 90))
    site.until(lambda: site.status.get("solve") == "solved")

    image = first(site, "values", Image)
    values = np.frombuffer(image.data, "<f4").reshape(image.height, image.width)
    assert (image.encoding, values[10, 90]) == ("32FC1", 0) and math.isnan(values[25, 50])
    assert values[10, 10] == pytest.approx(float(site.status["cost"]), rel=0.02)
    shades = read_grid(first(site, "value_grid", OccupancyGrid))
    assert (shades.data[10, 90], shades.data.max()) == (1, 98)
    assert np.array_equal(shades.data == 0, np.isnan(values))
    visited = read_grid(first(site, "visited", OccupancyGrid))
    assert visited.data[10, 10] == 100 and visited.data[25, 50] == 0
    for published in (shades, visited, read_grid(first(site, "map", OccupancyGrid))):
        assert published.origin == pytest.approx(origin)
    arrows, *scale = first(site, "policy", MarkerArray).markers
    assert 100 < len(arrows.points) / 3 <= 1500
    assert scale[-1].text == f"{np.nanmax(values):.1f}m"
    # A second subscriber, and a volatile one, as RViz is by default.
    assert first(site, "value_grid", OccupancyGrid, NEWEST).info.width == 100


def test_large_messages_are_not_sent_again_while_nothing_changes(depot):
    depot.set(display_rate=30.0)
    depot.send_goal()
    depot.until(lambda: depot.status.get("solve") == "solved")
    grids = depot.listen("rtdp_planner/value_grid", OccupancyGrid, LATCHED)
    depot.until(lambda: grids)
    depot.actions.clear()
    depot.until(lambda: len(depot.actions) >= 15)
    assert len(grids) == 1


@pytest.mark.parametrize("qos", [LATCHED, NEWEST, NEWEST_LOSSY])
def test_publishers_of_any_kind_are_heard_once(site, qos):
    site.pose, goals = START, int(site.status["goals"])
    maps = site.publisher("map", OccupancyGrid, qos)
    site.node.create_timer(0.1, lambda: maps.publish(site.grid(depot_cells())))
    site.expect("waiting", "no goal")
    goal, sender = site.stamped(GOAL), site.publisher("goal_pose", PoseStamped, qos)
    if qos is NEWEST_LOSSY:  # nothing resends what it sent before discovery
        site.node.create_timer(0.1, lambda: sender.publish(goal))
    else:
        site.until(lambda: sender.get_subscription_count() == 2)
        sender.publish(goal)
    site.expect("following")
    site.actions.clear()
    site.until(lambda: len(site.actions) >= 3)
    assert qos is NEWEST_LOSSY or int(site.status["goals"]) == goals + 1


def test_a_map_that_was_published_before_the_node_listened_is_used(site):
    site.change("deactivate", "cleanup")
    site.publisher("map", OccupancyGrid, LATCHED).publish(site.grid(depot_cells()))
    site.change("configure", "activate")
    site.send_goal()
    site.expect("waiting", "no robot pose")
    site.pose = START
    site.expect("following")


def test_odometry_in_the_map_frame_is_a_pose_and_in_an_unknown_frame_is_not(site):
    frame = "nowhere"

    def odometry():
        pose = site.stamped(START, frame)
        message = Odometry(header=pose.header)
        message.pose.pose = pose.pose
        return message

    site.set(pose_source="odom")
    site.send_grid("map", depot_cells())
    site.stream("odom", odometry)
    site.send_goal()
    assert site.expect("waiting", "'nowhere'")["error"] == "TF_ERROR"
    assert set(site.actions) <= {"stop"}
    frame = "map"
    site.expect("following")


def test_without_transforms_the_node_says_what_it_lacks(site):
    site.set(pose_source="tf")
    site.send_grid("map", depot_cells())
    assert "base_link" in site.expect("waiting", "TF")["reason"]


def test_a_sealed_room_has_no_valid_path_and_clears_the_route(depot):
    depot.send_goal()
    depot.expect_aisle("south")
    depot.send_goal(SEALED_ROOM)
    assert depot.expect("failed")["error"] == "NO_VALID_PATH"
    depot.until(lambda: not len(places(depot.routes[-1])))
    depot.expect_stop()


def test_the_wrong_type_of_cmd_vel_shows_in_the_status_until_it_is_changed(depot):
    stamped = depot.listen("cmd_vel", TwistStamped)
    depot.set(drive=True)
    depot.until(lambda: "enable_stamped_cmd_vel to true" in depot.status["warning"])
    depot.set(enable_stamped_cmd_vel=True)
    depot.until(lambda: stamped and not depot.status["warning"])
    assert (stamped[-1].header.frame_id, stamped[-1].twist) == ("base_link", Twist())


@pytest.mark.parametrize("solver", ["vi", "brtdp"])
def test_a_slowed_solve_shows_each_step_and_then_drives(depot, solver):
    depot.set(solver=solver, heuristic="distance", step_delay=60.0)
    grids = depot.listen("rtdp_planner/values", Image, LATCHED, lambda m: m.data.tobytes())
    depot.send_goal()
    # The first step stays until it is seen, since a few quick ones may end before DDS has matched.
    depot.until(lambda: grids)
    depot.set(step_delay=0.05)
    depot.until(lambda: len(set(grids)) >= 2)
    steps = depot.until(lambda: [s for s in depot.statuses if s.get("step") == "2"])
    assert steps[0]["state"] == "planning" and float(steps[0]["bound"]) >= 0
    depot.set(step_delay=0.0)
    depot.expect("following")


def test_large_messages_share_no_dds_participant_with_commands(fresh):
    fresh.start(PLANNER, "-r", "~/value_grid:=costs")

    def participant(topic):
        name = f"{fresh.namespace}/{topic}"
        (writer,) = fresh.until(lambda: fresh.node.get_publishers_info_by_topic(name), what=name)
        return bytes(writer.endpoint_gid[:12])

    assert participant("rtdp_planner/action") == participant("rtdp_planner/status")
    assert participant("rtdp_planner/action") != participant("costs")
    assert participant("rtdp_planner/plan") == participant("costs")
    # SROS 2 would leave a hidden node, whose name begins with _, out of its policies.
    display = "rtdp_planner_display", fresh.namespace
    fresh.until(lambda: display in fresh.node.get_node_names_and_namespaces())
