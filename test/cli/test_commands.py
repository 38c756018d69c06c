"""The command line, as its users call it."""

import io
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from rtdp_planner import Planner, Settings, load_map
from rtdp_planner.cli import compare, progress
from rtdp_planner.cli.main import COMMANDS, build_parser
from rtdp_planner.mapping.bundled import bundled_map
from rtdp_planner.render.trip_film import COLOURS
from rtdp_planner.settings.planning import SOLVERS

TRIP = "small_warehouse --start 0.5 8.5 --goal 11.5 0.5"


@pytest.fixture
def rooms(tmp_path):
    """A map at negative coordinates, with a wall that seals off its right-hand room."""
    pixels = np.full((5, 9), 254, np.uint8)
    pixels[:, 6], pixels[0, 0] = 0, 205
    Image.fromarray(pixels).save(tmp_path / "rooms.pgm")
    (tmp_path / "rooms.yaml").write_text(
        "{image: rooms.pgm, resolution: 1, origin: [-6, -4, 0], negate: 0,"
        " free_thresh: 0.196, occupied_thresh: 0.65}"
    )
    return "rooms.yaml"


def test_inspect_counts_cells(run, rooms):
    status, report, _ = run(f"inspect {rooms} --json")
    assert status == 0
    assert report == {
        "width": 9,
        "height": 5,
        "resolution": 1,
        "origin": [-6, -4, 0],
        "free": 39,
        "occupied": 5,
        "unknown": 1,
        "graded": 0,
        "x": [-6, 3],
        "y": [-4, 1],
    }
    assert "9 x 5 cells of 1 m" in run(f"inspect {rooms} --png map.png")[1]
    assert Path("map.png").read_bytes().startswith(b"\x89PNG")


def test_plan_reports_what_the_library_finds(run):
    status, report, err = run(f"plan {TRIP} --json")
    plan = Planner(load_map(bundled_map("small_warehouse"))).plan((0.5, 8.5), (11.5, 0.5))
    assert (status, err, report["status"], report["states"]) == (0, "", "solved", 79)
    for name in ("solver", "cost", "lower", "upper", "action", "touched"):
        assert report[name] == getattr(plan, name)
    assert report["path"] == plan.path.round(9).tolist() and report["cells"] == plan.cells.tolist()
    assert report["backups"] == {"trials": plan.backups[0], "heuristic": plan.backups[1]}
    assert all(report["seconds"][name] > 0 for name in ("load", "model", "solve"))

    printed = re.search(r"between (\S+) and (\S+)", run(f"plan {TRIP}")[1])
    assert plan.lower - 1e-3 <= float(printed[1]) <= plan.lower
    assert plan.upper <= float(printed[2]) <= plan.upper + 1e-3


def test_negative_coordinates_and_the_order_of_parameters(run, rooms):
    Path("a.yaml").write_text("/**: {ros__parameters: {slip: 0.5, clearance_weight: 0, rate: 5}}")
    Path("b.yaml").write_text("rtdp_planner: {ros__parameters: {slip: 0.4, motion: grid4}}")
    files = "--params-file a.yaml --params-file b.yaml"
    line = f"plan {rooms} --start -5.5 -35e-1 -1.57 --goal -.5 -0.5 -p slip:=0 {files} --json"
    status, report, _ = run(line)
    assert status == 0
    assert report["cost"] == pytest.approx(5 + 3, rel=0.01)
    assert report["path"][0][:2] == [-5.5, -3.5]


def test_no_route_is_status_one_with_valid_json_and_a_picture(run, rooms):
    trip = f"{rooms} --start -5.5 -3.5 --goal 2.5 0.5"
    status, report, _ = run(f"plan {trip} --json --png p.png --animate p.gif")
    assert (status, report["status"], report["action"]) == (1, "unreachable", "stop")
    assert (report["upper"], report["path"]) == (None, [])
    assert Path("p.png").exists()
    assert Path("p.gif").exists()
    assert run(f"plan {trip}")[0] == run(f"compare {trip} --solvers vi --png c.png")[0] == 1


def test_a_deadline_reports_what_is_proved(run):
    status, report, _ = run(f"plan {TRIP} --deadline 0 --json")
    assert (status, report["status"], report["upper"]) == (1, "not_converged", None)
    assert 0 <= report["lower"] < run(f"plan {TRIP} --json")[1]["upper"]


