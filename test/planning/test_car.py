"""Car-like robots: bounds against an exact solve, and paths against plain geometry."""

import math

import numpy as np
import pytest
from grid_oracle import assert_bounds_hold
from matplotlib.path import Path
from test_heading import CART, NORTH, SEEDS, SOUTH, drawn, exact_costs, free_poses
from test_proved_bounds import after, edit_at_random

from rtdp_planner import OccupancyMap, Planner, Settings
from rtdp_planner.errors import GoalOccupiedError, SettingsError, StartOccupiedError
from rtdp_planner.geometry import wrapped
from rtdp_planner.mapping.masks import LANE_STEP
from rtdp_planner.mdp.bellman import backup, by_actions
from rtdp_planner.models.heading import values as wave_values
from rtdp_planner.models.heading.car_motion import CAR_ACTIONS
from rtdp_planner.models.heading.curves import EITHER, FORWARD, Car, curve_length, shortest_curve
from rtdp_planner.models.heading.model import VALID

TUGGER = [[0.8, 0.3], [0.8, -0.3], [-0.2, -0.3], [-0.2, 0.3]]


def car(data, resolution=0.05, radius=1.0, origin=(0.0, 0.0, 0.0), **settings):
    chosen = {"motion": "heading", "min_turning_radius": radius, "footprint": TUGGER, **settings}
    return Planner(OccupancyMap(data, resolution, origin), Settings(**chosen))


def floor(width, height, *walls, resolution=0.05):
    """Walls are x0, x1, y0, y1 in metres."""
    data = np.zeros((round(height / resolution), round(width / resolution)), np.int8)
    for x0, x1, y0, y1 in np.rint(np.array(walls).reshape(-1, 4) / resolution).astype(int):
        data[y0:y1, x0:x1] = 100
    return data


def steps_of(path):
    """The signed length of each step, which must lie along the body."""
    moves, turns = np.diff(path[:, :2], axis=0) @ [1, 1j], wrapped(np.diff(path[:, 2]))
    along = moves * np.exp(-1j * (path[:-1, 2] + turns / 2))
    assert (np.abs(along.imag) <= 0.03 * np.abs(along.real) + 1e-6).all()
    return along.real


def cusps_of(path):
    return int(np.count_nonzero(np.diff(np.sign(steps_of(path)))))


def assert_drivable(planner, path, start, goal=None):
    settings, grid, steps = planner.settings, planner.grid, steps_of(path)
    assert tuple(path[0]) == tuple(start) and (goal is None or tuple(path[-1]) == tuple(goal))
    turns = np.abs(wrapped(np.diff(path[:, 2])))
    assert (turns * settings.min_turning_radius <= np.abs(steps) + 1e-6).all()
    assert np.abs(steps).max() <= grid.resolution + 1e-6
    assert settings.allow_reverse or (steps >= 0).all()
    rows, columns = np.nonzero(np.pad(planner.terrain.kind >= 2, 1, constant_values=True))
    corners = [grid.to_world(columns - u, rows - v) for u in (0, 1) for v in (0, 1)]
    points = np.concatenate([x + 1j * y for x, y in corners])
    for x, y, yaw in path:
        near = points[np.abs(points - complex(x, y)) < 1.0]
        near = (near - complex(x, y)) * np.exp(-1j * yaw)
        if settings.corners:
            assert not Path(settings.corners).contains_points(np.c_[near.real, near.imag]).any()
        else:
            assert np.abs(near).min(initial=1.0) > settings.robot_radius - 0.75 * grid.resolution


