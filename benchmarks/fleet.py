"""Robots that share their intents: throughput, turns in narrow places, and time for a cycle."""

import argparse
import logging
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import fleet_scenes as scenes
from benchmarks.timing import table
from rtdp_planner.cli.options import add_parameters, parameters
from rtdp_planner.render.figures import new_figure, save_figure, style_chart
from rtdp_planner.sim.fleet import Fleet, Network

LOSSY = {"loss": 0.2, "delay": 0.3}
LONGEST = 400.0  # seconds of one scene


def warehouse(options: Any, given: dict[str, Any]) -> bool:
    """A row for every tenth of the trips, so that a run which is cut short still counts."""
    network = Network(**LOSSY) if options.lossy else None
    fleet = scenes.warehouse(options.seed, network, options.robots, options.people, **given)
    random, alone = np.random.default_rng(options.seed), scenes.warehouse(0, None, 1, **given)
    pairs: list[tuple[float, float]] = []

    def rows() -> Iterator[list[object]]:
        for tenth in range(1, 11):
            before = len(fleet.endings)
            while len(fleet.endings) < options.count * tenth / 10:
                fleet.step()
            for index in random.permutation(range(before, len(fleet.endings)))[: options.alone]:
                ending = fleet.endings[index]
                pairs.append((_drive_alone(alone, ending), ending.ended - ending.began))
            now, (solo, shared) = fleet.world.time, np.sum(pairs, axis=0)
            seconds = [each.ended - each.began for each in fleet.endings]
            seconds += [now - began for _, began in fleet.under_way.values()]
            counts = f"{fleet.arrivals} of {len(fleet.endings)}", fleet.contacts
            share = f"{solo / shared:.1%} ({len(pairs)} trips)"
            yield [*counts, f"{3600 * fleet.arrivals / now:.0f}", share, f"{max(seconds):.0f} s"]

    header = ["Arrived", "Contacts", "Trips an hour", "Of the rate alone", "Longest trip"]
    table(f"{options.robots} robots, {options.people} people, {fleet.network}", header, rows())
    return _report(fleet, "warehouse")


def aisle(options: Any, given: dict[str, Any]) -> bool:
    rows, good = [], True
    for network in ({}, LOSSY):
        ratios = []
        for seed in _seeds(options):
            fleets = [scenes.aisle(seed, Network(**network), each, **given) for each in (0, 3)]
            for fleet in fleets:
                fleet.run(LONGEST)
                good &= _report(fleet, f"aisle({seed})")
            ratios.append(fleets[1].world.time / fleets[0].world.time)
        rows.append([Network(**network), f"{np.mean(ratios):.2f}x", f"{max(ratios):.2f}x"])
    table("Three each way, against one alone", ["Network", "Mean time", "Worst"], rows)
    return good