def test_whole_map_values_every_state(run):
    trip = "warehouse --start 29.5 3 --goal 29.5 4 --json"
    near, whole = run(f"plan {trip}")[1], run(f"plan {trip} --whole-map")[1]
    assert 20 * near["touched"] < near["states"] == whole["states"] <= whole["touched"]


@pytest.mark.parametrize(
    "line, message",
    [
        ("plan gone.yaml --start 0 0 --goal 1 1", "gone.yaml: the file cannot be opened"),
        (f"plan {TRIP} --goal 12 0.5", "12"),
        ("plan small_warehouse --start 0.5 8.5 --goal 1.5 7.5", "goal"),
        (f"plan {TRIP} --start nan 1", "'nan'"),
        (f"plan {TRIP} --start 0,5 8,5", "decimal point"),
        (f"plan {TRIP} --start 1", "no station '1'; give a pose"),
        (f"plan {TRIP} --deadline -1", "0 or more"),
        (f"plan {TRIP} -p slip:=2", "slip is 2"),
        (f"plan {TRIP} -p solvr:=vi", "nearest is 'solver'"),
        (f"plan {TRIP} -p keepout_mask:=gone.yaml", "gone.yaml"),
        (f"plan {TRIP} --params-file gone.yaml", "gone.yaml"),
        (f"plan {TRIP} --png no/such.png", "create the folder"),
        (f"plan {TRIP} --animate film.mp4", ".gif"),
        (f"compare {TRIP} --solvers astar", "solver is 'astar'"),
        ("inspect '\x1b[2J.yaml'", r"\x1b[2J.yaml"),
    ],
)
def test_bad_input_is_status_two_with_the_cause(run, line, message):
    status, out, err = run(line)
    assert (status, out) == (2, "")
    assert message in err


def test_bad_input_is_named_in_json(run):
    status, report, _ = run(f"plan {TRIP} --goal -0.01 0.5 --json")
    assert (status, report["status"], report["error"]) == (2, "error", "GoalOutsideMapError")


def test_a_film_has_a_frame_for_each_sweep(run):
    steps = []
    planner = Planner(load_map(bundled_map("small_warehouse")), Settings(heuristic="zero"))
    planner.plan((9.5, 0.5), (11.5, 0.5), on_step=steps.append)
    assert run(f"plan {TRIP} --start 9.5 0.5 --animate vi.gif")[0] == 0
    with Image.open("vi.gif") as film:
        assert film.n_frames == len(steps) + 1 > 3


def test_compared_solvers_agree(run):
    line = f"compare {TRIP} --solvers brtdp vi:zero vi:distance"
    status, report, _ = run(f"{line} --json --png gap.svg")
    results = report["results"]
    assert status == 0
    assert [row["heuristic"] for row in results] == ["wave", "zero", "distance"]
    assert max(row["lower"] for row in results) <= min(row["upper"] for row in results)
    assert all(row["gap"] <= 0.01 for row in results)
    assert "vi:zero" in Path("gap.svg").read_text(encoding="utf-8")
    assert re.search(r"vi:zero +solved +27\.\d+ +27\.\d+ +\d\.\d+% +79 ", run(line)[1])


def test_compare_runs_every_solver_unless_told_which():
    solvers = compare._solver_settings(build_parser().parse_args(shlex.split(f"compare {TRIP}")))
    assert list(solvers) == ["brtdp:wave", *(f"{name}:distance" for name in SOLVERS)]


def test_the_demo_arrives_among_people_without_contact(run):
    line = "demo -p max_speed:=1.5 -p rate:=10 -p blockage_file:=site.json --png trip.png --json"
    status, report, _ = run(line)
    assert (status, report["arrived"], report["contacts"]) == (0, True, 0)
    assert 26 < report["distance"] < 40
    assert sorted(path.name for path in Path().iterdir()) == ["trip.gif", "trip.png"]
    film, seen = Image.open(report["gif"]), set()
    for frame in range(0, film.n_frames, 5):
        film.seek(frame)
        floor = film.convert("RGB").crop((1, 40, film.width - 1, film.height - 40))
        seen |= {"#{:02x}{:02x}{:02x}".format(*rgb) for n, rgb in floor.getcolors() if n > 50}
    assert seen >= {colour for key, colour in COLOURS.items() if key != "zone"}


def test_compile_takes_one_robots_parameters_or_a_number_of_jobs(run):
    assert list(run("compile -p max_speed:=1.0 --json")[1]["seconds"]) == ["this robot"]
    assert "jobs is 0" in run("compile --jobs 0")[2]


