"""Parameter files and overrides as people write them."""

import pytest

from rtdp_planner import Settings
from rtdp_planner.errors import SettingsError
from rtdp_planner.settings.declare import Parameter
from rtdp_planner.settings.files import parse_override, pick, read_params_file

CLEAN = """rtdp_planner:
  ros__parameters:
    slip: 0.05
    bump_cost: 2.0
    seed: 7
    motion: grid4
    allow_unknown: true
"""
VALUES = {"slip": 0.05, "bump_cost": 2.0, "seed": 7, "motion": "grid4", "allow_unknown": True}
OTHER = "amcl:\n  ros__parameters:\n    slip: 9\n    plugins: [a, b]\n"


def read(folder, text, *node_name):
    path = folder / "params.yaml"
    path.write_bytes(text.encode())
    return read_params_file(path, *node_name)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff# Für Halle 2\r\n" + CLEAN.replace("\n", " # note\r\n"),
        CLEAN.replace("0.05", "5e-2").replace("2.0", "2").replace("7", "7.0"),
        CLEAN.replace("0.05", '"0.05"').replace("true", "'True'"),
        OTHER + CLEAN + "    use_sim_time: true\n    qos_overrides: {/map: {depth: 1}}\n",
        *(CLEAN.replace("rtdp_planner", name) for name in ("/**", "/*", "/**/rtdp_planner")),
        CLEAN.replace("rtdp_planner", "/robot1/rtdp_planner"),
        OTHER + "    slip: 8\n" + OTHER + CLEAN + "    seed: 7\n",
        "rtdp_planner: {ros__parameters: {slip: 0.4, seed: 7}}\n" + CLEAN.replace("seed: 7", ""),
        "/**:\n  ros__parameters: {colour: red, colour: blue}\n" + CLEAN,
        "robot1:\n  " + CLEAN.replace("\n", "\n  "),
        "/**:\n  ros__parameters: {slip: 0.4, bond_timeout: 4}\n" + CLEAN,
    ],
)
def test_spellings_give_the_same_values_in_the_same_types(tmp_path, text):
    values = read(tmp_path, text)
    assert values == VALUES
    assert all(type(values[name]) is type(VALUES[name]) for name in VALUES)


def test_a_fleets_file_needs_a_robots_name(tmp_path):
    fleet = "".join(f"/r{n}/rtdp_planner: {{ros__parameters: {{seed: {n}}}}}\n" for n in (1, 2))
    assert read(tmp_path, fleet, "/r2/rtdp_planner") == {"seed": 2}
    with pytest.raises(SettingsError, match="/r1/rtdp_planner and /r2/rtdp_planner"):
        read(tmp_path, fleet)


@pytest.mark.parametrize(
    "text, message",
    [
        (CLEAN.replace("slip", "silp"), "'silp'; the nearest is 'slip'"),
        (CLEAN.replace("slip", "silp").replace("rtdp_planner", "/**"), "nearest is 'slip'"),
        (CLEAN.replace("0.05", "0,05"), "slip is '0,05'.*decimal point"),
        (CLEAN.replace("0.05", "1.5"), "slip is 1.5; set it to a number from 0 to 0.9"),
        (CLEAN.replace("0.05", "[0.05]"), r"slip is \['0.05'\]"),
        (CLEAN.replace("7", "7.5"), "seed is 7.5; set it to a whole number"),
        (CLEAN.replace("grid4", "[grid4]"), "motion is"),
        (CLEAN.replace("rtdp_planner", "planner"), "for /planner, but none for /rtdp_planner"),
        (CLEAN.replace("ros__", "ros_"), "two underscores"),
        (CLEAN + "    slip: 0.3\n", "line 8 sets 'slip' a second time"),
        ("rtdp_planner:\n  ros__parameters: \xa0\n", r"is '\\xa0'.*plain spaces"),
        ("slip: 0.05\n", "'slip' is outside a node's parameters"),
    ],
)
def test_faults_name_the_file_and_the_cause(tmp_path, text, message):
    with pytest.raises(SettingsError, match=f"params.yaml: .*{message}"):
        read(tmp_path, text)


@pytest.mark.parametrize(
    "text, expected",
    [
        ("slip:=0", ("slip", 0.0)),
        (" tolerance := 1e-3", ("tolerance", 0.001)),
        ("allow_unknown:=False", ("allow_unknown", False)),
        ("keepout_mask:=a: #1.yaml", ("keepout_mask", "a: #1.yaml")),
        ("keepout_mask:=''", ("keepout_mask", "")),
    ],
)
def test_overrides(text, expected):
    assert parse_override(text) == expected


@pytest.mark.parametrize(
    "text, message",
    [("slip=0.1", "name:=value"), ("slip:=nan", "finite"), ("radius:=1", "'robot_radius'")],
)
def test_bad_overrides_are_refused(text, message):
    with pytest.raises(SettingsError, match=message):
        parse_override(text)


def test_a_group_takes_only_its_own_values():
    assert pick(Settings, {"slip": 0.3, "rate": 5.0}) == Settings(slip=0.3)


def test_a_magnitude_may_have_either_sign():
    braking = Parameter(1.0, "", limits=(0.05, 20.0), magnitude=True)
    assert braking.check("braking", -2.5) == braking.check("braking", 2.5) == 2.5
    with pytest.raises(SettingsError, match="of either sign"):
        braking.check("braking", -21)
