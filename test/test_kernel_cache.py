"""Compiled kernels are never stale, whatever happens to the sources or to the cache."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import rtdp_planner

KERNEL = """
from rtdp_planner.callee import factor
from rtdp_planner.jit.decorators import kernel

@kernel
def scaled(number):
    return number[0] * factor()
"""
CALLEE = """
from rtdp_planner.jit.decorators import inline

@inline
def factor():
    return {}
"""
NUMBER = "from typing import NamedTuple\nclass Number(NamedTuple):\n    value: float\n"


@pytest.fixture
def package(tmp_path):
    """The package's numba set-up, with a kernel that calls into another file."""
    source, copy = Path(rtdp_planner.__file__).parent, tmp_path / "rtdp_planner"
    (copy / "mdp").mkdir(parents=True)
    for name in ("__init__", "errors", "mdp/__init__", "mdp/jit", "jit/cache", "mdp/linking"):
        shutil.copy(source / f"{name}.py", copy / f"{name}.py")
    (copy / "caller.py").write_text(KERNEL)
    (copy / "callee.py").write_text(CALLEE.format(2))
    return copy


def start(package, argument="(3,)", setup="pass"):
    code = f"{setup}\nfrom rtdp_planner.caller import scaled\n"
    code += f"print(scaled({argument}), len(scaled.stats.cache_hits))"
    home = {"XDG_CACHE_HOME": str(package.parent / "home"), "NUMBA_CACHE_DIR": ""}
    return subprocess.Popen(
        [sys.executable, "-B", "-c", code],
        cwd=package.parent,
        env=os.environ | home,
        stdout=subprocess.PIPE,
        text=True,
    )


def run(*arguments):
    """The answer, and how many signatures came from the cache."""
    return start(*arguments).communicate()[0].split()


def test_a_change_to_a_callee_in_another_file_is_seen(package):
    assert [run(package), run(package)] == [["6", "0"], ["6", "1"]]
    (package / "callee.py").write_text(CALLEE.format(5))
    assert run(package) == ["15", "0"]


def test_a_class_that_moves_does_not_load_its_old_entry(package):
    (package / "old.py").write_text(NUMBER)
    assert run(package, "Number(3)", "from rtdp_planner.old import Number") == ["6", "0"]
    (package / "old.py").rename(package / "other.py")
    assert run(package, "Number(3)", "from rtdp_planner.other import Number") == ["6", "0"]


def test_a_users_own_class_is_never_cached(package):
    assert run(package, "Number(3)", NUMBER) == ["6", "0"]
    assert not list(package.rglob("*.nbc"))


def test_two_processes_that_compile_at_once_keep_their_own_entries(package):
    for process in [start(package, "(3,)"), start(package, "(0.25,)")]:
        process.communicate()
    assert [run(package, "(3,)"), run(package, "(0.25,)")] == [["6", "1"], ["0.5", "1"]]


def test_an_install_that_cannot_be_written_caches_in_the_users_folder(package):
    # Permissions do not stop root, but a file in the folder's place does.
    (package / "__pycache__").touch()
    assert [run(package), run(package)] == [["6", "0"], ["6", "1"]]
    assert list((package.parent / "home").rglob("*.nbc"))
