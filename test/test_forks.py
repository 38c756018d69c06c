"""A second process helps with compiling only when there is some to do."""

import subprocess
import sys

import pytest

from rtdp_planner.jit.decorators import THREADS

_PROGRAM = """
import multiprocessing, sys, time
import numba
from rtdp_planner.jit.forks import helped_by

began = multiprocessing.Event()
double = numba.njit(lambda x: 2 * x)

def rehearse():
    began.set()
    time.sleep(600)

with helped_by(rehearse):
    print(double(1), began.wait(60))
began.clear()
with helped_by(rehearse):
    print(double(2), multiprocessing.active_children())
with helped_by(lambda: 1 / 0):
    print(double(0.5))
"""


@pytest.mark.skipif(THREADS < 2, reason="one core has no use for a helper")
def test_the_helper_starts_with_the_first_compile_and_ends_quietly_with_the_block():
    done = subprocess.run(
        [sys.executable, "-c", _PROGRAM], capture_output=True, text=True, timeout=200
    )
    assert (done.stdout, done.stderr) == ("2 True\n4 []\n1.0\n", "")
