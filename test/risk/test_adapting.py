"""Adaptive RTDP without ROS, and saving its mask."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from risk_cases import PLAIN

from rtdp_planner import InputError, OccupancyMap, Planner, load_map
from rtdp_planner.calibration.adaptive import Adapter
from rtdp_planner.calibration.masks import save_mask

SOUTH, NORTH = np.s_[:10], np.s_[30:]
ENDS = (0.55, 1.45), (11.45, 1.45)


def aisles():
    """12 x 4 m: a rack between two aisles, of which the southern is the shorter way."""
    cells = np.zeros((40, 120), np.int8)
    cells[10:30, 20:100] = 100
    return OccupancyMap(cells, 0.1)


def puddle(value=60):
    cells = np.zeros((40, 120), np.int8)
    cells[SOUTH, 30:90] = value
    return OccupancyMap(cells, 0.1)


class Shuttle:
    """Goes to and fro by the planner's actions, slipping as `world` says, and learns."""

    def __init__(self, planner, world):
        self.planner, self.world, self.adapter = planner, world, Adapter(planner)
        self.random, self.time, self.pose = np.random.default_rng(0), 0.0, (*ENDS[0], 0.0)
        self.poses, self.commands, self.slips = [], [], []

    def trip(self, goal):
        """Returns the aisle taken."""
        poses, commands, aisle = self.poses, self.commands, None
        while not (plan := self.planner.plan(self.pose, goal)).arrived:
            self.time += 0.1
            poses.append((self.time, self.pose))
            commands.append((self.time, plan.action))
            chances, ends, bumps = zip(*self.world.outcomes(self.pose, plan.action), strict=True)
            drawn = self.random.choice(len(ends), p=np.divide(chances, sum(chances)))
            self.pose = ends[drawn]
            self.slips += [drawn > 0] if len(ends) > 1 and not bumps[drawn] else []
            if abs(self.pose[0] - 6) < 0.5:
                aisle = "south" if self.pose[1] < 2 else "north"
            if len(poses) == 20:
                self.lesson = self.adapter.learn(poses, commands)
                poses.clear()
                commands.clear()
        return aisle

    def run(self, trips):
        return [self.trip(ENDS[(number + 1) % 2]) for number in range(trips)]


def test_an_adapting_robot_comes_to_avoid_the_patch_and_remembers_it(tmp_path):
    settings = replace(PLAIN, motion="grid4", slip=0.1)
    planner, world = Planner(aisles(), settings), Planner(aisles(), settings)
    world.set_mask("slip", puddle())
    shuttle = Shuttle(planner, world)
    ways = shuttle.run(6)
    assert ways[0] == "south" and ways[-3:] == ["north"] * 3
    assert np.median(planner.terrain.slip[SOUTH, 30:90]) == pytest.approx(0.6, abs=0.12)
    assert planner.terrain.slip[NORTH].max() < 0.15 and shuttle.lesson.jumps == 0

    saved = save_mask(shuttle.lesson.mask, tmp_path / "learnt.yaml")
    restarted = Planner(aisles(), replace(settings, slip_mask=str(saved)))
    assert np.array_equal(restarted.terrain.slip, planner.terrain.slip)
    assert Shuttle(restarted, world).run(2) == ["north"] * 2


@pytest.mark.parametrize("motion", ["grid8", "heading"])
def test_an_even_floor_gives_its_slip_and_no_patch(motion):
    planner = Planner(aisles(), replace(PLAIN, motion=motion, slip=0.2, goal_tolerance=0.3))
    shuttle = Shuttle(planner, planner.variant(slip=0.05))
    shuttle.run(16)
    last = shuttle.time + 0.1, shuttle.pose
    estimate = shuttle.adapter.learn([*shuttle.poses, last], shuttle.commands).estimate
    assert estimate.moves == len(shuttle.slips) > 100 and not len(estimate.patches)
    assert estimate.slip == pytest.approx((300 * 0.2 + sum(shuttle.slips)) / (300 + estimate.moves))
    assert planner.terrain.slip.max() == pytest.approx(estimate.slip, abs=0.04)


def test_a_patch_that_has_dried_is_cleared_once_it_is_crossed():
    planner = Planner(aisles(), replace(PLAIN, motion="grid4", slip=0.1))
    world = planner.variant()
    planner.set_mask("slip", puddle(14))
    Shuttle(planner, world).run(14)
    assert np.median(planner.terrain.slip[5:10, 30:90]) < 0.135


def test_jumps_change_nothing():
    planner = Planner(aisles(), replace(PLAIN, slip=0.01))
    poses = [(k / 10, (k / 10, 0.5 + 0.6 * (k // 10 % 2), 0.0)) for k in range(101)]
    lesson = Adapter(planner).learn(poses, [(time, (1.0, 0.0, 0.0)) for time, _ in poses])
    assert (lesson.jumps, lesson.mask) == (10, None) and lesson.estimate.slip < 0.01


@pytest.mark.parametrize("fails_at", [".png", ".yaml"])
def test_a_save_that_is_cut_short_leaves_the_old_mask(tmp_path, monkeypatch, fails_at):
    file, real = save_mask(puddle(), tmp_path / "mask.yaml"), Path.replace
    other = OccupancyMap(np.full((3, 4), 30), 0.5, (1.0, -2.0, 0.0))

    def full(source, target):
        if target.suffix == fails_at:
            raise OSError(28, "No space left on device")
        return real(source, target)

    with monkeypatch.context() as patched, pytest.raises(InputError, match="No space"):
        patched.setattr(Path, "replace", full)
        save_mask(other, file)
    assert np.array_equal(load_map(file).data, puddle().data)
    assert load_map(save_mask(other, file)).geometry == other.geometry
    assert len(list(tmp_path.iterdir())) == 2
