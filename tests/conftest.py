import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

from eventscope.cli.main import run as run_command

SHARED = Path(__file__).resolve().parents[2] / "shared"

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


def lacking(reason):
    """Skip, except in CI, where everything must run."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "data").is_dir():
        lacking("needs the data sets in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def chromium():
    return shutil.which("chromium") or lacking("needs chromium on the PATH")


@pytest.fixture(scope="session")
def workload(shared, tmp_path_factory):
    """Makes a file with ../shared/workloads.py: workload("abc", "--copies", "5")."""
    folder = tmp_path_factory.mktemp("workloads")

    def make(kind, *options):
        path = folder / f"{kind}{''.join(options)}.parquet"
        if not path.exists():
            command = [sys.executable, shared / "workloads.py", kind, path, *options]
            subprocess.run(command, check=True, capture_output=True)
        return path

    return make


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command line in a scratch folder: cli("learn", path, "-o m.json --json").

    Text is split as a shell would; paths are not.
    """
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", os.environ.copy())

    def run(*parts):
        words = [shlex.split(part) if isinstance(part, str) else [str(part)] for part in parts]
        with pytest.raises(SystemExit) as stop:
            run_command([word for part in words for word in part])
        return Outcome(stop.value.code, *capsys.readouterr())

    return run
