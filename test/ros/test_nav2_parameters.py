"""What the Nav2 launch file makes of a user's parameter files. None of it needs ROS."""

import copy
import json
import random
import runpy
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml

from rtdp_planner import OccupancyMap, Planner, Settings
from rtdp_planner.errors import SettingsError
from rtdp_planner.ros.nav2.stack import plan_stack
from rtdp_planner.settings.files import PARAMETERS, pick, read_params_file
from rtdp_planner.settings.nav2_file import ParameterFile, dump

ROOT = Path(__file__).parents[2]
RECTANGLE = "[[0.4, 0.3], [0.4, -0.3], [-0.4, -0.3], [-0.4, 0.3]]"
ROBOT = yaml.safe_load("""
bt_navigator: {default_server_timeout: 20, default_nav_to_pose_bt_xml: /home/me/tree.xml}
controller_server:
  use_sim_time: true
  controller_plugins: [Follow]
  goal_checker_plugins: [near]
  near: {xy_goal_tolerance: 0.2, yaw_goal_tolerance: 0.3}
  Follow: {vx_max: 0.8, wz_max: 1.1, ax_min: -0.9}
velocity_smoother:
  max_velocity: [0.6, 0.0, 2.0]
  max_accel: [1.5, 0.0, 2.2]
  max_decel: [-2.5, 0.0, -2.2]
collision_monitor:
  cmd_vel_out_topic: wheels
  Body: {footprint_topic: /local_costmap/published_footprint}
planner_server:
  planner_plugins: [Fast, Careful]
  Fast: {plugin: nav2_navfn_planner/NavfnPlanner, tolerance: 0.35, allow_unknown: false}
local_costmap/local_costmap:
  footprint: "[[0.4, 0.3], [0.4, -0.3], [-0.4, -0.3], [-0.4, 0.3]]"
  plugins: [bumpers]
  bumpers: {plugin: nav2_costmap_2d::VoxelLayer, observation_sources: low, low: {topic: low_scan}}
global_costmap/global_costmap:
  global_frame: site
  robot_base_frame: chassis
  robot_radius: 0.3
  track_unknown_space: true
  plugins: [walls, seen, sonar, margin]
  filters: [zones, slow]
  walls: {plugin: nav2_costmap_2d::StaticLayer, map_topic: /floor}
  seen:
    plugin: nav2_costmap_2d::ObstacleLayer
    observation_sources: front rear camera eraser
    front: {topic: <robot_namespace>/front, obstacle_max_range: 4}
    rear: {data_type: LaserScan}
    camera: {topic: points, data_type: PointCloud2, min_obstacle_height: 0.1}
    eraser: {topic: far, marking: false, obstacle_max_range: 9.0}
  sonar: {plugin: nav2_costmap_2d::RangeSensorLayer}
  margin: {plugin: nav2_costmap_2d::InflationLayer, inflation_radius: 0.7}
  zones: {plugin: nav2_costmap_2d::KeepoutFilter, enabled: KEEPOUT_ZONE_ENABLED,
    filter_info_topic: k}
  slow: {plugin: nav2_costmap_2d::SpeedFilter, filter_info_topic: s, speed_limit_topic: limit}
""")
COSTMAP = "global_costmap/global_costmap"


@pytest.fixture
def stack(tmp_path):
    def read(name, nodes, namespace, zones):
        tree = {}
        for node, values in nodes.items():
            inner = tree
            for part in [node] if node.startswith("/") else node.split("/"):
                inner = inner.setdefault(part, {})
            inner["ros__parameters"] = values
        (tmp_path / name).write_text("# $(in a comment)\n" + yaml.safe_dump(tree))
        rewrites = {"use_sim_time": False, "KEEPOUT_ZONE_ENABLED": zones}
        share = lambda text: text.replace("$(find-pkg-share me)", "/opt/me")  # noqa: E731
        return ParameterFile.read(tmp_path / name, namespace, rewrites, share)

    def make(own=None, nodes=ROBOT, namespace="", zones=True, **options):
        own = own and read("own.yaml", own, namespace, zones)
        return plan_stack(read("nav2.yaml", nodes, namespace, zones), own, **options)

    return make


def ours(stack):
    return stack.planner_sections["/**"]


def changed(node, **values):
    nodes = copy.deepcopy(ROBOT)
    nodes.setdefault(node, {}).update(values)
    return nodes


def remappings(stack, name):
    return dict(next(server for server in stack.servers if server.name == name).remappings)


