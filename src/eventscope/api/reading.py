"""Events as a model needs them: with its roles, on its kind of clock, and up to the present."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from eventscope.api.bridge import Bridge
from eventscope.errors import SettingsError
from eventscope.events import Events, Sequences, read
from eventscope.events.clock import Moment, Scale
from eventscope.events.observed import Arrivals, guess_observed
from eventscope.events.options import TABLES
from eventscope.events.sequences import LABEL_JOINT
from eventscope.events.tallies import Components
from eventscope.events.writing import inert
from eventscope.pcim.model import ROLES, Model, Tree


def read_for_model(
    model: Model,
    source: Any,
    at: Moment | None,
    given: dict[str, Any],
    scheduler: str | None = None,
) -> Events:
    scale = model.scale
    remembered: dict[str, Any] = {"ties": "count"}
    if scale.kind == "number":
        remembered |= {"epoch": "none", "time_unit": scale.time_unit}
    own = source.given.as_dict() if isinstance(source, Events) else {}
    events = read_until(source, at, _set(remembered) | model.roles | own | _set(given), scheduler)
    clock = events.clock
    if scale.kind != clock.kind or scale.time_unit not in (None, clock.time_unit):
        raise SettingsError(
            f"The model's times are {_unit(scale)}, but those of {events.source} are "
            f"{_unit(clock)}. Check --time, --epoch and --time-unit."
        )
    # Simulated events have no attributes, but come with their components' names.
    labelled = model.components and _names_components(events, model.components)
    if labelled:
        events = Bridge().onto(events.replace(label="label"))
    bridge = Bridge(None if labelled else model.components, model.regimes)
    return _with_model_spelling(bridge.onto(events), model)


def model_roles(events: Events) -> dict[str, str]:
    return {
        role: value if isinstance(value, str) else ",".join(value) or "none"
        for role in ROLES
        if (value := getattr(events.options, role)) is not None
    }


def read_validation(training: Events, source: Any, at: Moment | None = None) -> Sequences | None:
    """As a model learned from `training` would read them."""
    if source is None:
        return None
    outline = training.sharded().outline
    trees: dict[str, Tree] = {name: [] for name in outline.label_names}
    blank = Model(training.clock, trees, roles=model_roles(training), **vars(Bridge.of(training)))
    held = read_for_model(blank, source, at, {}).sequences()
    return replace(held, linked=held.linked or outline.linked)


def _names_components(events: Events, components: Components) -> bool:
    needed = {tally.attribute for tally in components.tallies}
    return "label" in events.columns and not needed <= set(events.columns)


def _with_model_spelling(events: Events, model: Model) -> Events:
    """A label such as =1+1 comes back from an exported CSV with a quote before it."""
    known = {*model.trees, *(member for pool in model.pools.values() for member in pool)}
    if not any("'" in label for label in set(events.sharded().outline.label_names) - known):
        return events
    cells = pl.Series(
        sorted({cell for label in known for cell in label.split(LABEL_JOINT)} | known)
    )
    exported = inert(cells)
    changed = ~exported.is_in(cells.implode())
    return events.respelled(dict(zip(exported.filter(changed), cells.filter(changed), strict=True)))


def read_until(
    source: Any, at: Moment | None, options: dict[str, Any], scheduler: str | None = None
) -> Events:
    """Rows after `at` are gone before anything is fitted to the rest, so they can leak nowhere."""
    options = options if at is None else options | {"end": at}
    end_flag = "--end" if at is None else "--at"
    if not isinstance(source, Events):
        return read(source, needs=("sequences",), end_flag=end_flag, scheduler=scheduler, **options)
    given = source.given.as_dict()
    if all(_is_same(name, given.get(name), value) for name, value in options.items()):
        return source
    return source.replace(needs=("sequences",), end_flag=end_flag, **options)


def read_past(events: Events, at: Moment) -> Events:
    """The rows up to `at`, with the same columns in the same roles, as if the file ended there."""
    if events.options.label is None or events.options.by is None:
        events = events.replace(needs=("sequences",))
    given, options = events.given, events.options
    # An end would bring back early strays, were the start not named too.
    kept = {"label": options.label, "by": options.by, "start": events.clock.moment(events.start)}
    past = read_until(events, at, kept)
    if any(one is not None for one in (given.observed, given.start, given.end, given.spans)):
        return past
    view = past.sequences()
    owners = np.repeat(np.arange(len(view.starts), dtype=np.int32), np.diff(view.offsets))
    observed = guess_observed(Arrivals(owners, view.ticks, view.labels, view.sizes))
    return past if observed == past.options.observed else past.replace(observed=observed)


def _is_same(option: str, one: Any, other: Any) -> bool:
    """A table may be a frame, which compares cell by cell."""
    return one is other if option in TABLES else bool(one == other)


def _set(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _unit(scale: Scale) -> str:
    if scale.kind == "date":
        return "dates"
    return f"numbers in the unit {scale.time_unit}" if scale.time_unit else "plain numbers"
