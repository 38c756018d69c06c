"""Stations, jobs, pausing and a new footprint, over DDS."""

import json

import numpy as np
import pytest
from geometry_msgs.msg import Point32, Polygon, PoseArray
from rcl_interfaces.srv import GetParameters
from rig import TOLERANT, depot_cells, save_site
from std_msgs.msg import String
from std_srvs.srv import Trigger
from visualization_msgs.msg import Marker, MarkerArray

from rtdp_planner.ros.topics import LATCHED

STATIONS = {"dock": (9.05, 1.05), "bay 2, left": (1.05, 3.05, 1.5), "charger": (2.05, 5.05)}
SOUTH_AISLE = [(4.5, 0.0), (5.5, 0.0), (5.5, 2.0), (4.5, 2.0)]


@pytest.fixture
def stations(depot, tmp_path):
    assert not depot.set(site_file=save_site(tmp_path, STATIONS))
    return depot


def send_names(site, topic, text):
    site.send_job(topic, String(data=text))


def send_poses(site, topic, *poses):
    site.send_job(topic, PoseArray(poses=[site.stamped(pose).pose for pose in poses]))


def expect(site, **values):
    site.until(lambda: values.items() <= site.status.items(), what=str(values))


def trigger(site, name):
    return site.call(f"rtdp_planner/{name}", Trigger, Trigger.Request()).message


def test_a_station_is_a_goal_and_an_unknown_one_stops_the_robot(stations):
    send_names(stations, "goal_station", "dock")
    expect(stations, state="following", station="dock", goal="9.050 1.050")
    stations.until(lambda: 7.5 < float(stations.status.get("metres_left", 0)) < 8.5)
    assert not stations.set(drive=True)
    status = stations.until(lambda: "seconds_left_95" in stations.status and stations.status)
    assert 15 <= float(status["seconds_left"]) <= float(status["seconds_left_95"]) < 30
    send_names(stations, "goal_station", "dok")
    assert "'dock'" in stations.expect("failed", "no station 'dok'")["reason"]
    stations.expect_stop()


def test_the_nearest_of_several_goals_is_chosen(stations):
    send_names(stations, "nearest_stations", "dock, charger")
    expect(stations, state="following", station="charger")
    send_names(stations, "nearest_stations", "dock,charger\nbay 2, left\n")
    expect(stations, state="following", station="bay 2, left", goal="1.050 3.050 1.500")
    send_poses(stations, "nearest_poses", (9.05, 1.05), (3.05, 1.05), (1.05, 5.05))
    expect(stations, state="following", goal="3.050 1.050 0.000")


@pytest.mark.parametrize("by_name", [True, False])
def test_a_tour_dwells_at_each_stop_in_order(stations, by_name):
    assert not stations.set(dwell_time=0.3)
    if by_name:
        send_names(stations, "visit_stations", "charger, dock")
    else:
        send_poses(stations, "visit_poses", STATIONS["charger"], STATIONS["dock"])
    expect(stations, state="following", stops_visited="0", stops_left="2")
    stations.pose = (*STATIONS["charger"], 0.0)
    expect(stations, state="following", stops_visited="1", stops_left="1")
    assert any("for 0.3 s" in status["reason"] for status in stations.statuses)
    stations.pose = (*STATIONS["dock"], 0.0)
    stations.expect("arrived")


def test_a_job_with_a_bad_entry_or_too_many_is_refused_whole(stations):
    for text, words in [("dock, nowhere", "'nowhere'"), ("", "''"), ("dock," * 10**5, "1 to 1000")]:
        send_names(stations, "visit_stations", text)
        stations.expect("failed", words)
    for poses, words in [([], "1 to 1000"), ([(np.nan, 1)], "finite"), ([(1, 1)] * 1001, "1001")]:
        send_poses(stations, "nearest_poses", *poses)
        stations.expect("failed", words)