@pytest.mark.parametrize("seed", SEEDS)
def test_a_cars_bounds_hold_before_and_after_edits(seed, monkeypatch):
    monkeypatch.setattr(wave_values, "_LINES_PER_CALL", 2000)
    radius = (0.15, 0.3, 0.2, 0.85)[seed % 4]
    shapes = [(24, 66)] if radius > 0.5 else [(20, 40), (40, 20), (28, 28)]
    rng, planner = drawn(seed, shapes, min_turning_radius=radius, cusp_cost=0.05 + seed % 2)
    goal = free_poses(rng, planner, 1)[1][0] + rng.uniform(-0.01, 0.01, 3)
    for _ in range(3):
        motion = planner._policy.motion
        try:
            motion.set_goal(tuple(goal))
            motion.try_harder()
            planner._policy._set_goals((tuple(goal),))
        except GoalOccupiedError:
            return
        states, exact = exact_costs(planner)
        for state in rng.choice(
            states, 5, p=(likely := 1 + 20 * (exact < math.inf)) / likely.sum()
        ):
            start = motion.path(np.array([state]))[0] + rng.integers(2) * rng.normal(0, 0.01, 3)
            for cancel in (after(rng.integers(6)), None):
                try:
                    plan = planner.plan(start, goal, cancel=cancel)
                except StartOccupiedError:
                    break
                entry = motion._departure.entry
                rest = exact[states.searchsorted(entry.state)] if entry.state != motion._end else 0
                if plan.status != "unreachable" and len(plan.path):
                    assert_bounds_hold(plan, entry.cost + rest, planner.settings.tolerance)
            else:
                assert plan.status in ("solved", "unreachable")
                on_lattice = len(motion._states_at(motion._own_pose(start)))
                assert (
                    plan.status == "solved" or not on_lattice or exact[states == state] == math.inf
                )
        for state, cost in zip(states[::7].tolist(), exact[::7], strict=True):
            assert motion.heuristic.lower(state) <= cost * (1 + 1e-9)
            assert motion.heuristic.upper(state) >= cost * (1 - 1e-9)
        values = rng.choice([1.0, 1.1, 1.3, math.inf], motion.model.state_count())
        for state in [*rng.choice(states, 30).tolist(), *motion._space.finishes[:3].tolist()]:
            assert backup(motion.model, values, state) == by_actions(motion.model, values, state)
        edit_at_random(rng, planner)
        if not (planner._policy.motion.model.words & VALID).any():
            return


@pytest.mark.parametrize(
    ("radius", "resolution", "reverse"),
    [
        (0.3, 0.05, True),
        (1.0, 0.03, False),
        (3.0, 0.1, True),
        (0.5, 0.25, False),
        (6.0, 0.1, False),
    ],
)
def test_on_open_floor_a_path_is_about_the_shortest_curve(radius, resolution, reverse):
    rng, side = np.random.default_rng(1), 12 + 5 * radius
    data = floor(side, side, resolution=resolution)
    planner, ratios = (
        car(data, resolution, radius, (-side / 2, -side / 2, 0), allow_reverse=reverse),
        [],
    )
    for start, goal in rng.uniform(-1, 1, (12, 2, 3)) * (5, 5, math.pi):
        plan = planner.plan(start, goal)
        for path in (plan.path, plan.cells):
            assert_drivable(planner, path, start, goal)
        curve = shortest_curve(start, goal, Car(radius), EITHER if reverse else FORWARD)
        ratios += [np.abs(steps_of(plan.path)).sum() / curve_length(curve)] * (
            curve_length(curve) > 5
        )
    assert min(ratios) > 0.999 and np.mean(ratios) < 1.04


@pytest.mark.parametrize("seed", SEEDS)
def test_among_obstacles_every_path_and_outcome_is_drivable(seed):
    rng = np.random.default_rng(seed)
    data, radius = floor(10, 8), rng.uniform(0.3, 1.5)
    for x, y, width, height in rng.integers((0, 0, 1, 1), (200, 160, 25, 25), (9, 4)):
        data[y : y + height, x : x + width] = 100
    shape = {"footprint": "" if seed % 3 == 2 else TUGGER, "allow_reverse": seed % 2 == 0}
    planner, solved = car(data, 0.05, radius, (1, -2, rng.normal()), **shape), 0
    poses = np.array(free_poses(rng, planner, 24)[1])
    for start, goal in poses.reshape(-1, 2, 3) + rng.normal(0, 0.002, (12, 2, 3)):
        plan = planner.plan(start, goal)
        if plan.status == "solved":
            solved += 1
            assert_drivable(planner, plan.path, start)
            assert_drivable(planner, plan.cells, start)
            assert math.dist(plan.path[-1, :2], goal[:2]) <= 0.1 + 1e-6
    assert solved >= (10 if shape["allow_reverse"] else 1)
    for pose in poses[:4]:
        for action in CAR_ACTIONS:
            for _, end, _ in planner.outcomes(pose, action) if "gear" not in action else ():
                turn, way = abs(wrapped(end[2] - pose[2])), math.dist(end[:2], pose[:2])
                assert 2 * radius * math.sin(turn / 2) <= way + 1e-9 or "join" in action


