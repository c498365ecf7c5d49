"""Every example in the README and the manual, those of pages to come too."""

import re

import pytest

from tests.docs import made_up
from tests.docs.examples import ROOT, Reader, blocks

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_examples_work(page, cli, monkeypatch):
    monkeypatch.setattr("eventscope.demo.fleet", made_up.small_fleet)
    text = page.read_text(encoding="utf-8")
    assert 2 * len(blocks(text)) == len(re.findall(r"(?m)^ *(?:```|~~~)", text))
    Reader(cli).follow(text)


@pytest.mark.parametrize(
    ("language", "example", "complaint"),
    [
        ("", "eventscope rules model.json --target nothing", "no label `nothing`"),
        ("", "tail -F a.log | eventscope scan - --windw 1h", "--windw"),
        ("", "eventscope watch kafka://broker:9092/a --stat s", "--stat"),
        ("", "evenscope demo", "no program"),
        ("", "make tests", "no target"),
        ("", "make bench ARGS=sped", "2"),
        ("", 'pip install ".[kafak]"', "^$|kafak"),
        ("ini", "ExecStart=/usr/bin/eventscope watch a.jsonl \\\n  --folow", "--folow"),
        ("python", "model.rulez()", "rulez"),
        ("python", 'es.PCMI(scheduler="tcp://host:8786")', "PCMI"),
        ("json", '{"format": "eventscope.pcim/1", "clock": "sun", "trees": {}}', "clock"),
        ("toml", "a = 1", "Teach"),
    ],
)
def test_a_broken_example_is_caught(cli, language, example, complaint):
    with pytest.raises((Exception, SystemExit), match=complaint):
        Reader(cli).follow(f"```{language}\n{example}\n```\n")
