import csv
import io
import json
import runpy
from pathlib import Path

import numpy as np
import pytest

THREE = "matrix warehouse --site warehouse --stations dock_1 pick_a1 pack_2"


def site_file(stations):
    features = [
        {
            "type": "Feature",
            "properties": {"kind": "station", "name": name},
            "geometry": {"type": "Point", "coordinates": point},
        }
        for name, point in stations.items()
    ]
    Path("s.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))


def test_csv_and_json_give_the_same_times_for_the_robot_s_limits(run):
    status, out, _ = run(THREE)
    header, *rows = csv.reader(io.StringIO(out))
    report = run(f"{THREE} --json")[1]
    assert status == 0
    assert report["version"] == 1
    assert header[1:] == [row[0] for row in rows] == report["stations"]
    assert [list(map(float, row[1:])) for row in rows] == report["seconds"]
    slow = run(f"{THREE} --json -p max_acceleration:=0.05")[1]["seconds"]
    assert np.subtract(slow, report["seconds"])[~np.eye(3, dtype=bool)].min() > 2


def test_names_stay_text_and_no_route_is_empty_or_null(run):
    names = ["=1+1", "+a", "-b", "@c", 'd;=2,"e"', "plain"]
    site_file(
        {name: [29.5, 3.0 + index / 2] for index, name in enumerate(names)} | {"wall": [0.01, 0.01]}
    )
    status, out, _ = run("matrix warehouse --site s.geojson")
    header, *rows = csv.reader(io.StringIO(out))
    assert status == 1
    assert header[1:-1] == ["'=1+1", "'+a", "'-b", "'@c", 'd;\'=2,"e"', "plain"]
    assert [row[0] for row in rows] == header[1:]
    assert [row[-1] for row in rows[:-1]] == [""] * len(names)
    report = run("matrix warehouse --site s.geojson --json")[1]
    assert report["stations"][:-1] == names
    assert report["seconds"][0][-1] is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "give --site"),
        ("--site warehouse --stations dock_1 dok_2", "dok_2"),
        ("--site s.geojson", "station 'far'"),
        ("--site warehouse --stations" + " dock_1" * 1001, "up to 1000"),
    ],
    ids=["none", "unknown", "off the map", "too many"],
)
def test_bad_stations_are_refused(run, options, message):
    site_file({"near": [29.5, 3.0], "far": [500.0, 3.0]})
    status, out, err = run(f"matrix warehouse {options}")
    assert (status, out) == (2, "")
    assert message in err


def test_the_example_finds_the_quickest_tour():
    pytest.importorskip("pyvrp")
    example = runpy.run_path(str(Path(__file__).resolve().parents[2] / "examples/pick_tour.py"))
    seconds = np.full((5, 5), 10.0) - 10 * np.eye(5)
    seconds[[0, 3, 1, 4, 2], [3, 1, 4, 2, 0]] = 1.0
    assert example["quickest_order"](seconds) == [0, 3, 1, 4, 2, 0]
