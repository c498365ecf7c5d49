"""Where the methods meet: CubeScope's components as PCIM's labels, and its regime as a test.

CubeScope is imported only where it is used, so that other models do not wait for its kernels.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from eventscope.errors import LimitError, SettingsError
from eventscope.events import Category, Events, Stream
from eventscope.events.annotation import Rows
from eventscope.events.clock import Duration, Moment
from eventscope.events.options import NONE
from eventscope.events.tallies import Components, Regimes
from eventscope.events.views import RegimePath
from eventscope.pcim.context_tests import RegimeTest
from eventscope.pcim.learning import Learned
from eventscope.pcim.settings import Settings
from eventscope.progress import Progress, silent
from eventscope.text import counted

_FIXED = 0.05  # the most changes for each sequence, in a column that only describes sequences


@dataclass(frozen=True)
class Bridge:
    """Frozen tables, which annotate any events in the same way."""

    components: Components | None = None
    regimes: Regimes | None = None

    @classmethod
    def of(cls, events: Events) -> "Bridge":
        """The one that `events` carry, or an empty one."""
        return events.annotator if isinstance(events.annotator, Bridge) else cls()

    def onto(self, events: Events) -> Events:
        if self == Bridge.of(events):
            return events
        label = {} if self.components is None else {"label": NONE}
        return events.annotated(self, **label)

    def labels(self, rows: Rows) -> Category | None:
        if self.components is None:
            return None
        from eventscope.cubescope.labelling import likeliest

        tallies = self.components.tallies
        codes = rows.as_kept(likeliest(tallies, rows.stream(tallies)))
        return Category("component", codes, pl.Series(self.components.names))

    def regime_path(self, rows: Rows) -> RegimePath | None:
        if self.regimes is None:
            return None
        from eventscope.cubescope.recognition import regime_path

        return regime_path(self.regimes, rows.stream(self.regimes.tallies))


def prepared(events: Events, settings: Settings, seed: int, progress: Progress) -> Events:
    """Training events, with the tables that `settings` call for fitted to them."""
    if settings.regime_window is not None and not settings.asks_regime:
        raise SettingsError("--regime-window is for the regime test. Add regime to --tests.")
    if settings.component_labels:
        count = settings.component_count
        events = with_component_labels(events, count=count, seed=seed, progress=progress)
    if settings.asks_regime:
        events = _with_regimes(events, settings.regime_window, seed, progress)
    return events


def with_tables(learned: Learned, events: Events, settings: Settings) -> Learned:
    """A model of prepared events, with what it needs of their tables to annotate others."""
    (model, notes), bridge = learned, Bridge.of(events)
    regimes = bridge.regimes if model.asks(RegimeTest) else None
    if settings.asks_regime and bridge.regimes and not regimes:
        found = counted(len(bridge.regimes.names), "regime")
        window = model.scale.spoken(bridge.regimes.window)
        notes = [*notes, f"Windows of {window} show {found}, but no rule asks about the regime."]
    return Learned(replace(model, components=bridge.components, regimes=regimes), notes)


def with_component_labels(
    events: Events,
    *,
    count: int | None = None,
    until: Moment | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Events:
    """The events, labelled by components that are found in the rows up to `until`.

    A model that is fitted to the result stores its table. Events that have one already keep it.
    """
    if (bridge := Bridge.of(events)).components is not None:
        return events
    from eventscope.cubescope.labelling import fit_components

    events = awaiting_components(events)
    by = events.options.by
    seen = events if until is None else events.replace(end=until)
    stream = _described(seen, "--component-labels")
    if events.given.attrs is None and by != NONE:
        stream = _without_fixed(
            stream, seen.replace(needs=(), attrs=[by], categories=[by]).stream()
        )
    return replace(bridge, components=fit_components(stream, count, seed, progress)).onto(events)


def awaiting_components(events: Events) -> Events:
    """With no label guessed, and with sequences that stay whatever fewer rows would suggest."""
    if events.given.label not in (None, NONE):
        raise SettingsError(
            "Give --label or --component-labels, not both. --attrs names the columns that "
            "components are made of."
        )
    if events.given.label and events.given.by:
        return events
    by = events.options.by or events.replace(needs=("sequences",)).options.by
    return events.replace(label=NONE, by=by)


def _with_regimes(events: Events, window: Duration | None, seed: int, progress: Progress) -> Events:
    """The events, with the regimes that a scan finds in them."""
    from eventscope.cubescope import Request
    from eventscope.cubescope.recognition import fit_regimes

    stream = _described(events, "--tests regime")
    try:
        regimes = fit_regimes(stream, Request(window=window, seed=seed), progress)
    except (SettingsError, LimitError) as error:
        message = str(error).replace(" and --tick", "").replace("--window", "--regime-window")
        raise type(error)(message) from None
    return replace(Bridge.of(events), regimes=regimes).onto(events)


def _described(events: Events, option: str) -> Stream:
    if not (stream := events.stream()).attributes:
        raise SettingsError(
            f"{option} needs columns that describe the events. Name them in --attrs."
        )
    return stream


def _without_fixed(stream: Stream, owned: Stream) -> Stream:
    """A label should say what happened and not to whom, as a customer's country would."""
    from eventscope.events.bins import as_category

    owners = as_category(owned.attributes[0])
    named = owners.codes != owners.values.index_of("")
    keys = owners.codes[named].astype(np.int64) << 32
    sequences = pl.Series(keys).n_unique()
    varying = [
        attribute
        for attribute in stream.attributes
        if pl.Series(keys | as_category(attribute).codes[named]).n_unique()
        > (1 + _FIXED) * sequences
    ]
    return replace(stream, attributes=varying or stream.attributes)
