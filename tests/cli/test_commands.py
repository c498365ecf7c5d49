"""How words on the command line reach a command's parameters."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import click
import pytest

from eventscope.cli.commands import argument, as_command, flag, option


@dataclass
class Group:
    warm_up: Annotated[int, option("N", "", within=(1, 9))] = 3
    share: Annotated[float | None, option("P", "")] = None


def received(*words):
    seen = []

    def command(
        files: Annotated[list[str] | None, argument("EVENTS", "")] = None,
        *,
        output: Annotated[Path, option("FILE", "", "-o")],
        group: Group,
        is_next: Annotated[bool, flag("", "--next")] = False,
    ):
        seen.extend([files, output, group, is_next])

    as_command(command).main(words, standalone_mode=False)
    return seen


def test_what_is_left_out_takes_its_default():
    assert received("-o", "x") == [None, Path("x"), Group(3, None), False]


def test_words_become_typed_values_in_their_groups():
    words = ["a", "--warm-up", "9", "--share=0.5", "--next", "-", "-o", "x"]
    assert received(*words) == [["a", "-"], Path("x"), Group(9, 0.5), True]


@pytest.mark.parametrize("words", ["", "-o x --warm-up 10", "-o x --share half"])
def test_a_missing_or_bad_value_is_refused(words):
    with pytest.raises(click.BadParameter):
        received(*words.split())


def test_a_misspelt_command_is_met_with_the_nearest(cli):
    outcome = cli("lern")
    assert outcome.status == 2
    assert "'learn'" in outcome.err


def test_ctrl_c_exits_as_shells_expect(cli, monkeypatch):
    def interrupted(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("eventscope.cli.scan.read_events", interrupted)
    outcome = cli("scan events.csv")
    assert (outcome.status, outcome.out, outcome.err) == (130, "", "")
