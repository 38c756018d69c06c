"""The heading model: its geometry, and its bounds against an exact solve."""

import math
import os
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from grid_oracle import assert_bounds_hold, random_box
from matplotlib.path import Path
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.sparse.linalg import spsolve
from test_proved_bounds import after, edit_at_random

from rtdp_planner import OccupancyMap, Planner, Settings
from rtdp_planner.errors import (
    GoalOccupiedError,
    PoseError,
    SettingsError,
    StartOccupiedError,
)
from rtdp_planner.mdp.bellman import backup, by_actions
from rtdp_planner.models.footprint import swept_gaps
from rtdp_planner.models.heading import repair, space, values
from rtdp_planner.models.heading.lattice import HEADINGS, YAWS, Lattice
from rtdp_planner.models.heading.model import ACTIONS, ALIVE, FINISHES, GOAL, VALID
from rtdp_planner.settings.planning import SOLVERS

SEEDS = range(int(os.environ.get("RTDP_PLANNER_SEEDS", "30")) // 4)
CART = "[[0.6, 0.3], [0.6, -0.3], [-0.6, -0.3], [-0.6, 0.3]]"
NORTH, SOUTH = math.pi / 2, -math.pi / 2
# Each fast action's moves, with their shares of the slip.
SLIPS = [{1: 0.25, 2: 0.25, 3: 0.25, 4: 0.25}, {0: 0.5, 3: 0.5}, {0: 0.5, 4: 0.5}]


def exact_costs(planner):
    """Policy iteration with linear solves, from only the model's open moves and move tables."""
    model = planner._policy.motion.model
    states = np.flatnonzero(model.words & VALID)
    words, own = model.words[states], np.arange(len(states))
    ends = words & (GOAL | FINISHES) != 0
    line, column = np.divmod(states, model.stride)
    row, heading = np.divmod(line, headings := len(model.lattice.steps))
    weight = model.weights[row, column].astype(float)
    slip = model.slips[row, column].astype(float) if model.slips.size else model.slip + 0 * weight

    def step(move, chance, lengths):
        is_open = words >> move & 1 == 1
        up, right, turned = model.lattice.steps[heading, move].T
        ends = ((row + up) * headings + turned) * model.stride + column + right
        assert (model.words[ends[is_open]] & VALID).all()
        ends = np.where(is_open, np.searchsorted(states, ends), own)
        cost = chance * (weight * lengths[heading, move] + model.bump_cost * ~is_open)
        return sparse.csr_matrix((chance, (own, ends)), shape=(len(own),) * 2), cost, is_open

    actions = [step(move, 1 + 0 * slip, model.lattice.slow) for move in range(9)]
    for move, slips in enumerate(SLIPS):
        parts = [step(move, 1 - slip, model.lattice.fast)]
        parts += [step(other, share * slip, model.lattice.fast) for other, share in slips.items()]
        actions.append((sum(p[0] for p in parts), sum(p[1] for p in parts), parts[0][2]))
    links = sum(matrix for matrix, _, _ in actions[:9])
    hops = dijkstra(links.T, indices=np.flatnonzero(ends), unweighted=True, min_only=True)
    dead, live = np.isinf(hops), np.flatnonzero(np.isfinite(hops) & (hops > 0))
    costs = np.array([np.where(ok & (m @ dead == 0), c, np.inf) for m, c, ok in actions])
    policy = np.argmin([m @ np.where(dead, 1e9, hops) for m, _, _ in actions[:9]], axis=0)
    values = np.zeros(len(own))
    values[words & FINISHES != 0] = model.finish_costs[states[words & FINISHES != 0]]
    last = values.copy()
    while live.size:
        chosen = sum(sparse.diags((policy == a) * 1.0) @ m for a, (m, _, _) in enumerate(actions))
        system = sparse.identity(len(live)) - chosen.tocsr()[live][:, live]
        values[live] = spsolve(
            system.tocsc(), (costs[policy, own] + chosen @ last)[live], permc_spec="COLAMD"
        )
        q = costs + np.array([m @ values for m, _, _ in actions])
        better = live[q.min(axis=0)[live] < values[live] * (1 - 1e-10)]
        if not better.size:
            break
        policy[better] = q.argmin(axis=0)[better]
    return states, np.where(dead, np.inf, values)


def drawn(seed, shapes=((14, 70), (70, 14), (36, 36)), **fixed):
    rng = np.random.default_rng(seed)
    data = np.zeros(rng.choice(shapes), np.int8)
    for _ in range(rng.integers(0, 6)):
        data[random_box(rng, data.shape)] = 100
    chosen = {
        "motion": "heading",
        "footprint": str(
            rng.choice(["", "[[0.2, 0.05], [0.2, -0.05], [-0.1, -0.05], [-0.1, 0.05]]"])
        ),
        "robot_radius": 0.1,
        "slip": rng.choice([0.0, 0.2, 0.2, 0.6]),
        "bump_cost": rng.choice([0.0, 0.5]),
        "allow_reverse": bool(rng.integers(2)),
        "goal_tolerance": rng.choice([0.0, 0.1]),
        "tolerance": rng.choice([0.01, 0.01, 0.1, 1e-4]),
        "vi_max_states": 0,
    }
    grid = OccupancyMap(data, 0.05, (1.0, -2.0, rng.choice([0.0, 2.0])))
    return rng, Planner(grid, Settings(**{**chosen, **fixed}))


def free_poses(rng, planner, count):
    states = rng.choice(np.flatnonzero(planner._policy.motion.model.words & VALID), count)
    return states, planner._policy.motion.path(states).tolist()


def check_starts(rng, planner, goal, count, **options):
    planner.plan(goal, goal, deadline=0.0)
    states, exact = exact_costs(planner)
    for state, start in zip(*free_poses(rng, planner, count), strict=True):
        for cancel in (after(rng.integers(6)), None):
            plan = planner.plan(start, goal, cancel=cancel, **options)
            assert_bounds_hold(plan, exact[states.searchsorted(state)], planner.settings.tolerance)
        assert plan.status == "unreachable" or (plan.status == "solved" and len(plan.path) > 1)


@pytest.mark.parametrize("seed", SEEDS)
def test_bounds_hold_over_all_headings_before_and_after_edits(seed, monkeypatch):
    monkeypatch.setattr(values, "_LINES_PER_CALL", 2000)
    rng, planner = drawn(seed)
    states, (goal,) = free_poses(rng, planner, 1)
    for round_ in range(4):
        check_starts(rng, planner, goal, 6, whole_map=round_ == seed % 8)
        edit_at_random(rng, planner)
        if not (planner._policy.motion.model.words & VALID).any():
            return
        if not planner._policy.motion.model.words[states[0]] & VALID:
            states, (goal,) = free_poses(rng, planner, 1)


@pytest.mark.parametrize("seed", SEEDS)
def test_local_repairs_keep_the_bounds_of_every_state(seed, monkeypatch):
    """Against a whole-map solve from nothing, which the test above holds to the exact costs."""
    monkeypatch.setattr(repair, "_REACH", 1.0)
    monkeypatch.setattr(values, "_FIRST_LINES", 500)
    monkeypatch.setattr(values, "_AHEAD", (0.0, 3.0)[seed % 2])
    radius = (0.0, 0.3, 0.0, 0.9)[seed % 4]
    rng = np.random.default_rng(seed)
    settings = Settings(motion="heading", min_turning_radius=radius, allow_reverse=seed % 3 == 0)
    planner = Planner(OccupancyMap(np.zeros((100, 260), np.int8), 0.05), settings)
    planner.set_obstacles(points := rng.uniform((2, 1), (10, 4), (4, 2)))
    start, goal = (1.0, 2.5, 0.0), (12.0, 2.5, 0.0)
    for _ in range(5):
        ahead = planner.plan(start, goal).path
        start = ahead[min(rng.integers(25), len(ahead) - 1)] if len(ahead) else start
        points[rng.integers(4)] = start[0] + rng.uniform(1.2, 4), start[1] + rng.normal(0, 0.3)
        planner.set_obstacles(points)
        planner.plan(start, goal, cancel=after(rng.integers(4)))
        assert planner.plan(start, goal).status in ("solved", "unreachable")
        fresh = planner.variant(tolerance=1e-4)
        fresh.plan(start, goal, whole_map=True)
        bounds, exact = (each._policy.motion.heuristic for each in (planner, fresh))
        states = np.flatnonzero(planner._policy.motion.model.words & VALID)
        known = states[planner._policy.motion._wave.values.stored(states) < math.inf]
        for state in [*rng.choice(states, 50).tolist(), *rng.choice(known, 150).tolist()]:
            assert bounds.lower(state) <= exact.upper(state)
            assert bounds.upper(state) >= exact.lower(state)
        # The proof itself: no lower bound is above its own backup, and no upper one below.
        model, lowers = planner._policy.motion.model, SimpleNamespace(value=bounds.lower)
        uppers = SimpleNamespace(value=bounds.upper)
        near = np.abs(planner._policy.motion.path(states[::37])[:, 0] - start[0]) < 2.5
        for state in rng.choice(states[::37][near], 100).tolist():
            assert bounds.lower(state) <= backup(model, lowers, state)[0] + 1e-9
            assert bounds.upper(state) >= backup(model, uppers, state)[0] - 1e-9


@pytest.mark.parametrize("radius", [0.0, 1.0])
def test_repairs_stay_local_all_along_a_trip(radius):
    settings = Settings(motion="heading", min_turning_radius=radius, footprint=CART)
    planner, goal = Planner(OccupancyMap(np.zeros((160, 1300), np.int8), 0.05), settings), (62, 4)
    first = planner.plan((1.0, 4.0, 0.0), goal).backups.heuristic
    for x in (5.0, 13.0, 25.0, 29.0):
        planner.set_obstacles([(x + 3.5, 4.0)])
        plan = planner.plan((x, 4.0, 0.0), goal)
        assert plan.status == "solved" and plan.backups.heuristic < first / 4


@pytest.mark.parametrize("radius", [0.0, 1.0])
def test_small_slices_keep_to_their_budget_and_add_up_while_the_robot_drives(radius):
    settings = Settings(motion="heading", min_turning_radius=radius)
    planner, goal = Planner(OccupancyMap(np.zeros((400, 600), np.int8), 0.05), settings), (28, 10)
    solved, most = 0, 100_000
    for x in np.arange(1.0, 15.0, 0.06):
        if solved == 5 and not len(planner.terrain.obstacles):
            planner.set_obstacles([(x + 4.0, y) for y in np.arange(9.7, 10.3, 0.05)])
        plan = planner.plan((x, 10.0, 0.0), goal, max_backups=most)
        assert plan.backups.heuristic < most + 1.5 * 32 * values._FIRST_LINES
        solved += plan.status == "solved"
        if solved == 6:
            return
    raise AssertionError(f"only {solved} plans were solved")


def test_a_repair_near_the_robot_costs_the_same_however_far_the_goal_is():
    grid, backups = OccupancyMap(np.zeros((100, 1300), np.int8), 0.05), []
    for goal in ((12.0, 2.5), (62.0, 2.5)):
        planner = Planner(grid, Settings(motion="heading", footprint=CART))
        planner.plan((1.0, 2.5, 0.0), goal)
        planner.set_obstacles([(3.5, 2.5)])
        plan = planner.plan((1.0, 2.5, 0.0), goal)
        assert plan.status == "solved"
        backups.append(plan.backups.heuristic)
    assert backups[1] < 1.6 * backups[0]


@pytest.mark.parametrize("seed", SEEDS)
def test_the_models_own_backup_is_the_general_one_to_the_last_bit(seed):
    rng, planner = drawn(seed, heuristic="distance")
    edit_at_random(rng, planner)
    motion = planner._policy.motion
    motion.set_goal(tuple(free_poses(rng, planner, 1)[1][0]))
    if seed % 2:
        motion.connected()
    # Few distinct values make ties.
    values = rng.choice([1.0, 1.0, 1.1, 1.3, math.inf], motion.model.state_count())
    for state in free_poses(rng, planner, 400)[0].tolist():
        assert backup(motion.model, values, state) == by_actions(motion.model, values, state)


@pytest.mark.parametrize(
    ("solver", "heuristic"),
    [*((name, "wave") for name in SOLVERS), ("lrtdp", "distance"), ("vi", "zero")],
)
def test_the_same_solvers_serve(solver, heuristic):
    fixed = {"solver": solver, "heuristic": heuristic, "tolerance": 0.01, "slip": 0.2}
    rng, planner = drawn(1, shapes=[(14, 20)], **fixed)
    check_starts(rng, planner, free_poses(rng, planner, 1)[1][0], 3)


@pytest.mark.parametrize(("solver", "heuristic"), [("lrtdp", "distance"), ("vi", "wave")])
def test_the_search_from_the_goal_can_be_cut_and_resumed(solver, heuristic, monkeypatch):
    monkeypatch.setattr(space, "_BACKUPS_PER_CALL", 10)
    fixed = {"solver": solver, "heuristic": heuristic, "tolerance": 0.01, "slip": 0.2}
    rng, planner = drawn(1, shapes=[(14, 20)], **fixed)
    model = planner._policy.motion.model
    for goal in free_poses(rng, planner, 2)[1]:
        assert planner.plan(goal, goal, cancel=after(20)).status == "cancelled"
        assert 0 < np.count_nonzero(model.words & ALIVE) < 1000 and not model.dead_ends_blocked[0]
    check_starts(rng, planner, goal, 3)
    states, exact = exact_costs(planner)
    assert np.array_equal(np.flatnonzero(model.words & ALIVE), states[exact < math.inf])


@pytest.mark.parametrize("resolution", [0.02, 0.03, 0.04, 0.05, 0.2])
def test_the_lattice_looks_the_same_turned_or_mirrored(resolution):
    steps = Lattice.of(Settings(), resolution).steps
    ends = steps[..., 1] + 1j * steps[..., 0]
    assert np.array_equal(np.roll(ends, -4, axis=0), ends * 1j)
    mirrored = ends[-np.arange(HEADINGS)][:, [0, 2, 1, 4, 3, 5, 7, 6, 8]]
    assert np.array_equal(mirrored, ends.conj())
    assert np.allclose(np.angle(ends[:, 0] / np.exp(1j * YAWS[:HEADINGS])), 0.0)


@pytest.mark.parametrize("seed", range(3))
def test_no_open_move_sweeps_the_footprint_over_an_obstacle(seed):
    corners = np.array([[0.45, 0.0], [0.2, 0.15], [-0.2, 0.15], [-0.1, 0.0], [-0.2, -0.15]])
    rng, planner = drawn(seed, [(50, 60)], footprint=corners.tolist(), footprint_padding=0.0)
    grid, motion = planner.grid, planner._policy.motion
    rows, columns = np.nonzero(np.pad(grid.data, 1, constant_values=100))
    spots = [(0, 0), (0, 1), (1, 0), (1, 1), (0.5, 0.5)]
    points = np.vstack(
        [np.column_stack(grid.to_world(columns - 1 + u, rows - 1 + v)) for u, v in spots]
    )
    swept = 0
    for pose in free_poses(rng, planner, 400)[1]:
        ((_, end, bumped),) = motion.outcomes(pose, str(rng.choice(ACTIONS[3:])))
        end = (*end[:2], pose[2] + math.remainder(end[2] - pose[2], math.tau))
        for x, y, yaw in np.linspace(pose, end, 0 if bumped else 9):
            outline = (corners @ [1, 1j]) * np.exp(1j * yaw) + complex(x, y)
            assert (
                not Path(np.column_stack([outline.real, outline.imag]))
                .contains_points(points)
                .any()
            )
            swept += 1
    assert swept > 1000


def aisle(closed, **settings):
    """Two 4 m rooms, joined by an aisle 0.9 m wide from y = 4 to 8 at x = 2."""
    data = np.zeros((240, 80), np.int8)
    data[80:160, :31] = data[80:160, 49:] = 100
    data[160:162] = 100 * closed
    return Planner(OccupancyMap(data, 0.05), Settings(motion="heading", footprint=CART, **settings))


def test_a_long_robot_passes_a_narrow_aisle_lengthwise_and_never_turns_in_it():
    planner = aisle(closed=False)
    plan = planner.plan((1.0, 1.5, 0.0), (3.0, 10.5, math.pi), whole_map=True)
    assert plan.status == "solved"
    assert plan.touched == len(planner._policy.motion.connected())
    assert tuple(plan.path[-1]) == (3.0, 10.5, math.pi)
    inside = plan.path[(plan.path[:, 1] > 4.0) & (plan.path[:, 1] < 8.0)]
    assert len(inside) > 15
    assert np.allclose(inside[:, 2], NORTH)
    for action in ("turn_left", "turn_right", "arc_left", "slow_arc_right"):
        assert all(bumped for _, _, bumped in planner.outcomes((2.0, 6.0, NORTH), action))
    # Facing the wrong way, it drives out of the far end to turn round.
    back = planner.plan((2.0, 6.0, SOUTH), (3.0, 10.5, math.pi))
    assert back.path[:, 1].min() < 4.0


@pytest.mark.parametrize("may_reverse", [False, True])
def test_it_backs_out_of_a_dead_end_only_if_it_may_reverse(may_reverse):
    plan = aisle(closed=True, allow_reverse=may_reverse).plan((2.0, 7.0, NORTH), (2.0, 1.5, SOUTH))
    expected = ("solved", "reverse") if may_reverse else ("unreachable", "stop")
    assert (plan.status, plan.action) == expected


def test_a_goal_that_only_reversing_could_reach_is_unreachable():
    plan = aisle(closed=True).plan((2.0, 1.5, 0.0), (2.0, 7.0, SOUTH))
    assert (plan.status, plan.action, len(plan.path)) == ("unreachable", "stop", 0)


def test_a_grid_model_makes_room_for_the_footprint_at_every_heading():
    planner = aisle(closed=False)
    planner.configure(replace(planner.settings, motion="grid8"))
    assert planner.plan((2.0, 1.5), (2.0, 10.5)).status == "unreachable"


def test_turning_is_priced_by_the_speeds():
    grid = OccupancyMap(np.zeros((60, 60), np.int8), 0.05)
    for rate in (0.5, 2.0):
        planner = Planner(grid, Settings(motion="heading", max_speed=0.5, max_turn_rate=rate))
        plan = planner.plan((1.5, 1.5, 0.0), (1.5, 1.5, NORTH))
        assert plan.action == "turn_left"
        assert plan.cost == pytest.approx(NORTH * 0.5 / rate, rel=0.01)


def test_a_robot_that_has_drifted_toward_the_aisles_wall_veers_away():
    plan = aisle(closed=False).plan((2.13, 6.0, NORTH), (2.0, 10.5, NORTH))
    assert (plan.status, plan.escaping, plan.action) == ("solved", True, "veer_left")


def test_a_policy_that_still_holds_is_followed_before_it_is_proved_again():
    planner, trip = aisle(closed=False), ((2.0, 1.5, NORTH), (2.0, 10.5, NORTH))
    before = planner.plan(*trip)
    planner.set_obstacles([(0.2, 11.8)])
    plan = planner.plan(*trip, deadline=0.0)
    assert (plan.status, plan.action) == ("not_converged", before.action)
    assert plan.upper == pytest.approx(before.upper, rel=0.01)


def test_a_whole_map_too_dear_for_single_precision_is_still_solved():
    grid = OccupancyMap(np.zeros((20, 200), np.int8), 0.05)
    planner = Planner(grid, Settings(motion="heading", tolerance=1e-4))
    plan = planner.plan((0.5, 0.5, 0.0), (9.5, 0.5), whole_map=True, deadline=120.0)
    assert plan.status == "solved"
    assert plan.touched == planner.state_count()


def test_poses_that_do_not_fit_are_refused():
    planner = aisle(closed=False)
    with pytest.raises(GoalOccupiedError, match="footprint does not fit"):
        planner.plan((2.0, 1.5, 0.0), (2.0, 6.0, 0.0))
    with pytest.raises(StartOccupiedError, match="does not fit at the start"):
        planner.plan((2.0, 6.0, 0.0), (2.0, 1.5, 0.0))
    with pytest.raises(PoseError, match="no yaw"):
        planner.plan((2.0, 1.5), (2.0, 10.5))


@pytest.mark.parametrize(
    "text",
    [
        "[[0.6, 0.3], [0.6, -0.3]]",
        "[[0,6, 0,3], [0,6, -0,3], [-0,6, 0]]",
        "[[600, 300], [600, -300], [-600, 0]]",
        "[[1, 1], [2, 1], [2, 2]]",
        "[[1, 1], [-1, -1], [1, -1], [-1, 1]]",
        "[[nan, 1], [1, 1], [0, -1]]",
        "[" * 100_000,
    ],
    ids=["two", "decimal commas", "millimetres", "off centre", "crossed", "nan", "nested"],
)
def test_a_malformed_footprint_is_refused(text):
    with pytest.raises(SettingsError, match="footprint is"):
        Settings(footprint=text)


@pytest.mark.parametrize("seed", range(10))
def test_swept_gaps_are_to_the_cells_squares(seed):
    rng = np.random.default_rng(seed)
    corners = np.array([[4.0, 0.1], [-2.0, 1.5], [-2.5, -1.0]]) + rng.normal(0, 0.3, (3, 2))
    start, end = np.array([0, 0, rng.normal()]), rng.normal(0, (2, 2, 0.3))
    end[2] += start[2]
    outline = np.linspace(corners, np.roll(corners, 1, axis=0), 200).reshape(-1, 2) @ [1, 1j]
    points = np.concatenate(
        [outline * np.exp(1j * a) + x + 1j * y for x, y, a in np.linspace(start, end, 60)]
    )
    gaps = swept_gaps(corners, np.array([start, end]), 25, 1.0)
    for (row, column), gap in np.ndenumerate(gaps):
        offsets = np.abs([points.real - column + 12, points.imag - row + 12])
        exact = np.hypot(*(offsets - 0.5).clip(0)).min()
        assert gap < 0 or (gap == pytest.approx(exact, abs=0.04) if exact < 1 else gap > 0.96)
