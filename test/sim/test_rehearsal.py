"""Once a navigator is ready, no trip needs a kernel that it has not loaded."""

import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from rtdp_planner import Navigator, OccupancyMap
from rtdp_planner.errors import InputError
from rtdp_planner.navigation.worker import Worker
from rtdp_planner.sim import rehearsal
from rtdp_planner.sim.people import Walkers
from rtdp_planner.sim.robot import SimulatedRobot
from rtdp_planner.sim.sensors import DepthCamera, Laser
from rtdp_planner.sim.trip import Trip

KERNEL = re.compile(r"^@kernel\ndef (\w+)", re.MULTILINE)
FOR_TABLES = re.compile(r"solvers\.(asynchronous|banded|small_tables)\.|mdp\.graph\._cascade")


class ThreadInTurn(Worker):
    """The navigator acts as it does with a planning thread, and the run still repeats."""

    threaded = True


def loaded_kernels():
    modules = [module for name, module in sys.modules.items() if name.startswith("rtdp_planner.")]
    kernels = [k for module in modules for k in vars(module).values() if hasattr(k, "py_func")]
    return {f"{k.py_func.__module__}.{k.__name__}{s}" for k in kernels for s in k.signatures}


def patch(value, rows, columns, origin=(0.0, 0.0, 0.0)):
    cells = np.zeros((60, 100), np.int8)
    cells[slice(*rows), slice(*columns)] = value
    return OccupancyMap(cells, 0.1, origin)


def drive_with_every_feature(vehicle):
    """Prints each kernel that was loaded or compiled after the navigator was ready."""
    grid, limits = patch(100, (0, 10), (40, 50)), {"max_speed": 1.0, "max_acceleration": 1.0}
    navigator = Navigator(grid, ThreadInTurn(), **rehearsal.VEHICLES[vehicle], **limits, adapt=True)
    rehearsal.warm_up_simulator()
    ready = loaded_kernels()
    assert len(ready) > 40
    robot = SimulatedRobot(grid, navigator.settings, (1, 3, 0), sensors=[Laser(), DepthCamera()])
    robot.set_boxes([(3.5, 3.3, 0.4, 0.4)])
    robot.world.add(Walkers([[(5.0, 5.5), (5.0, 4.0)]], 1.0))
    trip = Trip(navigator, robot, (6.0, 2.5, 0.3))
    edits = {
        "keepout": patch(100, (50, 60), (0, 20)),
        "speed": patch(30, (0, 60), (20, 25)),
        "slip": patch(40, (0, 60), (25, 35)),
        "lane": patch(10, (0, 60), (30, 40)),
        "costmap": patch(100, (0, 3), (70, 80), (0.03, 0.0, 0.1)),
        "map": patch(-1, (0, 10), (40, 50)),
    }
    for name, cells in edits.items():
        trip.run(0.5)
        navigator.set_grid(trip.time, name, cells)
    navigator.patch_grid(trip.time, "map", 58, 58, [[100]])
    navigator.observe_tracks(trip.time, [(9.0, 5.0, -0.1, 0.0, 0.3)])
    trip.run(0.3)
    own, shift = navigator.intent(), np.array([3, 1.5, 0])
    moved = {"trajectory": own.trajectory + shift, "route": own.route[::-1] + shift}
    assert not navigator.hear(replace(own, name="other", sender=1, **moved))
    navigator.go_to_nearest([trip.goal, (9.0, 5.0)])
    assert navigator.find_path((6, 4, 0), (8, 4, 0), 5.0).result().plan.path.size
    for view in (lambda p: p.values(), lambda p: p.arrows(4), lambda p: p.visited()):
        navigator.call(view).result()
    assert trip.run(60), trip.command.reason
    print(*sorted(loaded_kernels() - ready), sep="\n", end="")


def rehearse_all():
    """Prints each module that has a kernel which no rehearsal calls."""
    for rehearse in rehearsal.parts().values():
        rehearse()
    root, names = Path(rehearsal.__file__).parents[2], set()
    for path in (root / "rtdp_planner").rglob("*.py"):
        module = ".".join(path.relative_to(root).with_suffix("").parts)
        names |= {f"{module}.{name}" for name in KERNEL.findall(path.read_text(encoding="utf-8"))}
    print(*sorted(names - {kernel.partition("(")[0] for kernel in loaded_kernels()}))


def output_of(call):
    # As a script it would import colcon's installed copy, and compile every kernel once more.
    code = f"import runpy; exec({call!r}, runpy.run_path({__file__!r}))"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return run.stdout


@pytest.mark.parametrize("vehicle", rehearsal.VEHICLES)
def test_no_kernel_is_loaded_during_a_trip(vehicle):
    assert output_of(f"drive_with_every_feature({vehicle!r})") == ""


def test_set_up_compiles_every_kernel_that_plans_on_a_map():
    left_out = output_of("rehearse_all()").split()
    assert [name for name in left_out if not FOR_TABLES.search(name)] == []


def test_a_number_of_jobs_below_one_is_refused():
    with pytest.raises(InputError, match="jobs is 0"):
        next(rehearsal.compile_all(0))