def test_it_turns_round_in_a_corridor_by_three_points_only_if_it_may_reverse():
    trip = (10.0, 0.8, 0.0), (8.0, 1.6, math.pi)
    planner = car(floor(20, 2.7), allow_reverse=True)
    plan = planner.plan(*trip)
    assert_drivable(planner, plan.path, *trip)
    assert cusps_of(plan.path) in (1, 2, 3)
    assert car(floor(20, 2.7)).plan(*trip).status == "unreachable"


def test_it_backs_into_a_bay_and_drives_out_again():
    data = floor(12, 7, (0, 5.6, 0, 2), (6.4, 12, 0, 2))
    planner, outside, bay = car(data, allow_reverse=True), (2.0, 4.0, 0.0), (6.0, 0.25, NORTH)
    path = planner.plan(outside, bay).path
    assert_drivable(planner, path, outside, bay)
    assert cusps_of(path) == 1 and steps_of(path)[-1] < 0
    assert_drivable(planner, planner.plan(bay, outside).path, bay, outside)
    assert car(data).plan(outside, bay).status == "unreachable"


def test_it_shuffles_into_and_out_of_a_short_parking_place():
    data = floor(12, 5, (0, 5, 0, 1), (6.6, 12, 0, 1))
    planner, outside, parked = car(data, allow_reverse=True), (2, 3, 0), (5.5, 0.5, 0)
    for trip in ((outside, parked), (parked, outside)):
        assert_drivable(planner, planner.plan(*trip).path, *trip)


def test_it_turns_at_full_lock_where_that_spares_a_detour():
    data = floor(16, 7, (0, 10, 2.5, 7))
    planner, trip = car(data, footprint="", robot_radius=0.2), ((2, 0.24, 0), (1, 2.26, math.pi))
    path = planner.plan(*trip).path
    assert_drivable(planner, path, *trip)
    assert path[:, 0].max() < 5


def test_a_goal_that_only_full_lock_reaches_directly_takes_no_loop():
    goal = (14 + 6.02 * math.sin(1.4), 14 + 6.02 * (1 - math.cos(1.4)), 0.0)
    path = car(floor(34, 34, resolution=0.1), 0.1, 3.0).plan((14, 14, 0), goal).path
    assert steps_of(path).sum() < 1.05 * 6.02 * 1.4


def test_a_costly_cusp_is_avoided():
    trip = (5.0, 5.0, 0.0), (5.0, 5.2, math.pi)
    for cost, count in ((0.1, 2), (10.0, 0)):
        planner = car(floor(10, 10), allow_reverse=True, cusp_cost=cost)
        assert cusps_of(planner.plan(*trip).path) == count


@pytest.mark.parametrize("radius", [0.0, 1.0])
@pytest.mark.parametrize("seed", range(3))
def test_a_cart_docks_five_centimetres_from_a_wall_at_any_angle(seed, radius):
    rng = np.random.default_rng(seed)
    normal = np.exp(1j * rng.uniform(-math.pi, math.pi))
    centres = np.add.outer(1j * np.arange(280), np.arange(280)) * 0.05 + (0.025 - 7) * (1 + 1j)
    depth = (centres / normal).real
    data = 100 * (depth > 1.0).astype(np.int8)
    wall = depth[data > 0].min() - 0.025 * (abs(normal.real) + abs(normal.imag))
    tight = {"goal_tolerance": 0.02, "yaw_tolerance": 0.02, "footprint": CART}
    planner = car(data, 0.05, radius, (-7, -7, 0), **tight)
    for half, turn in ((0.6, 0.0), (0.3, NORTH), (0.3, SOUTH)):
        place, away = normal * (wall - 0.05 - half + 1j * rng.normal(0, 0.3)), -3 * normal
        dock, start = (
            (place.real, place.imag, wrapped(np.angle(normal) + turn)),
            (away.real, away.imag, 1.0),
        )
        plan = planner.plan(start, dock)
        assert plan.status == "solved" and tuple(plan.path[-1]) == dock and not plan.goal_moved
        if radius:
            assert_drivable(planner, plan.path, start, dock)
        if radius and turn:
            assert_drivable(planner, planner.plan(dock, start).path, dock, start)


