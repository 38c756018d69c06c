"""The nodes that a probe starts answer it, however slow discovery is."""

import subprocess
import sys

# In a process and a domain of its own, so that no other test waits for this discovery.
_PROGRAM = """
import signal
from lifecycle_msgs.srv import GetState
from std_msgs.msg import Empty
from rtdp_planner.ros.probe import PLANNER, Probe

with Probe() as probe:
    node = probe.start(PLANNER, autostart=False)
    probe.until(lambda: probe.statuses)
    node.send_signal(signal.SIGSTOP)
    for number in range(3000):
        probe.node.create_subscription(Empty, f"topic_{number}", print, 1)
    client = probe.node.create_client(GetState, "rtdp_planner/get_state")
    node.send_signal(signal.SIGCONT)
    probe.until(client.service_is_ready)
    reply = client.call_async(GetState.Request())
    print(probe.result(reply, 30).current_state.label)
"""


def test_a_client_that_is_discovered_late_gets_its_reply():
    done = subprocess.run([sys.executable, "-c", _PROGRAM], capture_output=True, timeout=180)
    assert done.stdout.split() == [b"unconfigured"], done.stderr.decode()
