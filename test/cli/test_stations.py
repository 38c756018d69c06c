"""Station names on the command line, and which stations a robot cannot reach."""

import json
import math
import shlex
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image, ImageSequence

from rtdp_planner.mapping.bundled import bundled_site
from rtdp_planner.mapping.site import load_site

CART = '-p motion:=heading -p "footprint:=[[0.5, 0.25], [-0.5, 0.25], [-0.5, -0.25], [0.5, -0.25]]"'
ODD = "=a $\\x$ --> <b>&\"'::"


def write_site(stations, zones=()):
    def feature(shape, coordinates, **properties):
        return {"properties": properties, "geometry": {"type": shape, "coordinates": coordinates}}

    features = [
        feature("Point", pose[:2], name=name, yaw=(*pose, None)[2])
        for name, pose in stations.items()
    ] + [
        feature("Polygon", [[[x0, y0], [x1, y0], [x1, y1], [x0, y1]]], **properties)
        for (x0, y0, x1, y1), properties in zones
    ]
    Path("site.json").write_text(json.dumps({"type": "FeatureCollection", "features": features}))


@pytest.fixture
def hall(run):
    """A hall of 8 x 6 m, with three dead ends 0.9 m wide to its east, and a closed room."""
    pixels = np.zeros((60, 120), np.uint8)
    pixels[:, :80] = pixels[50:58, 90:110] = 254
    for row in (5, 20, 35):
        pixels[row : row + 9, 80:115] = 254
    Image.fromarray(pixels[::-1]).save("hall.png")
    Path("hall.yaml").write_text(
        "image: hall.png\nresolution: 0.1\norigin: [0, 0, 0]\nnegate: 0\n"
        "occupied_thresh: 0.65\nfree_thresh: 0.196\n"
    )
    return "hall.yaml --site site.json"


def test_inspect_says_what_is_wrong_with_each_station(run, hall):
    stations = {"trap": (10.5, 0.95), "source": (10.5, 2.45), "room": (10, 5.4), "wall": (9, 1.7)}
    write_site(
        {**stations, "a": (2, 2), "b": (5, 4), "bay": (10.5, 3.95), "away": (40, 2)},
        [
            ((8, 0, 9.5, 1.6), {"kind": "one_way", "direction": "east"}),
            ((8, 1.8, 9.5, 3.1), {"kind": "one_way", "direction": "west"}),
        ],
    )
    status, report, _ = run(f"inspect {hall} --json --png site.png")
    faults = {name: text.partition(":")[0] for name, text in report["unreachable"].items()}
    assert status == 0 and faults == {
        "trap": "cannot leave",
        "source": "cannot get there",
        "room": "cannot get there or leave",
        "wall": "blocked",
        "away": "blocked",
    }
    assert report["zones"] == {"keepout": 0, "speed": 0, "one_way": 2, "slippery": 0}
    assert (np.asarray(Image.open("site.png").convert("RGB")) == (215, 25, 28)).all(axis=2).any()
    faults = run(f"inspect {hall} --start source --json")[1]["unreachable"]
    assert faults["a"] == "cannot leave" and "source" not in faults


def test_a_cart_leaves_a_dead_end_only_if_it_may_reverse(run, hall):
    write_site(
        {"in": (10.5, 0.95, 0.0), "any": (10.5, 2.45), "across": (10, 3.95, 1.57), "a": (4, 3)}
    )
    faults = run(f"inspect {hall} {CART} --json")[1]["unreachable"]
    assert faults.pop("across").startswith("blocked")
    assert faults == {"in": "cannot leave", "any": "cannot leave"}
    faults = run(f"inspect {hall} {CART} -p allow_reverse:=true --json")[1]["unreachable"]
    assert list(faults) == ["across"]


def test_a_car_needs_room_to_turn_that_a_cart_does_not(run, hall):
    write_site({"a": (4, 3), "facing a wall": (4, 5.2, math.pi / 2)})
    assert run(f"inspect {hall} {CART} --json")[1]["unreachable"] == {}
    faults = run(f"inspect {hall} {CART} -p min_turning_radius:=1.2 --json")[1]["unreachable"]
    assert faults == {"facing a wall": "cannot leave"}


def test_every_bundled_station_can_be_reached(run):
    report = run("inspect warehouse --site warehouse -p resolution:=0.2 --json")[1]
    assert len(report["stations"]) == len(load_site(bundled_site()).stations) >= 40
    assert report["unreachable"] == {}


def test_plan_goes_to_the_nearest_by_route_of_names_and_poses(run, hall):
    write_site({"7": (10.5, 0.95), "next door": (10.5, 2.45), "hall": (7, 1)})
    report = run(f"plan {hall} --start 7 --goal 'next door' hall --goal 1 5 --json")[1]
    assert (report["goal"], report["goal_index"], report["path"][-1]) == ("hall", 1, [7, 1])
    status, _, errors = run(f"plan {hall} --start 7 --goal hal")
    assert status == 2 and "if you mean 'hall'" in errors
    assert "quotes" in run(f"plan {hall} --start next door --goal hall")[2]
    for command in ("simulate --episodes 5", "compare --solvers brtdp"):
        name, _, more = command.partition(" ")
        assert run(f"{name} {hall} --start 7 --goal hall {more} --png {name}.png")[0] == 0


def test_a_tour_reaches_its_stops_in_order(run, hall):
    write_site({"a": (1, 1, 0.0), "b": (3, 1), "room": (10, 5.4)})
    status, report, _ = run(f"simulate {hall} --start a --visit b --visit 3 3 --dwell 4 --json")
    first, second = report["stops"]
    assert status == 0 and (first["stop"], second["stop"]) == ("b", [3, 3])
    assert 4 < first["seconds"] < 7 and 8 < second["seconds"] - first["seconds"] < 13
    assert second["metres"] == pytest.approx(4, abs=0.4)
    status, text, _ = run(f"simulate {hall} --start a --visit b room -p wait_timeout:=1")
    assert status == 1 and "1 of 2 stops" in text
    assert run(f"simulate {hall} --start a --visit b --rival")[0] == 2


def test_a_sites_text_stays_text(run, hall):
    write_site(
        {ODD: (2, 2), "\u202eroom": (10, 5.4)}, [((4, 4, 5, 5), {"kind": "keepout", "name": ODD})]
    )
    text = run(f"inspect {hall} --png site.svg")[1]
    assert ODD in text and "\\u202eroom" in text
    assert not list(ElementTree.parse("site.svg").iterfind(".//{*}b"))
    assert run(f"plan {hall} --start 1 1 --goal {shlex.quote(ODD)} --png trip.png")[0] == 0


def test_the_site_file_is_never_replaced(run, hall):
    write_site({"a": (2, 2)})
    status, _, errors = run(f"world {hall} --start a -o site.json")
    assert status == 2 and "replace the input" in errors


def test_a_fleet_demo_shows_who_waits_for_whom(run):
    write_site({"a": (39, 18.4), "b": (41, 18.4), "c": (43, 18.4), "d": (45, 18.4)})
    status, report, _ = run(
        "demo --robots 2 --site site.json -p resolution:=0.1 -p rate:=10.0 --json"
    )
    assert (status, report["trips"], report["contacts"]) == (0, 4, 0)
    assert max(report["waited"].values()) > 0
    frames = ImageSequence.Iterator(Image.open("demo.gif"))
    floors = (np.asarray(frame.convert("RGB"))[30:-30] for frame in frames)
    assert any((floor == (215, 25, 28)).all(axis=2).any() for floor in floors)
    assert "need 5 stations" in run("demo --robots 3 --site site.json")[2]