@pytest.mark.parametrize("noise", [0.0, 0.01])
@pytest.mark.parametrize("seed", range(3))
def test_planning_again_from_along_the_path_keeps_the_manoeuvre(seed, noise):
    rng = np.random.default_rng(seed)
    data = floor(12, 7, (0, 5.4, 0, 2), (6.6, 12, 0, 2), (5, 7, 4.6, 5))
    planner, goal = car(data, allow_reverse=seed > 0), (6.0, 1.0, NORTH if seed else SOUTH)
    first = planner.plan(
        (rng.uniform(2, 3), 4.5, rng.uniform(-1, 1) + math.pi * (seed == 2)), goal
    ).path
    for row in range(2, len(first) - 3, 3):
        planner.set_obstacles([(11.5, rng.uniform(3, 6))])
        start = first[row] + rng.normal(0, noise, 3)
        path = planner.plan(start, goal).path
        assert_drivable(planner, path, start, None if noise else goal)
        assert abs(np.abs(steps_of(path)).sum() - np.abs(steps_of(first[row:])).sum()) < 0.25
        assert cusps_of(path) <= cusps_of(first[row - 2 :])


def test_a_car_that_is_being_driven_keeps_off_full_lock():
    for margin, low, high in ((0.0, 1.0, 1.06), (1.0, 1.19, 3.0)):
        path = car(floor(14, 10)).plan((4, 3, 0), (3, 7, math.pi), margin=margin).path
        assert low < (steps_of(path) / (np.abs(wrapped(np.diff(path[:, 2]))) + 1e-9)).min() < high


def test_a_goal_under_an_obstacle_moves_or_is_refused():
    planner, trip = car(floor(14, 6), goal_tolerance=0.3), ((1.0, 3.0, 0.0), (12.0, 3.0, 0.0))
    planner.set_obstacles([(12.7, 3.0)])
    plan = planner.plan(*trip)
    assert plan.goal_moved and math.dist(plan.path[-1], trip[1]) < 0.3
    assert_drivable(planner, plan.path, trip[0])
    with pytest.raises(GoalOccupiedError, match="footprint does not fit"):
        planner.plan(trip[0], (13.5, 3.0, 0.0))


def test_a_blocked_path_is_given_up():
    planner, trip = car(floor(14, 6)), ((1.0, 3.0, 0.0), (12.0, 3.0, 0.0))
    assert np.ptp(planner.plan(*trip).path[:, 1]) < 1e-6
    planner.set_obstacles([(7.0, 3.0)])
    assert_drivable(planner, planner.plan(*trip).path, *trip)


@pytest.mark.parametrize("reverse", [False, True])
def test_beyond_a_detour_a_long_path_stays_as_it_was(reverse):
    walls = (7.5, 12, 0, 2.45), (7.5, 12, 3.55, 8), (25, 26, 0, 5)
    planner = car(floor(44, 8, *walls), allow_reverse=reverse)
    trip = (1.0, 3.0, 0.0), (42.0, 2.0, 0.0)
    before = planner.plan(*trip).path
    planner.set_obstacles([before[60, :2]])
    path = planner.plan(*trip).path
    assert_drivable(planner, path, *trip)
    assert np.array_equal(path[-400:], before[-400:]) and not cusps_of(path)
    assert steps_of(path).sum() < 1.01 * steps_of(planner.variant().plan(*trip).path).sum()