def test_a_pause_brakes_gently_and_keeps_the_goal(depot):
    velocities = depot.drive_off(max_acceleration=0.2)
    depot.until(lambda: velocities[-1].linear.x > 0.15)
    trigger(depot, "pause")
    expect(depot, state="waiting", paused="true")
    depot.expect_rest(velocities)
    speeds = np.array([velocity.linear.x for velocity in velocities])
    assert np.count_nonzero(speeds[speeds.argmax() :]) > 1
    assert trigger(depot, "resume") == "the robot has resumed"
    expect(depot, state="following", paused="false", goals=depot.status["goals"])
    depot.until(lambda: velocities[-1].linear.x > 0)
    assert trigger(depot, "resume") == "the robot was not paused"


def test_a_new_footprint_keeps_the_goal_and_a_bad_one_is_refused(depot):
    def shape(*corners):
        return Polygon(points=[Point32(x=x, y=y) for x, y in corners])

    depot.send_grid("map", depot_cells(np.s_[:6, 48:52], np.s_[14:20, 48:52]))  # a gap of 0.8 m
    depot.send_goal()
    depot.expect_aisle("south")
    goals, pallet = depot.status["goals"], [[0.4, 0.3], [0.4, -0.3], [-0.4, -0.3], [-0.4, 0.3]]
    depot.send("footprint", shape(*pallet))
    depot.expect_aisle("north")
    for bad, words in [([], "0 corners"), ([(1.0, 1.0), (2.0, 1.0), (2.0, 2.0)], "centre")]:
        depot.send("footprint", shape(*bad))
        depot.expect_refusal(words)
    request = GetParameters.Request(names=["footprint"])
    value = depot.call("rtdp_planner/get_parameters", GetParameters, request).values[0]
    assert json.loads(value.string_value) == pallet
    assert depot.expect("following")["goals"] == goals


def test_the_site_is_drawn_and_obeyed_and_a_bad_file_leaves_it_in_force(depot, tmp_path):
    drawn = depot.listen("rtdp_planner/site", MarkerArray, LATCHED, lambda array: array.markers)
    assert not depot.set(site_file=save_site(tmp_path, STATIONS, {"spill": SOUTH_AISLE}))
    markers = depot.until(lambda: drawn and drawn[-1][1:])
    assert [m.text for m in markers if m.text] == [*STATIONS, "spill\nkeep out"]
    spots = [(m.type, m.pose.position.x) for m in markers if m.ns == "stations"]
    assert spots == [(Marker.CYLINDER, 9.05), (Marker.ARROW, 1.05), (Marker.CYLINDER, 2.05)]
    assert {(p.x, p.y) for m in markers for p in m.points} == set(SOUTH_AISLE)

    crossed = {"bow tie": [(0, 0), (1, 1), (1, 0), (0, 1)]}
    refusal = depot.set(site_file=save_site(tmp_path, {}, crossed, "bad"))
    assert "bad.geojson" in refusal and "'bow tie'" in refusal
    elsewhere = save_site(tmp_path, {"far": (900, 900), "further": (950, 900)}, name="elsewhere")
    assert "off the map" in depot.set(site_file=elsewhere)
    send_names(depot, "goal_station", "dock")
    depot.expect_aisle("north")


def test_a_bad_site_file_at_start_up_holds_the_robot_until_it_is_replaced(depot, tmp_path):
    depot.change("deactivate", "cleanup")
    assert not depot.set(site_file=str(tmp_path / "missing.geojson"))
    depot.change("configure", "activate")
    depot.expect("failed", "missing.geojson")
    assert not depot.set(site_file=save_site(tmp_path, STATIONS))
    depot.expect("waiting", "no goal")


def test_a_site_that_needs_a_missing_library_fails_with_the_remedy(fresh, tmp_path):
    code = "import sys; sys.modules['shapely'] = None\n"
    code += "from rtdp_planner.ros.planner_node import main; sys.exit(main())"
    zoned = save_site(tmp_path, STATIONS, {"spill": SOUTH_AISLE}, "zoned")
    fresh.start(["-c", code], site_file=zoned, **TOLERANT)
    fresh.expect("failed", "install python3-shapely")
    assert not fresh.set(site_file=save_site(tmp_path, STATIONS))
    assert "shapely" in fresh.set(site_file=zoned)
