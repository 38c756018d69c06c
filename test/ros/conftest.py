"""Fixtures for the tests that run real nodes over real DDS."""

from importlib.util import find_spec
from pathlib import Path

import pytest

# test_packaging.py reports this as a skip.
collect_ignore_glob = [] if find_spec("rclpy") else ["test_ros_*.py"]


@pytest.fixture(scope="session")
def host():
    """One planner process for most tests, as starting one takes seconds."""
    from rtdp_planner.ros.probe import Probe

    # As a script it would import colcon's installed copy, and compile every kernel once more.
    script = str(Path(__file__).with_name("faulty_node.py"))
    code = f"import runpy; runpy.run_path({script!r}, run_name='__main__')"
    with Probe(keep=1) as probe:
        probe.start(["-c", code], autostart=False)
        yield probe


@pytest.fixture
def site(host):
    """The shared planner, cleaned up and configured afresh, with no map and no pose."""
    from rig import Site

    with Site(host.namespace) as site:
        site.processes.append(host.processes[0])  # so that its death ends every wait
        try:
            site.reset()
            yield site
        finally:
            assert site.processes.pop(0).poll() is None


@pytest.fixture
def depot(site):
    """The same with a map, and a robot that stands in front of the south aisle."""
    site.open()
    return site


@pytest.fixture
def fresh():
    """An empty namespace, for tests that start their own processes."""
    from rig import Site

    with Site() as site:
        yield site
