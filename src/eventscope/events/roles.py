"""The roles of the columns: those that were given, checked, and the rest guessed."""

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from typing import Any

from eventscope.errors import LimitError, SettingsError
from eventscope.events.counts import looks_like_counts
from eventscope.events.guess_roles import guess_attributes, guess_by, guess_label
from eventscope.events.guess_time import guess_time
from eventscope.events.limits import MAX_ATTRIBUTES
from eventscope.events.options import NONE, ReadOptions, flag, listed
from eventscope.events.profiles import Profile, profile
from eventscope.events.survey import Survey
from eventscope.events.table import Table


def with_columns_found(table: Table, given: ReadOptions) -> ReadOptions:
    """`given` with its columns spelled as in the table, and with a time."""
    found: dict[str, Any] = {}
    for option in ("by", "count"):
        if (name := getattr(given, option)) not in (None, NONE):
            found[option] = table.require(name, flag(option))
    for option in ("time", "label", "attrs", "quantities", "categories", "ignore", "covariates"):
        names = getattr(given, option)
        if names is not None and (option, names) != ("label", NONE):
            found[option] = table.require_all(names, flag(option))
    if both := set(found.get("quantities", ())) & set(found.get("categories", ())):
        raise SettingsError(
            f"{listed(sorted(both))} cannot be in both --quantities and --categories. Choose one."
        )
    if given.count == NONE:
        found["count"] = None
    if given.time is None:
        taken = {found.get("by"), found.get("count")}
        taken |= {name for role in ("label", "ignore") for name in found.get(role, ())}
        found["time"] = guess_time(table.sample, {name for name in taken if name})
    return _as_series(table, replace(given, **found), guesses=given.count is None)


def _as_series(table: Table, options: ReadOptions, guesses: bool) -> ReadOptions:
    """A table of times and counts alone has no attribute. Its count goes without saying."""
    times = table.require_all(str(options.time), "--time")
    others = [name for name in table.names if name not in times]
    if len(others) != 1 or options.attrs:
        return options
    roles = (options.label, options.by, options.quantities, options.categories, options.ignore)
    is_free = guesses and not any(roles) and not options.covariates
    if options.count == others[0] or (is_free and looks_like_counts(table.sample, others[0])):
        return replace(options, count=others[0], attrs=())
    return options


class Roles:
    """Guesses roles on demand, and looks at no column that the answer does not need."""

    def __init__(self, table: Table, survey: Survey, options: ReadOptions) -> None:
        self._table, self._survey, self._options = table, survey, options
        barred = {*table.require_all(str(options.time), "--time"), options.count}
        self._free = [n for n in table.names if n not in barred and n not in (options.ignore or ())]

    @cached_property
    def _profiles(self) -> dict[str, Profile]:
        return profile(self._table, self._survey, self._free)

    def for_sequences(self) -> ReadOptions:
        """The options with `label`, `by` and `ties` filled in."""
        options = self._options
        labels: tuple[str, ...] = ()
        if options.label and options.label != NONE:
            labels = self._table.require_all(options.label, "--label")
        by = options.by or self._named("sequence", labels)
        label = options.label or self._named("label", [by])
        if by is None:
            others = self._others([*labels, label])
            by = guessed.column if (guessed := guess_by(others)) else NONE
        if label is None:
            others = self._others([by])
            owner = self._profiles.get(by) if others else None
            others = [other for other in others if not (owner and owner.restates(other))]
            label = guessed.column if (guessed := guess_label(others, owner)) else NONE
        return replace(options, label=label, by=by, ties=options.ties or "batch")

    def for_stream(self) -> tuple[ReadOptions, list[str]]:
        """The options with `attrs` and their kinds filled in, and notes on the guess."""
        options, notes = self._options, []
        quantities, categories = options.quantities or (), options.categories or ()
        named = [*quantities, *categories]
        if (attrs := options.attrs) is None:
            profiles = self._profiles
            attrs, spare = guess_attributes(list(profiles.values()), named)
            if spare:
                notes.append(f"Left {listed(spare)} out of the attributes; --attrs can name them.")
        else:
            self._check_limit(attrs)
            unknown = [name for name in attrs if name not in named]
            profiles = profile(self._table, self._survey, unknown)
        self._check_limit(attrs)
        quantities = [
            name
            for name in attrs
            if name in quantities or (name not in named and profiles[name].is_quantity)
        ]
        categories = [name for name in attrs if name not in quantities]
        return replace(options, attrs=attrs, quantities=quantities, categories=categories), notes

    def _named(self, role: str, taken: Collection[str | None]) -> str | None:
        column = self._table.find(role)
        return column if column in self._free and column not in taken else None

    def _others(self, taken: Collection[str | None]) -> list[Profile]:
        return [self._profiles[name] for name in self._free if name not in taken]

    @staticmethod
    def _check_limit(attrs: Collection[str]) -> None:
        if len(attrs) > MAX_ATTRIBUTES:
            raise LimitError(
                f"--attrs: {len(attrs)} attributes are more than the limit of {MAX_ATTRIBUTES}. "
                "Name the few that describe an event best."
            )