def narrow(options: Any, given: dict[str, Any]) -> bool:
    """The scenes take turns, and every other round has a lossy network."""
    path = options.folder and options.folder / scenes.MOVINGAI
    kinds = [(scenes.racks, {"path": path}), (scenes.dead_ends, {}), (scenes.doors, {})]
    good = []

    def rows() -> Iterator[list[object]]:
        for seed in _seeds(options):
            scene, more = kinds[seed % 3]
            fleet = scene(seed, Network(**LOSSY) if seed // 3 % 2 else None, **more | given)
            fleet.run(LONGEST)
            good.append(_report(fleet, f"{scene.__name__}({seed})"))
            ends = fleet.arrivals, len(fleet.endings) - fleet.arrivals, len(fleet.under_way)
            yield [seed, scene.__name__, *ends, fleet.contacts, f"{fleet.world.time:.0f} s"]

    header = ["Seed", "Scene", "Arrived", "Failed", "Not ended", "Contacts", "Time"]
    table("Aisles one robot wide, dead ends and doors", header, rows())
    return all(good)


def cycle(options: Any, given: dict[str, Any]) -> bool:
    """CPU time of the robots in the first hall, in `step`, `hear` and `intent`."""

    def row(count: int, each: int) -> list[object]:
        fleet, spent = scenes.halls(options.seed, count, each, **given), [0.0]
        fleet.run(1.0)
        for trip in list(fleet.trips.values())[:each]:
            for name in ("step", "hear", "intent"):
                setattr(trip.navigator, name, _timed(getattr(trip.navigator, name), spent))
        fleet.run(2.0)
        return [count * each, each - 1, f"{1000 * spent[0] * trip.dt / 2.0 / each:.2f} ms"]

    sizes = (1, 10), (3, 10), (10, 10), (10, 3), (1, 30)
    table("A robot's cycle", ["Robots", "Neighbours", "Mean"], (row(*size) for size in sizes))
    return True


def plot(options: Any, given: dict[str, Any]) -> bool:
    """A trip that is under way counts by the share of its route that is done."""
    rates: dict[str, list[float]] = {"with intents": [], "without": []}

    def rows() -> Iterator[list[object]]:
        for robots in options.sizes:
            for (name, rate), loss in zip(rates.items(), (0.0, 1.0), strict=True):
                fleet = scenes.warehouse(options.seed, Network(loss), robots, **given)
                rate.append(3600 * _trips_in(fleet, options.seconds) / options.seconds)
                yield [robots, name, f"{rate[-1]:.0f}", fleet.contacts]

    table("Throughput", ["Robots", "", "Trips an hour", "Contacts"], rows())
    axes = (figure := new_figure(6, 3.4)).subplots()
    for (name, rate), style in zip(rates.items(), ("o-", "x--"), strict=True):
        axes.plot([0, *options.sizes], [0, *rate], style, label=name, markevery=slice(1, None))
    style_chart(axes, "Robots", "Trips an hour")
    axes.legend()
    save_figure(figure, options.output)
    return True


def _trips_in(fleet: Fleet, seconds: float) -> float:
    longest: dict[tuple[str, float], float] = {}
    shares: dict[str, float] = {}
    while fleet.world.time < seconds:
        fleet.step()
        shares = {name: shares.get(name, 0.0) for name in fleet.under_way}
        for name, (_, began) in fleet.under_way.items():
            if left := fleet.trips[name].command.metres_left:
                shares[name] = max(1 - left / longest.setdefault((name, began), left), 0.0)
    return fleet.arrivals + sum(shares.values())


def _drive_alone(fleet: Fleet, ending: Any) -> float:
    """The seconds that the only robot of a fleet takes for the same trip."""
    (trip,), began = fleet.trips.values(), fleet.world.time
    trip.robot.place(ending.start)
    trip.navigator.set_goal(ending.goal)
    trip.step()
    while not trip.done:
        trip.step()
    return fleet.world.time - began


def _timed(function: Callable[..., Any], spent: list[float]) -> Callable[..., Any]:
    def timed(*arguments: Any) -> Any:
        began = time.thread_time()
        result = function(*arguments)
        spent[0] += time.thread_time() - began
        return result

    return timed


def _seeds(options: Any) -> range:
    return range(options.seed, options.seed + options.count)


def _report(fleet: Fleet, title: str) -> bool:
    """Print what went wrong, and say whether nothing did."""
    ended = [(each.name, each.command) for each in fleet.endings]
    problems = [f"{name}: {end.reason}" for name, end in ended if end.state != "arrived"]
    for name, trip in fleet.trips.items():
        problems += [f"{name}: {each}" for each in trip.robot.contact_log if each.kind != "person"]
        if name in fleet.under_way and fleet.world.time - fleet.under_way[name][1] > LONGEST / 2:
            problems.append(f"{name} is still under way: {trip.command.reason}")
    for problem in problems:
        print(f"{title}: {problem}", file=sys.stderr)
    return not problems


def main(arguments: list[str] | None = None) -> int:
    """The status is 1 if a robot touched anything but a person, or did not arrive."""
    parts = {part.__name__: part for part in (warehouse, aisle, narrow, cycle, plot)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("folder", nargs="?", type=Path, help=f"narrow: holds {scenes.MOVINGAI}")
    parser.add_argument("--count", type=int, default=10, help="of trips, or of seeds")
    parser.add_argument("--seed", type=int, default=0, help="the first one")
    parser.add_argument("--robots", type=int, default=20, help="warehouse")
    parser.add_argument("--people", type=int, default=0, help="warehouse")
    parser.add_argument("--lossy", action="store_true", help="warehouse: 20%% lost, 0.3 s late")
    parser.add_argument("--alone", type=int, default=15, help="warehouse: trips redriven a row")
    parser.add_argument("--sizes", type=int, nargs="+", default=[5, 10, 20, 40], help="plot")
    parser.add_argument("--seconds", type=float, default=120.0, help="plot: of each run")
    parser.add_argument("--output", default="fleet_throughput.png", help="plot")
    add_parameters(parser)
    options = parser.parse_args(arguments)
    logging.getLogger("rtdp_planner").setLevel(logging.ERROR)
    return int(not parts[options.part](options, parameters(options)))


if __name__ == "__main__":
    sys.exit(main())
