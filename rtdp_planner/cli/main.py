"""Plan on occupancy maps for a robot that slips, with proved bounds on the cost."""

import argparse
import atexit
import gc
import logging
import os
import re
import sys
from collections.abc import Sequence
from typing import Any

from rtdp_planner.cli import (
    calibrate,
    compare,
    compile,
    demo,
    inspect,
    matrix,
    plan,
    replay,
    simulate,
    world,
)
from rtdp_planner.cli.options import check_pictures
from rtdp_planner.cli.output import BAD_INPUT, print_json
from rtdp_planner.errors import PlannerError
from rtdp_planner.mapping.bundled import package_version
from rtdp_planner.settings.text import printable

# Each has add_arguments(parser) and run(arguments) -> exit status. Its docstring is its help.
COMMANDS = (inspect, plan, matrix, simulate, replay, calibrate, compare, demo, world, compile)

_INTERRUPTED, _BROKEN_PIPE = 130, 141


class _Warnings(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return f"warning: {printable(record.getMessage())}"


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        print(parser.prog, package_version())
        parser.exit()


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="rtdp-planner",
        description=__doc__,
        epilog="The exit status is 0 for success, 1 for no route and 2 for bad input.",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="print the version and exit")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for module in COMMANDS:
        summary, _, examples = (module.__doc__ or "").partition("\n\n")
        command = commands.add_parser(
            module.__name__.rpartition(".")[2],
            help=summary,
            description=summary,
            epilog=examples,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        # Before Python 3.14, argparse takes a coordinate such as -1e-3 for an option.
        command._negative_number_matcher = re.compile(r"-\.?\d|-inf")
        module.add_arguments(command)
        command.add_argument("--json", action="store_true", help="print one JSON object")
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    # Importing and compiling make millions of lasting objects, which each collection goes through.
    gc.set_threshold(200_000)
    # Otherwise the last collection, through all of numba, takes longer than most plans.
    atexit.register(gc.freeze)
    handler = logging.StreamHandler()
    handler.setFormatter(_Warnings())
    # A navigator logs why its robot stands, which the commands that run one report themselves.
    handler.addFilter(lambda record: record.name != "rtdp_planner.navigator")
    logging.basicConfig(handlers=[handler])
    try:
        check_pictures(arguments)
        status = int(arguments.run(arguments))
        sys.stdout.flush()
        return status
    except PlannerError as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
        if arguments.json:
            print_json({"status": "error", "error": type(error).__name__, "reason": str(error)})
        return BAD_INPUT
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        # Python flushes again as it exits, and would complain of the same pipe.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _BROKEN_PIPE
