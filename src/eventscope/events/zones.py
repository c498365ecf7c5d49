"""Wall-clock times to instants, across changes of the clocks."""

from typing import Literal

import polars as pl

from eventscope.errors import SettingsError
from eventscope.events.clock import DAY
from eventscope.events.dates import Dates
from eventscope.text import counted, quoted

_DAY_MICROS = DAY * 10**6


def instants(dates: Dates, zone: str) -> tuple[pl.Series, list[str]]:
    """Microseconds since 1970 UTC, and notes on local times that are not one instant."""
    local = dates.local
    if local.null_count() == len(local):
        return dates.utc, []
    micros, notes = local, []
    if zone != "UTC":
        micros = _localised(local, zone, "earliest")
        if twice := int((micros != _localised(local, zone, "latest")).sum()):
            notes.append(
                f"Took the earlier offset for {counted(twice, 'row')} whose local time "
                f"occurs twice in {zone}."
            )
        skipped = (micros.is_null() & local.is_not_null()).arg_true()
        if len(skipped):
            # The offset of the day before moves a time forward by just the length of the gap.
            never = local.gather(skipped)
            micros = micros.scatter(
                skipped, _localised(never - _DAY_MICROS, zone, "earliest") + _DAY_MICROS
            )
            notes.append(
                f"Moved forward {counted(len(never), 'row')} whose local time does not exist in "
                f"{zone}, such as {never.cast(pl.Datetime('us')).min()!s}."
            )
    if dates.utc.null_count() < len(local):
        micros = micros.zip_with(micros.is_not_null(), dates.utc)
    return micros, notes


def _localised(local: pl.Series, zone: str, choice: Literal["earliest", "latest"]) -> pl.Series:
    wall = local.cast(pl.Datetime("us"))
    try:
        return wall.dt.replace_time_zone(zone, ambiguous=choice, non_existent="null").to_physical()
    except pl.exceptions.PolarsError:
        raise SettingsError(
            f"--tz: dates cannot be placed in {quoted(zone)}. Name a zone such as Europe/Paris."
        ) from None
