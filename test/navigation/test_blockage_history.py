import json
import math

import numpy as np
import pytest

from rtdp_planner.errors import InputError
from rtdp_planner.navigation.blockage_history import MAX_DURATIONS, MAX_PLACES, BlockageHistory

DOOR, AISLE = (5.0, 0.0), (40.0, 0.0)


def drive(history, y=0.0, step=1.0):
    """Past the door and back by another way."""
    for x in np.arange(-0.3, 12, step):
        history.passed((x, y))
    history.passed((0.0, 30.0))


@pytest.mark.parametrize("detour", [45, 60, 120])
def test_a_door_is_waited_for_and_a_pallet_is_not(detour):
    assert 14 < BlockageHistory().patience(DOOR, detour) < 45


def test_short_and_infinite_detours():
    history = BlockageHistory()
    assert history.patience(DOOR, 3.0) == history.patience(DOOR, 0.0) == 0.0
    assert history.patience(DOOR, math.inf) == math.inf
    assert history.patience(DOOR, 3.0, waited=7.0) == 7.0
    assert history.patience(DOOR, 60.0, waited=1e7) == 1e7
    assert history.patience(DOOR, 1e5) > 1000


def test_the_expected_wait_grows_once_it_cannot_be_a_person():
    history = BlockageHistory()
    assert 5 < history.expected_wait(DOOR, 0.0) < 20
    assert history.expected_wait(DOOR, 60.0) > 200
    assert history.expected_wait(DOOR, 1e7) == 0.0


def test_each_place_learns_its_own_durations():
    history = BlockageHistory()
    for _ in range(8):
        history.record(DOOR, 0.5, 40.0, True)
        history.record(AISLE, 0.5, history.patience(AISLE, 80.0), False, 80.0)
    assert history.patience((5.3, 0.2), 80.0) > 45
    assert history.expected_wait(DOOR, 10.0) == pytest.approx(30, abs=8)
    assert history.patience(AISLE, 80.0) == 0.0
    assert history.patience((90.0, 0.0), 80.0) > 12


def test_a_new_place_starts_from_the_rest_of_the_site():
    history = BlockageHistory()
    for place in range(20):
        for _ in range(3):
            history.record((10.0 * place, 50.0), 0.5, 600.0, True)
    assert history.patience(DOOR, 40.0) == 0.0


@pytest.mark.parametrize("step", [0.3, 1.0, 2.5])
def test_a_delay_is_the_loss_shared_among_the_visits(step):
    history = BlockageHistory()
    for _ in range(3):
        drive(history, step=step)
    history.record(DOOR, 0.3, 200.0, True)
    for _ in range(5):  # The first of these is the visit that was blocked.
        drive(history, step=step)
        drive(history, y=1.5, step=step)
    history.record(DOOR, 0.3, 20.0, False, detour_seconds=400.0)
    assert history.delays().tolist() == [[*DOOR, 0.3, pytest.approx(620 / 11, rel=0.04)]]


def test_evidence_fades_with_driving_and_versions_are_few():
    history = BlockageHistory()
    history.record(AISLE, 0.5, 20.0, False, 40.0)
    for _ in range(1000):
        history.passed((0.0, 0.0))
    assert history.version == 1 and history.delays()[0, 3] == pytest.approx(20.0)
    for second in range(5 * 3600):
        history.passed((second % 2, 0.0))
    assert history.delays().shape == (0, 4) and history.version < 20


def test_its_size_is_bounded_and_it_reloads_whole(tmp_path):
    history, random = BlockageHistory(tmp_path / "history.json"), np.random.default_rng(0)
    for place in [*range(300), *[7] * 50]:
        history.record((5.0 * place, 0), 0.5, random.uniform(5, 99), random.random() < 0.5, 50.0)
    history.save()
    history.save()
    places = json.loads(history.path.read_text())["places"]
    assert len(places) == MAX_PLACES
    assert max(len(place["durations"]) for place in places) == MAX_DURATIONS
    again = BlockageHistory(history.path)
    assert np.allclose(again.delays(), history.delays(), rtol=0.25, atol=0.5)
    assert again.expected_wait((35, 0), 3.0) == history.expected_wait((35, 0), 3.0)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "version 2"),
        ('"x": 5.0', '"x": NaN', "damaged"),
        ('"radius": 0.5', '"radius": -1', "damaged"),
        ("[[9.0, true]]", "[]", "damaged"),
        ("blockage history", "something", "not a blockage history"),
        ("{", "image: map.pgm", "not a blockage history"),
    ],
)
def test_a_bad_file_is_refused_and_never_replaced(tmp_path, old, new, message):
    history = BlockageHistory(file := tmp_path / "history.json")
    history.record(DOOR, 0.5, 9.0, True)
    history.save()
    file.write_text(text := file.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        BlockageHistory(file)
    with pytest.raises(InputError, match="edited"):
        history.save()
    assert file.read_text() == text


def losses(seed, trips=150):
    """Seconds lost after 50 trips beyond a robot that knows: learnt, and by the best fixed wait."""
    random, history, events = np.random.default_rng(seed), BlockageHistory(), []
    medians = [15.0] * 6 + [600.0] * 6
    detours = random.uniform(15, 150, len(medians))
    learnt = 0.0
    for trip in range(trips):
        for place in np.flatnonzero(random.random(len(medians)) < 0.08):
            where, detour = (10.0 * place, 0.0), detours[place]
            seconds, wait = random.exponential(medians[place]), history.patience(where, detour)
            history.record(where, 0.5, min(seconds, wait), seconds <= wait, detour)
            if trip >= 50:
                learnt += seconds if seconds <= wait else wait + detour
                events.append((seconds, detour))
    seconds, detour = np.array(events).T
    fixed = min(np.where(seconds <= wait, seconds, wait + detour).sum() for wait in range(200))
    known = np.minimum(seconds, detour).sum()
    return learnt - known, fixed - known


def test_after_fifty_trips_it_beats_the_best_fixed_wait():
    learnt, fixed = np.sum([losses(seed) for seed in range(5)], axis=0)
    assert learnt < 0.8 * fixed