def test_the_planner_takes_the_robot_from_nav2s_file(stack, tmp_path, caplog):
    made = stack(namespace="r1")
    expected = {
        "map_frame": "site",
        "base_frame": "chassis",
        "robot_radius": 0.3,
        "clearance_distance": 0.4,
        "scan_topics": "/r1/front rear",
        "cloud_topics": "points",
        "obstacle_range": 4.0,
        "min_obstacle_height": 0.1,
        "keepout_info_topic": "k",
        "speed_info_topic": "s",
        "planner_id": "Fast Careful",
        "goal_search_radius": 0.35,
        "allow_unknown": False,
        "pose_timeout": 2.0,
        "max_speed": 0.6,
        "max_turn_rate": 1.1,
        "max_acceleration": 1.5,
        "max_deceleration": 0.9,
        "max_turn_acceleration": 2.2,
        "replace_planner_server": True,
        "navigate": False,
    }
    (tmp_path / "node.yaml").write_text(dump(made.planner_sections))
    given = read_params_file(tmp_path / "node.yaml")
    assert {name: given.get(name) for name in expected} == expected and "footprint" not in given
    topics = remappings(made, "rtdp_planner")
    assert (topics["map"], topics["map_updates"]) == ("/floor", "/floor_updates")
    assert (topics["speed_limit"], topics["~/plan"]) == ("limit", "plan")
    assert "sonar" in caplog.text and "margin" not in caplog.text


def test_with_drive_the_local_costmap_and_the_goal_checker_count(stack):
    values = ours(stack(drive=True))
    assert values["footprint"] == RECTANGLE and values["scan_topics"].split()[-1] == "low_scan"
    assert "pose_timeout" not in values
    assert (values["goal_tolerance"], values["yaw_tolerance"]) == (0.2, 0.3)
    assert values["reaction_time"] > PARAMETERS["reaction_time"].default and values["navigate"]


def turning(stack):
    settings = pick(Settings, ours(stack))
    return settings.motion, settings.min_turning_radius, settings.allow_reverse


def smac(kind, **values):
    plugin = {"plugin": f"nav2_smac_planner::SmacPlanner{kind}", **values}
    return changed("planner_server", Fast=plugin)


def test_smac_hybrid_gives_the_turning_radius_and_whether_to_reverse(stack):
    car = smac("Hybrid", minimum_turning_radius=1.2, motion_model_for_search="REEDS_SHEPP")
    assert turning(stack(nodes=car)) == ("heading", 1.2, True)
    assert turning(stack(nodes=smac("Hybrid"))) == ("heading", 0.4, False)
    assert turning(stack(nodes=smac("2D"))) == ("grid8", 0.0, False)
    assert turning(stack({"/**": {"min_turning_radius": 0.0}}, car)) == ("heading", 0.0, True)
    assert turning(stack({"/**": {"motion": "grid8"}}, car)) == ("grid8", 0.0, False)
    with pytest.raises(SettingsError, match="'MOORE'; give DUBIN"):
        stack(nodes=smac("Hybrid", motion_model_for_search="MOORE"))


def test_smacs_lattice_file_says_whether_the_robot_turns_on_the_spot(stack, tmp_path):
    path = tmp_path / "lattice.json"
    nodes = smac("Lattice", lattice_filepath=str(path), allow_reverse_expansion=True)
    with pytest.raises(SettingsError, match=r"lattice\.json.*cannot be opened"):
        stack(nodes=nodes)
    for text in ("{", "[]", "{}", '{"lattice_metadata": {"motion_model": "ackermann"}}'):
        path.write_text(text)
        with pytest.raises(SettingsError, match="Smac's generator"):
            stack(nodes=nodes)
    for model, radius in (("ackermann", 1.0), ("diff", 0.0), ("omni", 0.0)):
        lattice = {"motion_model": model, "turning_radius": 1}
        path.write_text(json.dumps({"lattice_metadata": lattice}))
        assert turning(stack(nodes=nodes)) == ("heading", radius, True)
    assert turning(stack(nodes=smac("Lattice"))) == ("heading", 0.5, False)


@pytest.mark.parametrize("is_plugin", [False, True])
def test_with_drive_mppis_motion_model_says_what_the_base_is(stack, is_plugin):
    def mppi(kind, nodes=ROBOT):
        limit = {"min_turning_r": 0.9}
        model = {"motion_model": kind, "AckermannConstraints": limit}
        if is_plugin:
            model = {"motion_model": "base", "base": {"plugin": f"mppi::{kind}MotionModel"} | limit}
        smoother = {"max_velocity": [0.5, 0.5, 1.0]}
        return nodes | {"controller_server": {"FollowPath": model}, "velocity_smoother": smoother}

    assert turning(stack(nodes=mppi("Ackermann"), drive=True)) == ("heading", 0.9, False)
    assert turning(stack(nodes=mppi("Ackermann")))[1] == 0.0
    assert turning(stack(nodes=mppi("DiffDrive"), drive=True))[1] == 0.0
    wide = smac("Hybrid", minimum_turning_radius=1.2)
    assert turning(stack(nodes=mppi("Ackermann", wide), drive=True))[1] == 1.2
    assert ours(stack(nodes=mppi("Omni"), drive=True))["kinematics"] == "omnidirectional"


