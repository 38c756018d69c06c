"""These tests need Gazebo, and take minutes. `make test-gazebo` runs them."""

import os

import pytest


@pytest.fixture
def simulation(tmp_path, monkeypatch):
    """Call it with a world file for a running `Rig`, whose traffic stays on this machine."""
    prefix = os.environ.get("RTDP_PLANNER_GAZEBO")
    if not prefix:
        pytest.skip("Gazebo is not set up; run `make test-gazebo`")
    from gazebo_rig import Rig

    monkeypatch.setenv("ROS_DOMAIN_ID", str(215 + os.getpid() % 15))
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    monkeypatch.setenv("ROS_LOCALHOST_ONLY", "1")  # Humble's name for the same
    return lambda world: Rig(prefix, world, tmp_path)
