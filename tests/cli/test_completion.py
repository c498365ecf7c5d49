"""Completion, in a real bash."""

import os
import subprocess
import sys

import pytest

from eventscope.pcim.settings import KINDS

SESSION = """
source <(eventscope --show-completion bash)
compopt() { COMPREPLY=("$@"); }  # The real one works only at a prompt.
read -r -a registered < <(complete -p eventscope)
for line in "$@"; do
    read -r -a COMP_WORDS <<< "$line"
    [[ $line == *" " ]] && COMP_WORDS+=("")
    COMPREPLY=()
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
    "eventscope learn al": "-o default",  # left to bash, which offers files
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
    assert session.stdout.splitlines() == list(OFFERS.values())


def test_completing_loads_no_heavy_library(session):
    imported = set(session.stderr.split())
    assert "click" in imported
    assert not {"numba", "numpy", "polars", "altair", "jinja2"} & imported
