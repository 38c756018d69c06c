"""Writes docs/parameters.md and config/params.yaml from the parameters' declarations."""

import json
import textwrap
from pathlib import Path

from rtdp_planner.settings.driving import DriveSettings
from rtdp_planner.settings.node import NodeSettings
from rtdp_planner.settings.planning import Settings
from rtdp_planner.settings.simulator import SimulatorSettings

ROOT = Path(__file__).parents[1]
PLANNER = {"Model and solver": Settings, "Node": NodeSettings, "Driving": DriveSettings}

INTRODUCTION = """\
# Parameters

<!-- Written by `python docs/generate.py` from rtdp_planner/settings. -->

The same names serve the node, `-p name:=value`, `--params-file` and `Settings(...)`.
[config/params.yaml](../config/params.yaml) is a file to start from.

`ros2 param set /rtdp_planner slip 0.1` changes one while the node runs. A value that is not
allowed, or a file that cannot be used, is refused, and the old one stays.
One that was given at start-up makes the node publish
`stop` and the state `failed` until it is set anew. A whole number may stand for a real one.
A misspelt name, or a file with no section for this node, appears under `warning` in the status.
"""


def manual():
    lines = [INTRODUCTION]
    for title, group in {**PLANNER, "Simulated robot": SimulatorSettings}.items():
        lines += [f"## {title}", "", "| Name | Default | Allowed | Meaning |", "|---|---|---|---|"]
        for name, facts in group.parameters().items():
            default = "none" if facts.default == "" else f"`{json.dumps(facts.default)}`"
            cells = f"`{name}`", default.replace('"', ""), facts.allowed, facts.help
            lines.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
        lines.append("")
    return "\n".join(lines)


def parameter_file():
    lines = [
        "# Every parameter of the planner node, at its default. Copy this file and edit the copy.",
        "# /** matches the node in any namespace.",
        "/**:",
        "  ros__parameters:",
    ]
    for title, group in PLANNER.items():
        lines += ["", f"    # ---- {title} ----"]
        for name, facts in group.parameters().items():
            allowed = f" ({facts.allowed})" if facts.limits or facts.choices else ""
            lines += [f"    # {line}" for line in textwrap.wrap(facts.help + allowed, 94)]
            lines.append(f"    {name}: {json.dumps(facts.default)}")
    return "\n".join(lines) + "\n"


FILES = {"docs/parameters.md": manual, "config/params.yaml": parameter_file}

if __name__ == "__main__":
    for name, write in FILES.items():
        (ROOT / name).write_text(write(), encoding="utf-8")
