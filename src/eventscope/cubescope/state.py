"""A monitor's whole state: its settings, its grid, and one monitor or one for each key."""

from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from eventscope.cubescope.keyed import KeyedMonitors
from eventscope.cubescope.monitor import Monitor
from eventscope.cubescope.settings import MAX_COMPONENTS, MAX_TICKS, Settings
from eventscope.events.flow import Flow
from eventscope.events.limits import MAX_ATTRIBUTES
from eventscope.events.options import ReadOptions
from eventscope.events.saved import Record, Saved, clock_record, restored_clock
from eventscope.events.views import Category, Quantity, Stream

Monitors = Monitor | KeyedMonitors

# The options of `read` that a state remembers.
ROLES = (
    *("time", "tz", "time_unit", "epoch", "time_format", "count", "encoding"),
    *("attrs", "quantities", "categories"),
)


class Scanned(NamedTuple):
    """How far a scan read, in units, so that `watch` can tell its rows from new ones."""

    first: Fraction
    last: Fraction
    ties: int  # rows at `last`

    @classmethod
    def of(cls, flow: Flow) -> "Scanned":
        ticks, per_unit = flow.outline.ticks, flow.outline.clock.ticks_per_unit
        ties = len(flow) - int(flow.rows_before(ticks[-1:])[0])
        return cls(int(ticks[0]) / per_unit, int(ticks[-1]) / per_unit, ties)

    def record(self) -> Record:
        first, last = (list(time.as_integer_ratio()) for time in (self.first, self.last))
        return {"first": first, "last": last, "ties": self.ties}

    @classmethod
    def restored(cls, saved: Saved) -> "Scanned":
        return cls(saved.fraction("first"), saved.fraction("last"), saved.whole("ties"))


def new_monitors(settings: Settings, first: Stream) -> Monitors:
    return Monitor(settings, first) if settings.per is None else KeyedMonitors(settings, first)


def each_monitor(monitors: Monitors) -> list[Monitor]:
    return [monitors] if isinstance(monitors, Monitor) else list(monitors.monitors.values())


def monitors_record(monitors: Monitors, roles: dict[str, Any]) -> Record:
    """The arrays are the monitor's own, so write the record before it takes more events."""
    settings = monitors.settings
    return {
        "settings": {
            "attributes": list(settings.attributes),
            "tick": settings.tick,
            "window": settings.window,
            "components": settings.components,
            "memory": settings.memory,
            "seed": settings.seed,
            "method": settings.method,
            "max_values": settings.max_values,
            "warm_up": settings.warm_up,
            "normal_until": settings.normal_until,
            "false_alarms": settings.false_alarms,
            "settle": settings.settle,
            "per": settings.per,
            "holidays": settings.holidays,
        },
        "roles": {name: roles.get(name) for name in ROLES},
        "clock": clock_record(monitors.grid.scale),
        "origin": monitors.grid.exact(monitors.grid.start(0)),
        "monitor": monitors.record(),
    }


def restored_monitors(saved: Saved) -> tuple[Monitors, dict[str, Any]]:
    """The monitor, and the options with which its events are read."""
    settings, stored = _settings(saved.part("settings")), saved.part("roles")
    roles = {name: stored.typed(name, str, list, type(None)) for name in ROLES}
    options = ReadOptions(**roles)
    named = {*settings.attributes, *filter(None, [settings.per])}
    stored.require(named == set(options.attrs or ()), "attrs")
    clock, origin = restored_clock(saved.part("clock")), saved.fraction("origin")
    attributes: list[Category | Quantity] = [
        Quantity(name, np.zeros(1))
        if name in (options.quantities or ())
        else Category(name, np.zeros(1, np.uint32), pl.Series([""]))
        for name in options.attrs or ()
    ]
    # One made-up event tells a monitor the kinds of its attributes, and a grid its origin.
    exact = replace(clock, ticks_per_unit=Fraction(origin.denominator))
    first = Stream(exact, np.zeros(1, np.int64), attributes, None, origin.numerator, None)
    monitors = new_monitors(settings, first)
    monitors.grid.scale = clock
    if isinstance(monitors, Monitor):
        monitors.restore(saved.part("monitor"))
    else:
        monitors.restore(saved.part("monitor"), first)
    return monitors, roles


def _settings(saved: Saved) -> Settings:
    attributes, method = saved.texts("attributes"), saved.text("method")
    tick, window, rate = (saved.number(name) for name in ("tick", "window", "false_alarms"))
    saved.require(len(set(attributes)) == len(attributes) <= MAX_ATTRIBUTES, "attributes")
    saved.require(0 < tick <= window and window / tick <= MAX_TICKS, "tick")
    saved.require(method in ("variational", "gibbs"), "method")
    saved.require(0 < rate < 1, "false_alarms")
    return Settings(
        attributes=tuple(attributes),
        tick=tick,
        window=window,
        components=saved.whole("components", 1, MAX_COMPONENTS),
        memory=saved.whole("memory", 1),
        seed=saved.whole("seed", 0, 2**128),
        method="gibbs" if method == "gibbs" else "variational",
        max_values=saved.whole("max_values", 1),
        warm_up=saved.whole("warm_up", 1),
        normal_until=saved.number("normal_until") if saved.has("normal_until") else None,
        false_alarms=rate,
        settle=saved.whole("settle", 2),
        per=saved.maybe_text("per"),
        holidays=saved.maybe_text("holidays"),
    )
