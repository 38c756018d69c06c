"""Write the seconds of driving from each station to each, as CSV or JSON.

examples:
  rtdp-planner matrix warehouse --site warehouse -p max_speed:=1.2 > times.csv
  rtdp-planner matrix site.yaml --site site.geojson --stations dock_1 pick_a1 pack_2 --json
"""

import argparse
import csv
import logging
import math
import re
import sys

from rtdp_planner.cli import options
from rtdp_planner.cli.output import NO_ROUTE, SUCCESS, print_json
from rtdp_planner.cli.progress import compiling, progress_bar
from rtdp_planner.errors import InputError
from rtdp_planner.settings.driving import DriveSettings
from rtdp_planner.settings.files import pick

FORMAT, FORMAT_VERSION = "rtdp_planner travel times", 1

# Where a spreadsheet would find a formula. Some split cells at a semicolon, even within quotes.
_FORMULA = re.compile("(^|;)(?=[\\s\"']*[-+=@\uff0d\uff0b\uff1d\uff20])")
_log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_map(parser)
    options.add_place(parser, "stations", "a place, instead of all the site's", several=True)
    options.add_parameters(parser)


def run(arguments: argparse.Namespace) -> int:
    from rtdp_planner.planner import Planner
    from rtdp_planner.travel import travel_times

    drive = pick(DriveSettings, options.parameters(arguments))
    with compiling():
        planner = Planner(options.read_map(arguments), options.settings(arguments))
        places = arguments.stations or list(planner.site.stations)
        if not places:
            raise InputError("there are no stations; give --site with some, or --stations")
        planner.travel_times(places[:1], places[:1])
    with progress_bar("stations", total=len(places)) as bar:
        times = travel_times(planner.router(), places, places, drive, bar.update).round(2)
    names, missing = list(map(options.label, places)), times == math.inf
    if arguments.json:
        poses = list(map(planner.site.pose, places))
        report = {"format": FORMAT, "version": FORMAT_VERSION, "stations": names, "poses": poses}
        print_json(report | {"seconds": times.tolist()})
    else:
        cells = [_FORMULA.sub(r"\1'", name) for name in names]
        writer = csv.writer(sys.stdout, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
        writer.writerow(["from", *cells])
        for cell, row in zip(cells, times.tolist(), strict=True):
            writer.writerow([cell, *("" if time == math.inf else time for time in row)])
    if missing.any():
        worst = names[(missing.sum(axis=0) + missing.sum(axis=1)).argmax()]
        _log.warning("%d trips have no route, most of them to or from %s", missing.sum(), worst)
    return NO_ROUTE if missing.any() else SUCCESS
