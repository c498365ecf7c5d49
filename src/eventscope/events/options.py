"""The input options, checked and put in one form."""

import codecs
import os
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import date
from difflib import get_close_matches
from numbers import Number
from typing import Any, Self, TypedDict
from zoneinfo import ZoneInfo, available_timezones

from eventscope.arguments import plain_time
from eventscope.errors import SettingsError
from eventscope.events.clock import EPOCH_UNITS, Moment
from eventscope.text import quoted

NONE = "none"
EXCEL = "excel"  # the epoch of spreadsheets, which count days from 1900
TABLES = ("spans", "links")  # the options that name a further table

_LISTS = ("attrs", "quantities", "categories", "ignore", "covariates")
_CHOICES = {
    "ties": ("batch", "count"),
    "observed": ("shared", "since-first", "own"),
    "time_unit": ("ms", "s", "m", "h", "d"),
    "epoch": (*EPOCH_UNITS, EXCEL, NONE),
}


Columns = str | Sequence[str] | None


class BatchKeywords(TypedDict, total=False):
    """The fields of `ReadOptions` as keywords, for type checkers. `CubeScope` names `attrs`."""

    time: Columns
    label: Columns
    by: str | None
    ties: str | None
    count: str | None
    quantities: Columns
    categories: Columns
    ignore: Columns
    start: Moment | None
    end: Moment | None
    observed: str | None
    spans: Any
    covariates: Columns
    links: Any
    tz: str | None
    time_unit: str | None
    epoch: str | None
    time_format: str | None
    encoding: str | None


class ReadKeywords(BatchKeywords, total=False):
    attrs: Columns


@dataclass(frozen=True)
class ReadOptions:
    """How a table becomes events. None leaves an option to its default, or to a guess.

    Several columns may be given as "a,b" or as a sequence. `time` and `label` are kept as text,
    and the lists as tuples, in which "none" becomes the empty one.
    """

    time: str | None = None
    label: str | None = None
    by: str | None = None
    ties: str | None = None
    count: str | None = None
    attrs: Sequence[str] | None = None
    quantities: Sequence[str] | None = None
    categories: Sequence[str] | None = None
    ignore: Sequence[str] | None = None
    start: Moment | None = None
    end: Moment | None = None
    observed: str | None = None
    spans: Any = None  # a path or a frame
    covariates: Sequence[str] | None = None
    links: Any = None  # a path or a frame
    tz: str | None = None
    time_unit: str | None = None
    epoch: str | None = None
    time_format: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        for name, value in self.as_dict().items():
            object.__setattr__(self, name, _checked(name, value))
        if self.time_unit and self.epoch not in (None, NONE):
            raise SettingsError(
                "--time-unit is for numbers that are not Unix time, and --epoch for those that "
                "are. Give only one of them."
            )

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """Options from keywords, with a plain refusal of unknown ones."""
        known = [field.name for field in fields(cls)]
        for name in options:
            if name not in known:
                raise SettingsError(f"There is no option {quoted(name)}. {nearest(name, known)}")
        return cls(**options)

    def as_dict(self) -> dict[str, Any]:
        """The options that are set."""
        return {name: value for name, value in vars(self).items() if value is not None}

    def as_text(self, end_flag: str = "--end") -> str:
        """The options that are set, as they are typed in a shell."""
        words = []
        for name, value in self.as_dict().items():
            if name in _LISTS:
                value = ",".join(value) or NONE
            elif isinstance(value, date):
                value = value.isoformat()
            elif name in TABLES and not isinstance(value, str):
                value = "<frame>"
            joint = "=" if str(value).startswith("-") else " "
            option = end_flag if name == "end" else flag(name)
            words.append(f"{option}{joint}{shlex.quote(str(value))}")
        return " ".join(words)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def nearest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the names most like `name`, or else the first few."""
    spellings = {other.casefold(): other for other in known}
    close = get_close_matches(name.casefold(), spellings, cutoff=0.6)
    close = close or [other for other in spellings if name.casefold() in other][:3]
    if close:
        return f"Did you mean {' or '.join(quoted(spellings[other]) for other in close)}?"
    return f"Choose from {listed(spellings.values())}."


def listed(names: Iterable[str], most: int = 20) -> str:
    shown = [quoted(name[:60]) for name in names]
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def _checked(name: str, value: Any) -> Any:
    if name in _LISTS:
        names = _column_names(name, value)
        return () if names == (NONE,) else names
    if name in ("time", "label") and not isinstance(value, str):
        return ",".join(_column_names(name, value)) or NONE
    if name in TABLES:
        return os.fspath(value) if isinstance(value, os.PathLike) else value
    if name in ("start", "end"):
        value = plain_time(value)
        if type(value).__name__ in ("bool", "timedelta64") or not isinstance(
            value, str | Number | date
        ):
            raise SettingsError(f"{flag(name)} takes a date or a number, not {value!r}.")
        return value
    if not isinstance(value, str) or not value:
        raise SettingsError(f"{flag(name)} takes one name or word, not {value!r}.")
    if name in _CHOICES and value not in _CHOICES[name]:
        raise SettingsError(
            f"{flag(name)} cannot be {quoted(value)}. Choose from {listed(_CHOICES[name])}."
        )
    if name == "tz":
        _check_zone(value)
    if name == "encoding":
        _check_encoding(value)
    return value


def _column_names(option: str, value: Any) -> tuple[str, ...]:
    names = value.split(",") if isinstance(value, str) else value
    names = tuple(names) if isinstance(names, Iterable) else (names,)
    if not all(isinstance(name, str) for name in names):
        raise SettingsError(f"{flag(option)} takes column names, not {value!r}.")
    return tuple(name for name in names if name.strip())


def _check_zone(zone: str) -> None:
    try:
        ZoneInfo(zone)
    except (KeyError, ValueError, OSError):
        hint = nearest(zone, sorted(available_timezones()))
        if hint.startswith("Choose"):
            hint = "Name one such as UTC, Europe/Paris or America/New_York."
        raise SettingsError(f"--tz: {quoted(zone)} is not a time zone. {hint}") from None


def _check_encoding(encoding: str) -> None:
    try:
        "".encode(codecs.lookup(encoding).name)
    except (LookupError, ValueError):
        raise SettingsError(
            f"--encoding: {quoted(encoding)} is not a text encoding. "
            "Name one such as utf-8, utf-16 or cp1252."
        ) from None
