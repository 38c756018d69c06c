"""Run a recording through the navigator, and show why the robot slowed or stopped.

examples:
  rtdp-planner replay shift_bag --params-file robot.yaml --png why.png --animate why.gif
  rtdp-planner replay run.mcap --map site.yaml --goal 9 4 --begin 120 --end 180
"""

import argparse
import math
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rtdp_planner.cli import options
from rtdp_planner.cli.output import SUCCESS, print_json, print_table
from rtdp_planner.cli.progress import compiling, progress_bar
from rtdp_planner.settings.files import pick
from rtdp_planner.settings.node import NodeSettings

if TYPE_CHECKING:
    from rtdp_planner.render.trip_film import Snapshot
    from rtdp_planner.replay.player import Player
    from rtdp_planner.replay.timeline import Moment, Span

_MOST_FRAMES, _MOST_MOMENTS = 400, 4000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_bag(parser, "the map (default: the bag's)")
    options.add_place(parser, "goal", "the goals in order (default: the bag's)", True)
    for name, default in (("begin", 0.0), ("end", math.inf)):
        parser.add_argument(
            f"--{name}",
            type=options.seconds,
            default=default,
            metavar="SECONDS",
            help=f"when to {name}, from the start of the bag",
        )
    options.add_parameters(parser)
    parser.add_argument("--png", metavar="FILE", help="draw the timeline, and the trail by cause")
    parser.add_argument("--animate", metavar="FILE", help="film it, as a .gif")


def run(arguments: argparse.Namespace) -> int:
    from rtdp_planner.calibration.bags import Bag, BagError, Frames
    from rtdp_planner.render.recording import Sampler
    from rtdp_planner.replay.player import Player
    from rtdp_planner.replay.timeline import Timeline

    node = pick(NodeSettings, options.parameters(arguments))
    arguments.map = arguments.map or node.map
    grid = options.read_map(arguments) if arguments.map else None
    given, begin, end = options.simulated_parameters(arguments), arguments.begin, arguments.end
    moments, snapshots = Sampler["Moment"](_MOST_MOMENTS), Sampler["Snapshot"](_MOST_FRAMES)
    seconds: dict[str, float] = Counter()  # type: ignore[assignment]
    with Bag(arguments.bag, Frames(node.map_frame, node.base_frame)) as bag:
        with compiling():
            player = Player(bag, grid, arguments.goal or (), arguments.poses, **given)
        timeline, length = Timeline(player.period), bag.end - bag.start
        with progress_bar("replaying", total=round(min(end, length) - begin), unit="s") as bar:
            for moment in player.play(begin, end):
                timeline.add(moment)
                seconds[moment.cause.kind] += player.period
                moments.offer(lambda: moment)  # noqa: B023
                if arguments.animate:
                    snapshots.offer(lambda: _snapshot(player, moment))  # noqa: B023
                bar.update(int(moment.time - begin) - bar.n)
    if not moments.items:
        raise BagError(
            f"the bag has no usable pose from {begin:g} to {min(end, length):g} s; it lasts "
            f"{length:.1f} s, and --begin and --end count from its start"
        )
    terrain = player.navigator.planner.terrain
    if arguments.png:
        from rtdp_planner.render.timeline import save_timeline

        save_timeline(arguments.png, terrain, moments.items, Path(arguments.bag).name)
    if arguments.animate:
        from rtdp_planner.render.trip_film import save_trip_film

        body = terrain.settings.robot_radius, terrain.settings.corners
        with progress_bar("drawing", total=len(snapshots.items), unit="frame") as bar:
            film = arguments.animate, terrain.given, snapshots.items
            save_trip_film(*film, *body, bar.update, terrain.site)
    spans, inputs = list(map(_span, timeline)), player.inputs
    if arguments.json:
        topics = {"poses": inputs.poses, "sensors": inputs.sensors, "goals": [*inputs.goals]}
        print_json({"start_time": bag.start, **topics, "seconds": seconds, "timeline": spans})
    else:
        layout = (
            "{begin:.1f}",
            "{end:.1f}",
            "{speed:.2f}",
            "{recorded_speed:.2f}",
            "{kind}",
            "{reason}",
        )
        rows = ([cell.format(**span) for cell in layout] for span in spans)
        print_table([("from (s)", "to", "m/s", "recorded", "cause", ""), *rows], ">>>><<")
        totals = sorted(seconds.items(), key=lambda total: -total[1])
        print("in all:", ", ".join(f"{kind} {total:.1f} s" for kind, total in totals))
    return SUCCESS


def _span(span: "Span") -> dict[str, Any]:
    _, pose, speed, _, cause = span.slowest
    times = {"begin": round(span.begin, 3), "end": round(span.end, 3)}
    speeds = {"speed": speed, "recorded_speed": span.recorded_speed, "pose": pose}
    return {**times, "kind": cause.kind, "reason": cause.text, "point": cause.point, **speeds}


def _snapshot(player: "Player", moment: "Moment") -> "Snapshot":
    import numpy as np

    from rtdp_planner.render.trip_film import Snapshot

    navigator, cause = player.navigator, moment.cause
    command, tracks = navigator.command, navigator.tracks(moment.time)
    echoes = np.concatenate([np.empty((0, 2)), *player.inputs.echoes.values()]) @ (1, 1j)
    echoes = complex(*moment.pose[:2]) + echoes * np.exp(1j * moment.pose[2])
    return Snapshot(
        moment.time,
        moment.pose,
        f"{moment.speed:.1f} m/s, recorded {moment.recorded_speed:.1f}    {cause.text}",
        people=tracks[:, :5],
        tracks=tracks,
        trajectory=() if command.trajectory is None else command.trajectory,
        route=command.plan.path if command.plan else (),
        echoes=np.column_stack([echoes.real, echoes.imag]),
        cause=cause.point or (),
    )
