"""On a computer that holds up the control loop, the robot drives slower and never stops hard."""

import threading
import tracemalloc
from contextlib import contextmanager

import numpy as np
import pytest
from drive_scenes import CART, floor, trip_on

from rtdp_planner import Navigator
from rtdp_planner.navigation.worker import PlanningThread

LIMITS = {"max_speed": 1.5, "max_acceleration": 1.0, "max_deceleration": 1.5}
CORNER = floor(9, 6, (0, 2.2, 6.5, 6))
VEHICLES = {"round": {}, "cart": CART, "car": {**CART, "min_turning_radius": 0.8}}


def drive_with_stalls(trip, gaps):
    """Rows of the seconds since the last command, and the next one's speed."""
    rows, gap = [], trip.dt
    while not trip.done:
        assert trip.robot.world.time < 90, trip.command.reason
        trip._decide()
        trip.commands.append(trip.command.velocity)
        rows.append((gap, trip.command.velocity.speed))
        gap = gaps()
        trip.robot.drive(trip.command.velocity, gap)
        trip.robot.world.advance(gap)
    return np.array(rows).T


@pytest.mark.parametrize("vehicle", VEHICLES)
def test_a_robot_whose_cycles_come_late_arrives_slower_and_within_its_limits(vehicle):
    trip = trip_on(CORNER, (1, 1.1, 0), (7.7, 4.8, 1.57), **LIMITS, **VEHICLES[vehicle])
    random = np.random.default_rng(0)
    gaps, speeds = drive_with_stalls(trip, lambda: random.choice([0.05, 0.1, 0.1, 0.3, 0.4]))
    assert trip.arrived and trip.robot.contacts == 0
    assert (-np.diff(speeds) <= 1.5 * gaps[1:] + 1e-6).all()
    assert 0.3 < np.percentile(speeds, 80) < 0.5


def test_the_top_speed_returns_after_one_stall():
    trip = trip_on(floor(24, 3), (1, 1.5, 0), (23, 1.5), **LIMITS)
    gaps = iter([0.05] * 50 + [0.45] + [0.05] * 2000)
    speeds = drive_with_stalls(trip, lambda: next(gaps))[1]
    assert speeds[50] == 1.5 and speeds[50:100].min() < 0.7 and speeds[150:].max() == 1.5


def test_a_new_map_is_not_copied_under_the_lock():
    peaks, worker, release = [], PlanningThread(), threading.Event()
    worker.submit(release.wait)

    @contextmanager
    def lock():
        tracemalloc.start()
        yield
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()

    navigator = Navigator(None, worker)
    for name in ("map", "keepout", "costmap", "map"):
        navigator.set_grid(0.0, name, floor(50, 50, (0, 0, 1, 1 + len(peaks))), lock())
        navigator._planning.routes.edits.clear()
    worker.close()
    release.set()
    assert len(peaks) == 4 and max(peaks) < 100_000
