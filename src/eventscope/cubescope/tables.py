"""A monitor's windows, segments and components as polars frames."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope.cubescope import naming
from eventscope.cubescope.lexicon import Lexicon
from eventscope.cubescope.monitor import Monitor
from eventscope.cubescope.placing import WindowRow
from eventscope.cubescope.vocabulary import OTHER
from eventscope.detect.incident import Reason
from eventscope.errors import SettingsError
from eventscope.events.clock import Scale

_TOP = 5  # values listed for each attribute of a component
_VISIBLE = 0.005  # the least share of a component, or probability of a value, that is listed

_VALUE = pl.Struct(
    {"attribute": pl.String, "value": pl.String, "probability": pl.Float64, "lift": pl.Float64}
)
_REASON = pl.Schema(
    {"attribute": pl.String, "value": pl.String, "observed": pl.Int64, "expected": pl.Float64}
)
_COMPONENTS = pl.Schema(
    {
        "regime": pl.Int64(),
        "component": pl.Int64(),
        "name": pl.String(),
        "share": pl.Float64(),
        "top": pl.List(_VALUE),
        "distinctive": pl.List(_VALUE),
        "by_tick": pl.List(pl.Float64),
    }
)


def times(moments: Sequence[Any], scale: Scale) -> pl.Series:
    if scale.kind == "number":
        return pl.Series(moments, dtype=pl.Float64)
    # Through Unix time, which tells apart the two passes of a repeated local hour.
    microseconds = pl.Series(
        [None if at is None else round(at.timestamp() * 1e6) for at in moments], dtype=pl.Int64
    )
    return microseconds.cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(scale.zone)


def windows(rows: Sequence[WindowRow], scale: Scale) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "start": times([row.start for row in rows], scale),
            "end": times([row.end for row in rows], scale),
            "events": pl.Series([row.events for row in rows], dtype=pl.Int64),
            "regime": pl.Series([row.regime for row in rows], dtype=pl.Int64),
            "bits": pl.Series([row.bits for row in rows], dtype=pl.Float64),
            "bits_per_event": pl.Series(
                [row.bits / row.events if row.events else None for row in rows], dtype=pl.Float64
            ),
            "partial": pl.Series([row.partial for row in rows], dtype=pl.Boolean),
            "expected": pl.Series([row.expected for row in rows], dtype=pl.Float64),
            "score": pl.Series([row.score for row in rows], dtype=pl.Float64),
            "p_value": pl.Series([row.p_value for row in rows], dtype=pl.Float64),
            "alert": pl.Series([row.alert for row in rows], dtype=pl.Boolean),
            "reasons": reason_lists([row.reasons for row in rows]),
            "new_normal": pl.Series([row.new_normal for row in rows], dtype=pl.Boolean),
            "raised": pl.Series([row.raised for row in rows], dtype=pl.String),
        }
    )


def stacked(frames: dict[str, pl.DataFrame]) -> pl.DataFrame:
    """Each key's frame under the last, with the key in a first column, `per`."""
    return pl.concat(
        frame.select(pl.lit(key).alias("per"), pl.all()) for key, frame in frames.items()
    )


def beside(ours: pl.DataFrame, users: pl.DataFrame) -> pl.DataFrame:
    """Our columns before the user's. Where a name is taken, ours gains an underscore."""
    while set(ours.columns) & set(users.columns):
        ours = ours.rename(lambda name: f"_{name}")
    return ours.hstack(users)


def worst_incidents(incidents: pl.DataFrame) -> pl.DataFrame:
    """The highest score first."""
    shown = incidents.select(pl.col("^per$"), "incident", "start", "end", "score", "text")
    return shown.sort("score", descending=True, maintain_order=True)


def chosen(incident: int | None, incidents: int) -> Sequence[int]:
    """One incident's number, or all of them."""
    if incident is None:
        return range(incidents)
    if incident not in range(incidents):
        raise SettingsError(f"There is no incident {incident!r}. The table `incidents` lists them.")
    return [incident]


def reason_lists(lists: Sequence[Sequence[Reason]]) -> pl.Series:
    """Built flat and then grouped, as polars is slow to read many small nested lists."""
    flat = [(at, *reason[:4]) for at, reasons in enumerate(lists) for reason in reasons]
    grouped = (
        pl.DataFrame(flat, {"at": pl.Int64, **_REASON}, orient="row")
        .group_by("at")
        .agg(reasons=pl.struct(*_REASON))
    )
    every = pl.DataFrame({"at": np.arange(len(lists))})
    return every.join(grouped, "at", "left", maintain_order="left")["reasons"].fill_null([])


def components(monitor: Monitor) -> pl.DataFrame:
    """Each regime's components, largest first.

    `top` lists each attribute's likeliest values. `distinctive` lists the values that most set the
    component apart; `lift` is a value's probability over its share of the regime. `by_tick` is the
    component's share of each tick of a window.
    """
    if not monitor.settings.attributes:
        return pl.DataFrame(schema=_COMPONENTS)
    vocabulary = monitor.vocabulary
    axes = [
        (attribute, known, np.append(known.rows, vocabulary.other(position)))
        for position, (attribute, known) in enumerate(
            zip(monitor.settings.attributes, vocabulary.known, strict=True)
        )
    ]
    lines = []
    for regime in sorted(monitor.compressor.roster.regimes.values(), key=lambda regime: regime.id):
        ticks = regime.factors.table(np.arange(vocabulary.slots))
        totals = ticks.sum(axis=0)
        tables = [regime.factors.table(rows) for _, _, rows in axes]
        overall = [table.sum(axis=1) / totals.sum() for table in tables]
        by_tick = ticks / np.maximum(ticks.sum(axis=1, keepdims=True), 1e-300)
        for rank, k in enumerate(np.argsort(-totals, kind="stable")):
            if totals[k] < _VISIBLE * totals.sum() and rank:
                break
            values = [
                _likeliest(attribute, names, table[:, k] / totals[k], usual)
                for (attribute, names, _), table, usual in zip(axes, tables, overall, strict=True)
            ]
            raised = [value for listed in values for value in listed if value["lift"] > 1.1]
            raised.sort(key=lambda value: -value["probability"] * np.log(value["lift"]))
            top = [value for listed in values for value in listed[:_TOP]]
            share = totals[k] / totals.sum()
            name = naming.name([*raised, *sorted(top, key=lambda value: -value["probability"])])
            name, shares = name or "many rare values", by_tick[:, k].tolist()
            lines.append((regime.id, rank, name, share, top, raised[:_TOP], shares))
    return pl.DataFrame(lines, _COMPONENTS, orient="row")


def _likeliest(
    attribute: str, names: Lexicon, own: NDArray[np.float64], usual: NDArray[np.float64]
) -> list[dict[str, Any]]:
    visible = np.flatnonzero(own >= _VISIBLE)
    return [
        {
            "attribute": attribute,
            "value": names.name(position) if position < len(names) else OTHER,
            "probability": min(float(own[position]), 1.0),
            "lift": float(own[position] / usual[position]),
        }
        for position in visible[np.argsort(-own[visible], kind="stable")]
    ]
