"""Narrow stretches, sections and the order in them, without driving."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.closed_loop import hall
from rtdp_planner import OccupancyMap, Settings
from rtdp_planner.fleet.intent import SPACING, Intent
from rtdp_planner.fleet.passing import side_step
from rtdp_planner.fleet.refuge import find_refuge
from rtdp_planner.fleet.right_of_way import PATIENCE, rule
from rtdp_planner.fleet.roster import Roster
from rtdp_planner.fleet.route_costs import RouteCosts
from rtdp_planner.fleet.sections import (
    CROSSING,
    OPPOSING,
    ROOM,
    SAME,
    find_sections,
    measured,
    resampled,
)
from rtdp_planner.mapping.terrain import Terrain

HORIZON = 12


def robot(name, *corners, narrow=(5, 15), width=1.0, radius=0.3, **fields):
    """Its way is so wide between two values of x, and open elsewhere."""
    route = resampled(np.array(corners, float))
    route[:, 2] = np.where((narrow[0] <= route[:, 0]) & (route[:, 0] <= narrow[1]), width, 9.0)
    place = [(*corners[0], 0)]
    return Intent(name, sum(map(ord, name)), 0, 0, radius, 1.0, place, route, ends=True, **fields)


def ruled(me, *others):
    return rule(me, others, HORIZON, 0, True)


def claiming(me, *others):
    ruling = ruled(me, *others)
    return replace(me, cleared=ruling.cleared, claimed=ruling.claimed)


@pytest.mark.parametrize("thickness", [0.05, 3.0])
@pytest.mark.parametrize("slope", [0.0, 0.2])
def test_a_doors_width_is_measured_whatever_its_wall(thickness, slope):
    grid = hall(14, 8, (6, 0, 6 + thickness, 3.5), (6, 4.5, 6 + thickness, 8))
    terrain, slope = Terrain(grid, Settings()), slope * (thickness < 1)
    path = np.array([(2.1, 4 - 4 * slope), (12.1, 4 + 6 * slope)])
    x, _, widths = measured(path, terrain, 2.0).T
    assert widths.min() == pytest.approx(1.0, abs=0.15)
    assert (widths[(x < 4.5) | (x > 7.5 + thickness)] == 2.0).all()


def test_a_way_along_one_wall_is_not_narrow():
    grid = hall(14, 8)
    route = measured(np.array([(3, 0.4), (11, 0.4)]), Terrain(grid, Settings()), 2.0)
    assert (route[:, 2] == 2.0).all()


def test_whether_an_aisle_is_narrow_depends_on_both_sizes():
    east = robot("a", (0, 0), (20, 0), width=2.0)
    assert not find_sections(east, robot("b", (20, 0), (0, 0), width=2.0))
    assert find_sections(east, robot("b", (20, 0), (0, 0), width=2.0, radius=0.5))


def test_directions():
    east = robot("a", (0, 0), (20, 0))
    ways = [(20, 0), (0, 0)], [(10, -5), (10, 5)], [(10, -5), (10, 0), (20, 0), (20, 3)]
    found = [find_sections(east, robot("b", *way))[0].direction for way in ways]
    assert found == [OPPOSING, CROSSING, SAME]


def test_both_robots_find_the_same_sections_and_never_both_go_first():
    random, count = np.random.default_rng(0), 0
    for _ in range(300):
        pair = []
        for name in "ab":
            steps = random.integers(1, 3, (3, 1)) * 3 * np.eye(2)[random.integers(2, size=3)]
            steps *= random.choice([-1, 1], 2)
            corners = np.vstack((3 * random.integers(3, size=2), steps)) + random.uniform(0, 0.01)
            one = robot(name, *corners.cumsum(axis=0), narrow=(-99, 99), rank=random.integers(3))
            claimed = random.integers(len(one.route))
            pair.append(replace(one, claimed=claimed, cleared=min(claimed, HORIZON)))
        a, b = pair
        gaps = np.linalg.norm(a.route[:, None, :2] - b.route[:, :2], axis=2)
        mine, theirs = ruled(a, b).meetings, ruled(b, a).meetings
        covered = [row for _, s, *_ in mine for row in range(s.first, s.last + 1)]
        assert covered == np.flatnonzero((gaps < 0.6 + ROOM).any(axis=1)).tolist()
        for one, other in itertools.product(mine, theirs):
            if one.section[:4] == (*other.section[2:4], *other.section[:2]):
                count += 1
                assert not (one.yields and other.yields)
                if a.cleared > one.section.first and b.cleared > other.section.first:
                    assert one.yields or other.yields
    assert count > 100


def test_a_claim_takes_the_whole_aisle_and_a_follower_shares_it():
    west = robot("w", (17, 0), (3, 0), (0, 3), rank=1)
    leader = claiming(robot("l", (3, 0), (17, 0), (20, 3), rank=2), west)
    assert leader.route[leader.claimed - 1, 0] > 15
    assert {stop.other for stop in ruled(west, leader).holding} == {leader}
    follower = robot("f", (1.5, 0), (17, 0), (20, -3), rank=3)
    assert follower.route[claiming(follower, leader, west).claimed - 1, 0] > 15


def test_no_later_robot_passes_one_that_has_waited_long():
    west = robot("w", (17, 0), (3, 0), (0, 3), rank=1, urgent=True, waited=PATIENCE + 1)
    for rank, may_follow in ((2, False), (0, True)):
        leader = robot("l", (7, 0), (17, 0), (20, 3), rank=rank, cleared=HORIZON, claimed=50)
        follower = claiming(robot("f", (2, 0), (17, 0), (20, -3), rank=3), leader, west)
        assert (follower.route[follower.claimed - 1, 0] > 5) == may_follow


def test_a_robot_does_not_enter_an_earlier_ones_aisle_unless_it_can_leave_it():
    west, east = robot("w", (30, 0), (0, 0), rank=1), robot("e", (3, 0), (16, 0), (16, 5), rank=2)
    idle = Intent("i", 9, 0, 0, 0.3, 1.0, [(16, 1.2, 0)], stood=9.0)
    assert east.route[ruled(east, west).claimed - 1, 0] > 15
    assert east.route[ruled(east, west, idle).claimed - 1, 0] < 5


def test_the_robot_that_goes_deeper_into_a_dead_end_goes_first():
    shallow, deep = robot("a", (3, 0), (8, 0), rank=1), robot("b", (3, 2), (5, 0), (14, 0), rank=2)
    assert [stop.why for stop in ruled(shallow, deep).holding] == ["goal"]


def test_a_refuge_is_off_the_others_route_and_past_it_only_from_a_dead_end():
    terrain = Terrain(hall(12, 6, (5, 0, 12, 2.4), (5, 3.6, 12, 6)), Settings(robot_radius=0.3))
    outer, inner = robot("o", (7, 3), (11.5, 3)), robot("i", (9, 3), (1, 3))
    for me, other, past in ((outer, inner, []), (inner, outer, [outer])):
        refuge = find_refuge(terrain, me, [other], [other], None, [])
        narrow = other.route[other.route[:, 2] < 2, :2]
        assert refuge.past == past
        assert np.hypot(*(narrow - refuge.point).T).min() > 0.6 + ROOM


@pytest.mark.parametrize(("offset", "side"), [(0.0, 1), (0.5, 1), (-0.2, 1), (-0.5, -1), (2, 0)])
def test_two_robots_that_meet_step_to_the_same_hand(offset, side):
    a = robot("a", (20, 0), (30, 0), cleared=9, claimed=9)
    b = robot("b", (26, offset), (16, offset), cleared=9, claimed=9)
    assert np.sign(side_step(a, [b])) == side
    assert side_step(a, [b]) == pytest.approx(side_step(b, [a]))


def test_a_wait_is_priced_once_and_dropped_when_the_other_has_passed():
    me, costs = robot("a", (0, 0), (17, 0), (20, 3), rank=2), RouteCosts()
    seen = []
    for x in (18, 17.5, 17, 2):
        other = robot("b", (x, 0), (1, 0), (0, -5), rank=1)
        costs.note_meetings(me, [other], ruled(me, other).meetings)
        seen.append(costs.delays)
    assert seen[0][:, 3].sum() == pytest.approx(14 - 4, abs=4 * SPACING)
    assert np.array_equal(seen[0], seen[2]) and not len(seen[3])


def test_a_standing_robot_stays_priced_when_the_route_has_left_it():
    idle = Intent("i", 9, 0, 0, 0.3, 1.0, [(9, 0, 0)], stood=20.0)
    roster, costs = Roster(), RouteCosts()
    roster.hear(idle)
    for me, near in ((robot("a", (0, 0), (20, 0)), [idle]), (robot("a", (0, 0), (0, 4)), [])):
        costs.note_standing(me, me.route[-1], near, roster)
        assert costs.delays[:, [0, 1, 3]].tolist() == [[9, 0, 64]]


@pytest.mark.parametrize("rank", [0, 2])
def test_head_on_only_the_robot_that_would_shut_the_other_in_gives_way(rank):
    leaving = robot("a", (10, 0), (0, 0), rank=1, waiting_for=("b",))
    parking = robot("b", (8.5, 0), (9.8, 0), rank=rank, waiting_for=("a",))
    assert ruled(parking, leaving).give_way_to == [leaving]
    assert not ruled(leaving, parking).give_way_to


def test_no_refuge_lies_through_another_robot_on_large_cells():
    cells = np.full((7, 12), 100)
    cells[3, :11] = cells[:, 3] = 0
    terrain = Terrain(OccupancyMap(cells, 1.0), Settings(robot_radius=0.3))
    me = robot("a", (7.1, 3.5), (0.5, 3.5), narrow=(0, 12))
    other = robot("b", (5.95, 3.5), (10.5, 3.5), narrow=(0, 12))
    assert find_refuge(terrain, me, [other], [other], None, []).past == [other]


def test_a_parked_neighbour_blocks_only_a_route_that_leads_into_it():
    idle = Intent("i", 9, 0, 0, 0.3, 1.0, [(0.33, 0.62, 0)], stood=9.0)
    assert not ruled(robot("a", (0, 0), (4, 0)), idle).stops
    assert ruled(robot("a", (0, 0), (4, 3)), idle).stops


def test_the_length_of_a_body_does_not_make_an_aisle_narrow():
    ends = (0, 0), (20, 0)
    for overhang, is_narrow in ((0.0, True), (0.4, False)):
        long = {"width": 3.0, "radius": 1.0, "overhang": overhang}
        east, west = robot("a", *ends, **long), robot("b", *ends[::-1], **long)
        assert bool(find_sections(east, west)) == is_narrow


def test_the_marks_of_a_robot_do_not_make_the_way_past_it_narrow():
    terrain, path = Terrain(hall(14, 3), Settings()), np.array([(3, 0.7), (11, 0.7)])
    terrain.set_obstacles([(x, 1.4) for x in np.arange(6.5, 7.5, 0.05)])
    assert measured(path, terrain, 2.5)[:, 2].min() < 1.5
    other = robot("b", (7, 1.7), (9, 1.7), radius=0.7)
    assert (measured(path, terrain, 2.5, [other])[:, 2] == 2.5).all()