def test_a_terminal_gets_a_progress_bar(run, monkeypatch):
    terminal, plain = io.StringIO(), progress.progress_bar
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    eager = {"delay": 0, "mininterval": 0}
    monkeypatch.setattr(progress, "progress_bar", lambda *a, **k: plain(*a, **k, **eager))
    assert run(f"plan {TRIP} -p heuristic:=zero --json")[1]["status"] == "solved"
    assert re.search(r"solving: 100%.*cost 27\.\d+ to 27\.\d+ m", terminal.getvalue())


@pytest.mark.parametrize("command", COMMANDS, ids=lambda module: module.__name__)
def test_the_examples_in_the_help_parse(command):
    examples = re.findall(r"^  rtdp-planner (.*)", command.__doc__.replace("\\\n", ""), re.M)
    assert examples
    for example in examples:
        assert (
            build_parser().parse_args(shlex.split(example.partition(" > ")[0])).run is command.run
        )


def test_inspect_runs_as_a_module_without_the_heavy_libraries():
    command = [sys.executable, "-X", "importtime", "-m", "rtdp_planner", "inspect", "warehouse"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "1200 x 900" in done.stdout
    assert "PIL" in done.stderr
    assert not re.search(r"\| +(numba|scipy|matplotlib|rclpy)\b", done.stderr)


def test_plan_reports_the_risk(run):
    report = run(f"plan {TRIP} --json")[1]
    assert report["lower"] <= report["expected_cost"] <= report["upper"]
    assert 0 < report["bump_probability"] < report["expected_bumps"]
    assert f"{report['expected_seconds']:.1f} s and" in run(f"plan {TRIP}")[1]


def test_a_risk_that_cannot_be_kept_is_no_route(run):
    status, report, _ = run(f"plan {TRIP} -p max_bump_probability:=0.001 --json")
    assert (status, report["status"], report["action"]) == (1, "too_risky", "stop")
    assert report["least_bump_probability"] > 0.001 and report["expected_bumps"] is None
    status, out, _ = run(f"simulate {TRIP} -p max_bump_probability:=0.001 --png none.png")
    assert status == 1 and "the least found is" in out


def test_simulate_is_seeded_and_sets_the_rival_in_the_same_world(run):
    line = f"simulate {TRIP} --episodes 3000 --true-slip 0.4 --rival 0 --json"
    status, report, _ = run(line)
    assert (status, report["arrived"], report["rival"]["arrived"]) == (0, 3000, 3000)
    for runs in (report, report["rival"]):
        assert abs(runs["mean_cost"] - runs["expected_cost"]) < 4 * runs["standard_error"]
        assert abs(runs["mean_bumps"] - runs["expected_bumps"]) < 4 * runs["bumps_error"]
    assert report["expected_bumps"] > run(f"plan {TRIP} --json")[1]["expected_bumps"]
    assert run(line)[1] == report != run(f"{line} -p seed:=1")[1]
    assert "predicted" in run(f"simulate {TRIP} --episodes 1 --rival --png runs.png")[1]
    assert Image.open("runs.png").width > 800


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("--episodes 0", "episodes is 0"),
        ("--episodes 99999999999", "give 1 to 10,000,000"),
        ("--true-slip 1.5", "slip is 1.5"),
        ("--rival -1", "clearance_weight is -1"),
    ],
)
def test_simulate_refuses_bad_options(run, option, words):
    status, _, err = run(f"simulate {TRIP} {option}")
    assert status == 2 and words in err


def test_heading_with_a_footprint_plans_and_simulates(run):
    trip = (
        "warehouse --start 29.5 9 0 --goal 31 10 1.57 -p motion:=heading -p resolution:=0.2 "
        "-p 'footprint:=[[0.6, 0.3], [-0.6, 0.3], [-0.6, -0.3], [0.6, -0.3]]' --json"
    )
    status, plan, _ = run(f"plan {trip} --png plan.png")
    assert status == 0 and plan["path"][-1] == [31, 10, 1.57]
    status, runs, _ = run(f"simulate {trip} --rival --png runs.png")
    assert (status, runs["arrived"], runs["rival"]["arrived"]) == (0, 1000, 1000)
    assert runs["expected_seconds"] == pytest.approx(plan["expected_seconds"])


def test_version_is_the_one_that_is_installed(run):
    setup = (Path(__file__).parents[2] / "setup.py").read_text()
    status, out, _ = run("--version")
    assert status == 0 and re.fullmatch(r"rtdp-planner \d+\.\d+\.\d+\n", out)
    assert f'"{out.split()[1]}"' in setup
