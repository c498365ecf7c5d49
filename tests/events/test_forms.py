"""However a table was saved, `learn` and `scan` give what they give for the clean file."""

import json
from pathlib import Path

import pytest

from tests.events.forms import CLEAN, FORMS


@pytest.fixture
def results(cli, file):
    def learn_and_scan(content, options=""):
        contents = content if isinstance(content, list) else [content]
        files = [file(each, f"events{number}") for number, each in enumerate(contents)]
        learned = cli("learn", *files, options, "-o m.json --json --threads 1").json
        model = json.loads(Path("m.json").read_text())
        scanned = cli("scan", *files, options, "--json --threads 1").json
        # Output speaks in the file's own names for its columns.
        scanned = json.loads(json.dumps(scanned).lower().replace("event.label", "label"))
        return {
            **{key: learned[key] for key in ("events", "sequences", "leaves", "log_likelihood")},
            **{key: model[key] for key in ("trees", "edges", "batches")},
            **{key: scanned[key] for key in ("total_bits", "windows", "segments", "incidents")},
        }

    return learn_and_scan


@pytest.fixture(scope="module")
def known():
    return {}


@pytest.mark.parametrize("form", FORMS)
def test_a_form_gives_the_clean_results(form, results, known):
    clean = known or results(CLEAN)
    known.update(clean)
    assert ("Störung", "Tür offen") in [(edge["cause"], edge["effect"]) for edge in clean["edges"]]
    assert clean["incidents"]
    assert results(FORMS[form], "--count n" if form == "counts" else "") == clean
