"""Run a page's fenced blocks. What cannot run here is checked as far as it can be.

A block with no language is shell, or Kafka's settings. Tag output as `text`.
"""

import ast
import json
import re
import shlex
import subprocess
import tomllib
from itertools import groupby, pairwise
from pathlib import Path

import click

import eventscope as es
from eventscope.cli.main import app
from eventscope.live.kafka_settings import ClientSettings
from tests.docs import made_up

ROOT = Path(__file__).resolve().parents[2]

_FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```", re.DOTALL | re.MULTILINE)
_SETTING = re.compile(r"\w+\.[\w.]+=")
# It would never end, or would need a server.
_CANNOT_RUN = re.compile(r"--follow\b|--metrics-port\b|--scheduler\b|\bscheduler=|\w://")
_OUTPUT_FLAGS = ("-o", "--output", "--out")
# The shell checks only their syntax.
_OTHER_PROGRAMS = {"cat", "cd", "curl", "dask", "echo", "git", "jq", "systemctl", "tail", "zcat"}


def blocks(text):
    """Each block's language and lines."""
    return [
        (
            language or ("properties" if _SETTING.match(body) else "sh"),
            re.sub(f"(?m)^{indent}", "", body),
        )
        for indent, language, body in _FENCE.findall(text)
    ]


class Reader:
    """Follows one page from top to bottom, in the current folder."""

    def __init__(self, cli):
        self._cli, self._names = cli, made_up.names()

    def follow(self, text):
        for language, body in blocks(text):
            follow = {
                "sh": self._shell,
                "bash": self._shell,
                "python": self._python,
                "json": _json,
                "ini": _service,
                "properties": _kafka_settings,
                "text": str,
            }.get(language)
            assert follow, f"Teach {__name__} to check a block of {language}."
            follow(body)

    def _python(self, body):
        tree = ast.parse(body)
        for node in ast.walk(tree):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                made_up.provide(node.value)
            if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == "es":
                getattr(es, node.attr)
        if not _CANNOT_RUN.search(body):
            exec(compile(tree, "<example>", "exec"), self._names)

    def _shell(self, body):
        subprocess.run(["bash", "-n"], input=body, text=True, check=True)
        for program, *words in _commands(body):
            name = Path(program).name
            if name == "eventscope":
                self._eventscope(words)
            elif name == "make":
                _make(words)
            elif name in ("pip", "uv"):
                _install(words)
            elif name == "python" and words[:2] == ["-m", "benchmarks"]:
                _benchmarks(words[2:])
            else:
                known = name in _OTHER_PROGRAMS or (ROOT / program).is_file()
                assert known, f"{program} is no program that examples are known to use."

    def _eventscope(self, words):
        if _CANNOT_RUN.search(" ".join(words)):
            _parse(words)
            return
        words = ["piped.jsonl" if word == "-" else word for word in words]
        for flag, word in pairwise(words):
            if flag not in _OUTPUT_FLAGS:
                made_up.provide(word)
        outcome = self._cli(shlex.join(words))
        assert not outcome.status, f"eventscope {shlex.join(words)}\n{outcome.err}"


def _commands(body):
    """The words of each simple command, less its redirections and leading assignments."""
    for line in body.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        for is_joint, group in groupby(lexer, ("|", "&", "&&", ";").__contains__):
            words = list(group)
            while words and (words[0] == "sudo" or re.match(r"\w+=", words[0])):
                del words[0]
            cut = next((at for at, word in enumerate(words) if word in ("<", ">", ">>")), None)
            if not is_joint and words[:cut]:
                yield words[:cut]


def _parse(words):
    """With the real parser, which refuses unknown options, bad values and missing arguments."""
    app.get_command(click.Context(app), words[0]).make_context(words[0], words[1:])


def _make(words):
    targets = re.findall(r"(?m)^([\w-]+):", (ROOT / "Makefile").read_text())
    for word in words:
        if word.startswith("ARGS="):
            _benchmarks(shlex.split(word.removeprefix("ARGS=")))
        else:
            assert "=" in word or word in targets, f"The Makefile has no target {word}."


def _benchmarks(words):
    from benchmarks.__main__ import arguments

    arguments(words)


def _install(words):
    """`make install-check` does install. Here, the extras must exist."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for extras in re.findall(r"(?:\.|eventscope)\[(.*?)\]", " ".join(words)):
        assert set(extras.split(",")) <= project["optional-dependencies"].keys(), extras


def _service(body):
    """A systemd unit."""
    ((program, *words),) = _commands(re.search(r"ExecStart=((?:.*\\\n)*.*)", body)[1])
    assert Path(program).name == "eventscope"
    _parse(words)


def _kafka_settings(body):
    Path("example.properties").write_text(body)
    ClientSettings(Path("example.properties"))


def _json(body):
    document = json.loads(body)
    if "trees" in document:
        Path("example.json").write_text(body)
        by_hand = es.load("example.json")
        assert by_hand.score(by_hand.simulate(1_000)).events
