"""What a page says of its own making. It gets forwarded, so it names files and never folders."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import fields
from pathlib import PurePath
from typing import Any

from eventscope.events.options import TABLES, ReadOptions, flag
from eventscope.pcim.settings import Settings
from eventscope.report.analysis import Analysis

_SUFFIX = r"\.(?:csv|tsv|txt|jsonl?|ndjson|parquet|xlsx|gz)\b"
_FOLDER = re.compile(rf"(?<![^\s(])[^\s(`]*[/\\](?:[^`,;()]*[/\\])?(?=[^/\\`]+{_SUFFIX})", re.I)
_SCAN_OPTIONS = (
    "tick",
    "window",
    "components",
    "memory",
    "warm_up",
    "normal_until",
    "false_alarms",
    "settle",
    "per",
    "holidays",
)


def without_folders(note: str) -> str:
    return _FOLDER.sub("", note)


def settings(analysis: Analysis) -> dict[str, Any]:
    """Everything that was given, guessed or chosen."""
    read = analysis.events.options.as_dict() | _tables(analysis)
    return {
        **{name: _plain(value) for name, value in read.items()},
        **_scan_settings(analysis),
        **_learning_options(analysis),
        "seed": analysis.seed,
    }


def command(analysis: Analysis, files: Sequence[str]) -> str:
    """The command that makes the same page, from the folder that holds `files`."""
    events = analysis.events
    names = [PurePath(file).name or "." for file in files]
    if not names:
        names = [events.source if re.search(_SUFFIX + "$", events.source) else "EVENTS"]
    read_as = events.read_as()
    for option, name in _tables(analysis).items():
        typed = ReadOptions.of({option: getattr(events.options, option)}).as_text()
        read_as = read_as.replace(typed, f"{flag(option)} {shlex.quote(name)}")
    options = _learning_options(analysis) | ({"seed": analysis.seed} if analysis.seed else {})
    if analysis.cubescope_given:
        options |= _scan_settings(analysis)
    words = [
        flag(name) if value is True else f"{flag(name)} {shlex.quote(_typed(value))}"
        for name, value in options.items()
    ]
    return " ".join(["eventscope report", shlex.join(names), read_as, *words, "-o report.html"])


def _tables(analysis: Analysis) -> dict[str, str]:
    """The further tables that were read, without their folders."""
    given = analysis.events.options.as_dict()
    return {option: _file_name(given[option], option) for option in TABLES if option in given}


def _file_name(table: Any, option: str) -> str:
    return PurePath(table).name if isinstance(table, str | PurePath) else option.upper()


def _scan_settings(analysis: Analysis) -> dict[str, Any]:
    if analysis.scan is None:
        return {}
    chosen = (analysis.keyed or analysis.scan).settings_json()
    return {name: chosen[name] for name in _SCAN_OPTIONS if chosen[name] is not None}


def _learning_options(analysis: Analysis) -> dict[str, Any]:
    if not analysis.pcim_given:
        return {}
    given = {field: getattr(analysis.model, field.name) for field in fields(Settings)}
    options = {
        field.name: value if value is True else _typed(value)
        for field, value in given.items()
        if value != field.default
    }
    if analysis.validation is not None:
        options["validation"] = _file_name(analysis.validation, "validation")
    return options


def _typed(value: Any, joint: str = ",") -> str:
    """An option's value as it is typed; pairs within a list are windows."""
    if isinstance(value, list | tuple):
        return joint.join(_typed(item, "..") for item in value)
    if hasattr(value, "total_seconds"):
        return f"{value.total_seconds():.15g}s"
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _plain(value: Any) -> Any:
    return list(value) if isinstance(value, tuple) else str(value)