def test_a_car_that_is_shut_in_far_from_its_goal_does_not_search_for_ways_to_end():
    planner = car(floor(30, 6, (4, 5, 0, 2), (4, 5, 4, 6)))
    assert planner.plan((3.0, 1.0, 0.0), (28.0, 3.0)).status == "unreachable"
    assert not planner._policy.motion._thorough


def test_it_leaves_its_padding_and_a_keepout_zone_without_spinning():
    planner = car(floor(14, 6), allow_reverse=True)
    planner.set_mask("keepout", OccupancyMap(floor(14, 6, (6, 7, 2.5, 3.5)), 0.05))
    for start in ((0.215, 3.0, 0.0), (13.19, 3.0, 0.0), (3.0, 0.32, 0.0), (6.5, 3.0, 1.0)):
        plan = planner.plan(start, (10.0, 4.0, 0.0))
        assert plan.status == "solved" and plan.escaping
        turns = np.abs(wrapped(np.diff(plan.path[:, 2])))
        assert (turns <= np.abs(steps_of(plan.path)) + 1e-9).all()
    with pytest.raises(StartOccupiedError, match="does not fit at the start"):
        planner.plan((13.9, 3.0, 0.0), (10.0, 4.0, 0.0))
    with pytest.raises(StartOccupiedError, match="escape_distance"):
        planner.variant(escape_distance=0.2).plan((6.5, 3.0, 1.0), (10.0, 4.0, 0.0))


def test_shortcuts_keep_to_lanes_and_out_of_slow_zones():
    trip, zone = ((2.0, 2.0, 0.0), (14.0, 2.0, 0.0)), floor(16, 8, (6, 10, 0, 4)) > 0
    for name, value in (("lane", 5 * LANE_STEP), ("speed", 90)):
        planner = car(floor(16, 8))
        planner.set_mask(name, OccupancyMap(zone * value, 0.05))
        path = planner.plan(*trip).path
        assert_drivable(planner, path, *trip)
        assert path[np.abs(path[:, 0] - 8) < 1.5, 1].min() > 3.9


def test_it_goes_to_the_goal_that_is_nearest_for_a_car_and_knows_when_it_is_there():
    planner, goals = car(floor(16, 10)), [(4.0, 5.0, 0.0), (9.0, 5.0), (14.0, 5.0, 0.0)]
    plan = planner.plan_nearest((5.0, 5.0, 0.0), goals)
    assert plan.goal_index == 1 and tuple(plan.path[-1, :2]) == goals[1]
    assert planner.risk().seconds == pytest.approx(8.0, rel=0.25)
    there = planner.plan((4.03, 5.02, 0.05), goals[0])
    assert there.arrived and there.action == "stop" and there.cost == 0.0


def test_following_its_outcomes_leads_to_the_goal():
    rng, planner = np.random.default_rng(0), car(floor(12, 8, (5, 6, 0, 5)), allow_reverse=True)
    pose, goal = (2.03, 2.01, 3.0), (10.0, 2.0, 1.0)
    for _ in range(100):
        plan = planner.plan(pose, goal)
        outcomes = planner.outcomes(pose, plan.action)
        pose = outcomes[rng.choice(len(outcomes), p=[each.probability for each in outcomes])].pose
    assert plan.arrived


@pytest.mark.parametrize(
    ("solver", "heuristic"), [("vi", "wave"), ("vi", "zero"), ("lrtdp", "distance")]
)
def test_the_same_solvers_serve_a_car(solver, heuristic):
    trip, shape = ((0.5, 0.5, 0.0), (3.5, 0.7, 0.5)), {"footprint": "", "robot_radius": 0.1}
    data = floor(4, 1.2, resolution=0.1)
    plan = (planner := car(data, 0.1, 0.5, solver=solver, heuristic=heuristic, **shape)).plan(*trip)
    assert plan.status == "solved"
    assert_drivable(planner, plan.path, *trip)


def test_a_radius_needs_a_heading():
    with pytest.raises(SettingsError, match="set motion to heading"):
        Settings(min_turning_radius=1.0)
    with pytest.raises(SettingsError, match=r"0.05 m or more, or to 0"):
        Settings(motion="heading", min_turning_radius=0.001)