def test_a_filter_that_the_launch_file_switches_off_is_not_read(stack):
    assert "keepout_info_topic" not in ours(stack(zones=False))


def test_unknown_space_is_free_if_nav2_does_not_track_it_and_otherwise_a_last_resort(stack):
    def planner(nodes):
        return Planner(OccupancyMap(cells.copy(), 0.1), pick(Settings, ours(stack(nodes=nodes))))

    def crosses(planner, goal=(5.0, 1.0)):
        return any(cells[planner.grid.cell_at(*xy)] < 0 for xy in planner.plan((1, 1), goal).path)

    cells = np.zeros((40, 60), np.int8)
    cells[:25, 25:35] = -1
    assert crosses(planner(changed(COSTMAP, track_unknown_space=False)))
    wary = planner(changed("planner_server", Fast={"allow_unknown": True}))
    assert not crosses(wary) and crosses(wary, (3.0, 1.0))
    wary.update_map(OccupancyMap(np.zeros_like(cells), 0.1))
    assert crosses(wary)


@pytest.mark.parametrize("heading", ["/**", "rtdp_planner", "/r1/rtdp_planner"])
def test_our_own_file_overrides(stack, heading, caplog):
    own = {heading: {"max_speed": 0.2, "robot_radius": 0.6, "keepout_mask": "zones.yaml"}}
    values = ours(stack(own, namespace="r1", drive=True))
    assert (values["max_speed"], values["robot_radius"], values["max_turn_rate"]) == (0.2, 0.6, 1.1)
    assert not {"footprint", "keepout_info_topic"} & values.keys()
    assert "max_speed is 0.2, in place of 0.6" in caplog.text


def test_our_section_may_be_in_nav2s_file_whose_wildcards_are_not_ours(stack):
    nodes = changed("rtdp_planner", slip=0.1) | {"/**": {"tolerance": 0.5}}
    assert ours(stack(nodes=nodes))["slip"] == 0.1 and "tolerance" not in ours(stack(nodes=nodes))


def test_a_copy_of_the_defaults_keeps_the_footprint_the_sensors_and_the_filters(stack):
    values = ours(stack({"/**": {name: p.default for name, p in PARAMETERS.items()}}, drive=True))
    assert values["footprint"] == RECTANGLE and values["keepout_info_topic"] == "k"
    assert values["cloud_topics"] == "points" and values["replace_planner_server"]


def test_nav2s_nodes_get_the_file_as_nav2s_launch_files_give_it(stack):
    nodes = changed("bt_navigator", bt_search_directories=["$(find-pkg-share me)/trees"])
    nested = {f"r1/{name}": values for name, values in nodes.items()}
    for given in (nodes, nested):
        written = yaml.safe_load(dump(stack(nodes=given, namespace="/r1/").nav2_sections))
        sections = {name: section["ros__parameters"] for name, section in written.items()}
        navigator = sections["/r1/bt_navigator"]
        assert navigator["bt_search_directories"] == ["/opt/me/trees"]
        assert navigator["default_nav_to_pose_bt_xml"] == "/home/me/tree.xml"
        assert "default_nav_through_poses_bt_xml" not in navigator
        assert navigator["default_server_timeout"] >= 500
        assert sections[f"/r1/{COSTMAP}"]["zones.enabled"] is True
        assert sections["/r1/controller_server"]["use_sim_time"] is False
        assert sections["/**"] == {"use_sim_time": False}


def test_a_paused_simulator_cannot_break_a_bond_unless_the_user_wants_bonds(stack):
    def timeout(**options):
        return stack(**options).nav2_sections["/lifecycle_manager_navigation"].get("bond_timeout")

    assert timeout(use_sim_time=True) == 0.0
    assert timeout() is timeout(use_sim_time=True, use_respawn=True) is None
    nodes = changed("lifecycle_manager_navigation", bond_timeout=9.0)
    assert timeout(use_sim_time=True, nodes=nodes) == 9.0


