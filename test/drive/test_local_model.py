"""The local map against plain geometry, and RTDP on the local model against trying everything."""

import math

import numpy as np
import pytest
from drive_scenes import CART, CELL, floor
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

from rtdp_planner import Planner, Settings
from rtdp_planner.drive import local_model
from rtdp_planner.drive.body import Body, Limits
from rtdp_planner.drive.contact import chance_within
from rtdp_planner.drive.cost_to_go import make_cost_to_go
from rtdp_planner.drive.local_map import (
    LocalMapper,
    frame_of,
    gap,
    with_points,
    with_smoothed_echoes,
)
from rtdp_planner.drive.local_model import LocalModel, Terms
from rtdp_planner.drive.local_planner import LocalPlanner
from rtdp_planner.mapping.terrain import Terrain
from rtdp_planner.settings.driving import DriveSettings

metres = st.floats(1.2, 2.8)


@settings(max_examples=40)
@given(metres, metres, st.floats(-3, 3), st.sampled_from([1, 2, 4]))
def test_a_discs_gap_is_to_the_faces_of_a_box_at_any_yaw_and_cell_size(u, v, map_yaw, coarse):
    fine = floor(4, 4, (1.8, 1.8, 2.2, 2.4), origin=(3, -1, map_yaw))
    grid = type(fine)(fine.data[::coarse, ::coarse], CELL * coarse, fine.origin)
    terrain, pose = (
        Terrain(grid, Settings(max_speed=2.0)),
        (*fine.to_world(u / CELL, v / CELL), 0.0),
    )
    exact = math.hypot(max(abs(u - 2.0) - 0.2, 0), max(abs(v - 2.1) - 0.3, 0))
    local = LocalMapper().cut(terrain, pose, 2.0)
    found = gap(local, Body.of(terrain.settings), *pose) + 0.22
    assert found == pytest.approx(exact, abs=0.003 if exact > 0.15 else 0.012)


@settings(max_examples=60)
@given(st.floats(-0.25, 0.25), st.floats(0.3, 0.55), st.floats(-4, 4), st.booleans())
def test_a_footprints_gap_to_a_point_errs_by_less_than_its_padding(along, out, yaw, at_end):
    terrain, pose = Terrain(floor(4, 4), Settings(**CART)), (2.0, 2.0, yaw)
    body, offset = (
        Body.of(terrain.settings),
        complex(0.3 + out, along) if at_end else complex(2 * along, out),
    )
    point = 2 + 2j + offset * np.exp(1j * yaw)
    local = with_points(
        LocalMapper().cut(terrain, pose, 2.0), body, np.array([(point.real, point.imag)])
    )
    assert gap(local, body, *pose) + body.radius == pytest.approx(out - 0.3, abs=0.025)


def test_smoothing_keeps_the_echo_of_a_corner_that_stands_out_between_marks():
    terrain, pose = Terrain(floor(4, 4), Settings(**CART)), (2.0, 2.0, 0.0)
    body, local = Body.of(terrain.settings), LocalMapper().cut(terrain, pose, 2.0)
    along = np.arange(-7, 8) * 0.015
    echoes = np.column_stack((2.7 + abs(along), 2 + along))
    marked = with_points(local, body, echoes[abs(along) > 0.04])
    joined = with_smoothed_echoes(marked, body, echoes, local)
    assert gap(joined, body, *pose) < gap(marked, body, *pose) - 0.03


def test_a_local_map_is_kept_until_the_terrain_is_edited():
    terrain, mapper, pose = Terrain(floor(4, 4), Settings()), LocalMapper(), (2.0, 2.0, 0.0)
    body, first = Body.of(terrain.settings), mapper.cut(terrain, pose, 2.0)
    assert mapper.cut(terrain, pose, 2.0) is first
    terrain.patch_map(40, 48, [[100]])
    assert gap(mapper.cut(terrain, pose, 2.0), body, *pose) == pytest.approx(0.18, abs=0.005)
    terrain.set_mask("lane", floor(4, 4, (0, 0, 4, 4), value=10))
    assert mapper.cut(terrain, pose, 2.0).lanes.any()


@given(st.floats(-3, 3), st.floats(0.001, 1))
def test_the_chance_of_closing_a_gap_is_logistic(metres, sigma):
    exact = expit(-1.7 * metres / sigma) * (metres < 4 * sigma)
    assert chance_within(metres, sigma) == pytest.approx(exact, rel=1e-3, abs=1e-8)


def model_among(tracks, backups):
    planner, pose = Planner(floor(12, 8), Settings(max_speed=1.0)), (2.0, 4.0, 0.0)
    plan = planner.plan(pose, (11, 4), whole_map=True)
    values = frame_of(planner.grid, planner.grid.box, CELL), planner.values()
    cost = make_cost_to_go(plan.cells, planner.settings, 1.0, 6.0, values)
    robot = Body.of(planner.settings), Limits.of(DriveSettings(), planner.settings)
    chooser, local = LocalPlanner(backups), LocalMapper().cut(planner.terrain, pose, 6.0)
    terms = Terms(1.0, 0.0, 12.0, 8.0, 0.2, 0.0, 5.0)
    model = LocalModel(chooser.graph, local, cost, np.reshape(tracks, (-1, 8)), *robot, terms)
    return chooser, chooser.choose(model, pose, 1.0, 0.0, backups)


def cost_of(chooser):
    """The cheapest way to the horizon among the states that were expanded, by plain recursion."""
    states, edges = chooser.graph.states, chooser.graph.edges
    costs = {local_model.END: 0.0}

    def best(state):
        if state not in costs:
            first, last = states[state]["first_edge"], states[state]["step"] >= local_model.STEPS
            ways = edges[first : first + local_model.ACTIONS] if first >= 0 else edges[:0]
            totals = (float(way["cost"]) + best(int(way["successor"])) for way in ways)
            costs[state] = (
                float(states[state]["seconds"]) if last else min(totals, default=math.inf)
            )
        return costs[state]

    return best(local_model.START)


CROWD = [(6, 4, -1, 0, 0.25, 0.03, 0.2, 0), (4, 2, 0, 1, 0.25, 0.03, 0.2, 1)]
CROWD += [(5, 7, -0.2, -1.2, 0.25, 0.03, 0.2, 2)]


def test_more_trials_find_a_safer_way_within_their_budget():
    (one, first), (many, best) = model_among(CROWD, 1), model_among(CROWD, 4000)
    assert one.backups <= 2 * local_model.STEPS + 2 and 1000 < many.backups <= 4000
    assert cost_of(many) < cost_of(one) - 1.0
    assert best.contact_probability < 0.6 * first.contact_probability
    assert len(many.trials()) > 20 * len(one.trials()) > 0


def test_on_an_empty_floor_it_goes_straight_on_at_top_speed():
    _, choice = model_among([], 200)
    assert choice.actions[0] == pytest.approx((1.0, 0.0), abs=0.02)
    assert choice.trajectory[-1] == pytest.approx((6.0, 4.0, 0.0), abs=0.1)
    assert choice.contact_probability == 0
