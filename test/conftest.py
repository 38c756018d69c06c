"""Fixtures for every test."""

import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of other people's maps and reference costs, which is not part of the project."""
    default = Path(__file__).resolve().parents[2] / "shared"
    folder = Path(os.environ.get("RTDP_PLANNER_DATA", default))
    if not (folder / "maps").is_dir():
        pytest.skip(f"the outside maps are not in {folder}; set RTDP_PLANNER_DATA to their folder")
    return folder