@pytest.mark.parametrize("drive", [False, True])
def test_every_velocity_passes_a_collision_monitor_that_knows_the_robots_shape(stack, drive):
    made = stack(namespace="r1", drive=drive)
    names = made.nav2_sections["/r1/lifecycle_manager_navigation"]["node_names"]
    assert names == [server.name for server in made.servers]
    # The controller server's costmap publishes the footprint, so it must be active first.
    assert names.index("controller_server") < names.index("collision_monitor")
    assert ("bt_navigator" in names) != drive and "waypoint_follower" in names
    for name in ("rtdp_planner", "controller_server", "behavior_server", "velocity_smoother"):
        assert remappings(made, name)["cmd_vel"] == "cmd_vel_nav"
    assert "cmd_vel_smoothed" not in remappings(made, "velocity_smoother")
    monitor = made.nav2_sections["/r1/collision_monitor"]
    assert (monitor["cmd_vel_in_topic"], monitor["cmd_vel_out_topic"]) == (
        "cmd_vel_smoothed",
        "wheels",
    )
    footprint = remappings(made, "collision_monitor")[monitor["Body.footprint_topic"]]
    assert footprint == "local_costmap/published_footprint"


def test_servers_that_the_file_does_not_know_are_not_started(stack):
    humble = stack(nodes={name: v for name, v in ROBOT.items() if name != "collision_monitor"})
    assert not {"collision_monitor", "docking_server"} & {server.name for server in humble.servers}
    assert remappings(humble, "velocity_smoother")["cmd_vel_smoothed"] == "cmd_vel"
    docked = stack(nodes=changed("docking_server", max_retries=3))
    assert docked.servers[-1].name == "docking_server"
    assert stack(distribution="lyrical").servers[-1].name == "following_server"


def test_the_velocity_type_is_the_smoothers(stack):
    def stamped(**options):
        return ours(stack(**options))["enable_stamped_cmd_vel"]

    assert not stamped(distribution="humble") and not stamped(distribution="jazzy")
    assert stamped(distribution="kilted") and stamped(distribution="lyrical")
    assert stamped(
        distribution="jazzy", nodes=changed("velocity_smoother", enable_stamped_cmd_vel=True)
    )
    assert not stamped(distribution="lyrical", stamped=False)


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        (changed(COSTMAP, robot_radius="0,3"), "robot_radius is '0,3'"),
        (changed(COSTMAP, footprint="[[1, 1]]"), "give 3 to"),
        (changed("velocity_smoother", max_velocity=[]), "max_velocity"),
        (changed(COSTMAP, filters=["a", "zones"], a={"plugin": "KeepoutFilter"}), "merge"),
        ({"rtdp_planner": {"slip": 0.1}}, "nav2_params_file"),
    ],
)
def test_a_bad_file_is_named_with_what_is_wrong(stack, nodes, words):
    with pytest.raises(SettingsError, match=rf"nav2\.yaml.*{words}"):
        stack(nodes=nodes)


def test_no_value_of_the_wrong_type_gives_a_traceback(stack):
    def leaves(tree):
        for key, value in tree.items():
            yield tree, key
            yield from leaves(value) if isinstance(value, dict) else ()

    rng = random.Random(0)
    for _ in range(60):
        nodes = copy.deepcopy(ROBOT)
        for tree, key in rng.sample([leaf for node in nodes.values() for leaf in leaves(node)], 2):
            tree[key] = rng.choice([None, "", "text", -1, 1e30, True, [], [1, "a"], {"a": 1}])
        try:
            dump(stack(nodes=nodes, drive=rng.random() < 0.5).nav2_sections)
        except SettingsError as error:
            assert "nav2.yaml" in str(error)


def test_a_robots_install_brings_no_simulator_and_no_display():
    needed = [item.text for item in ElementTree.parse(ROOT / "package.xml").iter("exec_depend")]
    heavy = ("gz", "gazebo", "rviz", "navigation2", "nav2_bringup")
    assert "nav2_msgs" in needed and not [n for n in needed if any(word in n for word in heavy)]


def test_the_launch_file_resolves_substitutions_and_removes_its_files(tmp_path):
    pytest.importorskip(
        "launch_ros", reason="launch_ros is not installed; source a ROS distribution"
    )
    from launch import LaunchContext

    file = tmp_path / "nav2.yaml"
    file.write_text("controller_server:\n  ros__parameters:\n    rate: $(var log_level)\n")
    launch = runpy.run_path(str(ROOT / "launch" / "nav2.launch.py"))
    context, folder = LaunchContext(), TemporaryDirectory()
    arguments = {name: default for name, (default, _) in launch["ARGUMENTS"].items()}
    context.launch_configurations.update(arguments, params_file=str(file), namespace="r1")
    launch["nodes"].__globals__["TemporaryDirectory"] = lambda prefix: folder
    cleanup, *nodes = launch["nodes"](context)
    written = yaml.safe_load(Path(folder.name, "nav2.yaml").read_text())
    assert written["/r1/controller_server"]["ros__parameters"] == {"rate": "info"}
    assert [node.node_package for node in nodes].count("rtdp_planner") == 1
    cleanup.event_handler.handle(None, context)
    assert not Path(folder.name).exists()
