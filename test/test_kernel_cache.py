"""Compiled kernels are never stale, whatever happens to the sources or to the cache."""

import ast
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
    shutil.copytree(source / "jit", copy / "jit", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("__init__", "errors"):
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


@pytest.mark.parametrize(
    ("moved", "cache_hits"),
    [
        ("del caching.FunctionCache", "0"),
        ("caching.Cache._load_overload = property()", "0"),
        ("caching.IndexDataCacheFile.__init__ = lambda self, path: None", "0"),
        ("del codegen.JITCodeLibrary", "1"),
        ("del compiler.Compiler", "1"),
    ],
)
def test_kernels_run_when_the_internals_of_the_cache_or_linker_have_moved(
    package, moved, cache_hits
):
    # The name is back once our modules are imported, as numba itself would use the new one.
    setup = "import numba\nfrom numba.core import caching, codegen, compiler\n"
    setup += f"kept = [(m, dict(vars(m))) for m in (caching, codegen, compiler)]\n{moved}\n"
    setup += "import rtdp_planner.jit.decorators\nfor m, names in kept: vars(m).update(names)"
    assert [run(package, "(3,)", setup) for _ in range(2)] == [["6", "0"], ["6", cache_hits]]


def test_only_the_jit_package_touches_numba_and_llvmlite():
    root, users = Path(rtdp_planner.__file__).parent, set()
    for path in root.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            names += [node.module] if isinstance(node, ast.ImportFrom) else []
            reads_types = isinstance(node, ast.Attribute) and node.attr == "instance_class"
            if reads_types or {name.split(".")[0] for name in names} & {"numba", "llvmlite"}:
                users.add(path.relative_to(root).parts[0])
    assert users == {"jit"}


def test_an_install_that_cannot_be_written_caches_in_the_users_folder(package):
    # Permissions do not stop root, but a file in the folder's place does.
    (package / "__pycache__").touch()
    assert [run(package), run(package)] == [["6", "0"], ["6", "1"]]
    assert list((package.parent / "home").rglob("*.nbc"))


@pytest.mark.parametrize("writable", ["home", "nowhere"])
def test_a_read_only_install_uses_the_kernels_that_were_compiled_in_it(package, writable):
    assert run(package) == ["6", "0"]
    # Permissions do not stop root, so the system's refusal is played.
    setup = f"""import sys
def refuse(event, arguments):
    writes = event == "os.mkdir" or event == "open" and arguments[2] & 3
    if writes and "/{writable}/" not in str(arguments[0]) + "/":
        raise PermissionError(30, "Read-only file system")
sys.addaudithook(refuse)"""
    assert [run(package, number, setup) for number in ("(3,)", "(0.5,)")] == [
        ["6", "1"],
        ["1.0", "0"],
    ]
