"""Compile the planner's kernels now, so that no later start waits for them.

examples:
  rtdp-planner compile
  rtdp-planner compile --params-file robot.yaml
"""

import argparse
from time import monotonic

from rtdp_planner.cli import options
from rtdp_planner.cli.output import SUCCESS, print_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--jobs", type=int, metavar="N", help="processes (default: one a core, and at most 4)"
    )
    options.add_parameters(parser, site=False)


def run(arguments: argparse.Namespace) -> int:
    from rtdp_planner.navigation.route_planner import compile_kernels
    from rtdp_planner.sim.rehearsal import compile_all

    if arguments.param or arguments.params_file:
        began = monotonic()
        compile_kernels(options.settings(arguments))
        parts = iter([("this robot", monotonic() - began)])
    else:
        parts = compile_all(arguments.jobs)
    done = {}
    for name, done[name] in parts:
        if not arguments.json:
            print(f"{name}: {done[name]:.1f} s", flush=True)
    if arguments.json:
        print_json({"seconds": done})
    return SUCCESS
