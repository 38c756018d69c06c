import json
import shlex

import pytest

from rtdp_planner.cli.main import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a command line in an empty folder, and gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        try:
            status = main(shlex.split(line))
        except SystemExit as stop:
            status = stop.code
        out, err = capsys.readouterr()
        if "--json" in line and out:
            out = json.loads(out, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))
        return status, out, err

    return run
