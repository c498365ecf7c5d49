"""What a new process loads, says and caches."""

import os
import shutil
import subprocess
import sys

import pytest

CALLEE = "from eventscope.compiled import step\n@step\ndef answer(): return {}\n"
CALLER = """
from callee import answer
from eventscope.compiled import kernel, on_first_compile
@kernel
def call(): return answer()
with on_first_compile(lambda: print("compiling")):
    print(call())
"""
DOUBLE = """
import json, sys
from eventscope.compiled import kernel, on_first_compile
@kernel
def double(number): return 2 * number
with on_first_compile(lambda: print("compiling")):
    print(*(double(json.loads(number)) for number in sys.argv[1:]))
"""
STRAY = """
import numpy as np
from eventscope.compiled import kernel
from eventscope.cubescope.lanes import load, total
@kernel
def stray(table): return {}
try: print(stray(np.zeros((2, 6))))
except IndexError as error: print(error)
"""


def python(*arguments, **environment):
    command = [sys.executable, "-B", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture
def run_caller(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)

    def run(answer, cache=tmp_path / "cache"):
        (tmp_path / "callee.py").write_text(CALLEE.format(answer))
        return python(tmp_path / "caller.py", NUMBA_CACHE_DIR=str(cache)).stdout.split()

    return run


def test_kernels_are_cached_until_a_callee_changes(run_caller, tmp_path):
    assert run_caller(1) == ["compiling", "1"]
    assert run_caller(1) == ["1"]
    assert run_caller(2) == ["compiling", "2"]
    assert not (tmp_path / "__pycache__").exists()  # An installed package may be read-only.


def test_kernels_are_cached_until_an_imported_number_changes(run_caller, tmp_path):
    for number in ("1", "2"):
        (tmp_path / "limits.py").write_text(f"MOST = {number}")
        assert run_caller("MOST\nfrom limits import MOST") == ["compiling", number]


@pytest.mark.skipif(sys.platform != "linux", reason="only there does a variable move the folder")
def test_kernels_are_cached_in_the_users_folder(run_caller, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    assert run_caller(1, cache="") == ["compiling", "1"]
    assert [file.relative_to(tmp_path).parts[0] for file in tmp_path.rglob("*.nbc")][:1] == ["home"]
    assert not (tmp_path / "__pycache__").exists()


def test_another_installation_of_the_same_code_shares_the_cache(run_caller, tmp_path):
    run_caller(1)
    (other := tmp_path / "other").mkdir()
    for name in ("caller.py", "callee.py"):
        (other / name).write_text((tmp_path / name).read_text())
    assert python(other / "caller.py", NUMBA_CACHE_DIR=str(tmp_path / "cache")).stdout == "1\n"


def test_processes_that_compile_at_once_keep_each_others_kernels(tmp_path):
    """Neither sees the other's files until both have saved."""
    (tmp_path / "double.py").write_text(DOUBLE)

    def run(cache, *numbers):
        folder = str(tmp_path / cache)
        return python(tmp_path / "double.py", *numbers, NUMBA_CACHE_DIR=folder).stdout.split()

    assert run("one", "2") == ["compiling", "4"]
    assert run("other", "0.25") == ["compiling", "0.5"]
    shutil.copytree(tmp_path / "other", tmp_path / "one", dirs_exist_ok=True)
    assert run("one", "2", "0.25") == ["4", "0.5"]


@pytest.mark.parametrize("reading", ["table[0, 6]", "total(load(table, 0, 3))"])
def test_bounds_are_checked_when_asked_whatever_is_cached(reading, tmp_path):
    (script := tmp_path / "stray.py").write_text(STRAY.format(reading))
    cache = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    assert python(script, **cache, NUMBA_BOUNDSCHECK="0").stdout == "0.0\n"
    assert python(script, **cache, NUMBA_BOUNDSCHECK="1").stdout == "index is out of bounds\n"


def test_kernels_run_where_no_cache_can_be_written(run_caller, tmp_path):
    assert run_caller(1, cache=tmp_path / "caller.py" / "below a file") == ["compiling", "1"]


def test_help_loads_no_heavy_library():
    imported = python("-X", "importtime", "-m", "eventscope", "--help").stderr.split()
    assert "click" in imported
    assert not {"numba", "numpy", "polars", "pydantic", "altair", "jinja2"} & set(imported)


def test_a_cached_kernel_does_not_load_the_compiler(run_caller, tmp_path):
    run_caller(1)
    cache = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    imported = python("-X", "importtime", tmp_path / "caller.py", **cache).stderr.split()
    assert "numba" in imported
    assert not {"numba.np.arraymath", "scipy.linalg"} & set(imported)


def test_learning_loads_no_library_that_it_does_not_use(tmp_path):
    (tmp_path / "a.csv").write_text("time,label\n" + "".join(f"{n},a\n" for n in range(50)))
    words = ["learn", tmp_path / "a.csv", "-o", tmp_path / "model.json"]
    imported = set(python("-X", "importtime", "-m", "eventscope", *words).stderr.split())
    assert "eventscope.pcim.growth" in imported
    assert not {"pydantic", "scipy.special", "altair"} & imported
