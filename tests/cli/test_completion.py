"""Completion, in a real bash."""

import os
import subprocess
import sys

import pytest

from eventscope.pcim.settings import KINDS

SESSION = """
source <(_EVENTSCOPE_COMPLETE=source_bash eventscope)
complete -p eventscope
read -r -a registered < <(complete -p eventscope)
for line in "$@"; do
    read -r -a COMP_WORDS <<< "$line"
    [[ $line == *" " ]] && COMP_WORDS+=("")
    COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
    "${registered[-2]}" eventscope
    echo "${COMPREPLY[*]}"
done
"""
OFFERS = {
    "eventscope sc": "scan score",
    "eventscope learn --component-": "--component-labels --component-count",
    "eventscope learn a.csv --kind ": " ".join(KINDS),
    "eventscope forecast --method i": "importance",
    "eventscope learn al": "",  # left to bash, which offers files
}


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    program = tmp_path_factory.mktemp("bin") / "eventscope"
    program.write_text(f'#!/bin/sh\nexec "{sys.executable}" -X importtime -m eventscope "$@"\n')
    program.chmod(0o755)
    environment = os.environ | {"PATH": f"{program.parent}{os.pathsep}{os.environ['PATH']}"}
    command = ["bash", "-c", SESSION, "bash", *OFFERS]
    return subprocess.run(command, capture_output=True, text=True, env=environment, check=True)


def test_commands_options_and_choices_complete(session):
    registered, *offers = session.stdout.splitlines()
    assert "-o default" in registered
    assert offers == list(OFFERS.values())


def test_completing_loads_no_heavy_library(session):
    imported = set(session.stderr.split())
    assert "typer" in imported
    assert not {"numba", "numpy", "polars", "altair", "jinja2"} & imported
