"""The tables of a finished scan, as JSON and as files."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from eventscope.arguments import checked
from eventscope.cubescope.incident_rows import Blamed, Source, in_parts, with_rows
from eventscope.cubescope.settings import Settings
from eventscope.detect.incident import Reason
from eventscope.errors import SettingsError
from eventscope.events.clock import Clock
from eventscope.events.writing import write_csv

TABLES = ("windows", "segments", "regimes", "components", "incidents")
FILES = (*(f"{name}.csv" for name in TABLES), "incident_rows.csv")


class Tables(ABC):
    """A subclass has a frame under each name in `TABLES`."""

    settings: Settings
    clock: Clock
    total_bits: float
    _source: Source

    @property
    @abstractmethod
    def notes(self) -> list[str]:
        """Limits that were met."""

    @property
    @abstractmethod
    def unjudged(self) -> str | None:
        """Why no incident could have been found, if that is so."""

    @abstractmethod
    def _blamed(self, incident: int | None) -> Iterator[Blamed]: ...

    @checked
    def incident_rows(self, incident: int | None = None) -> pl.DataFrame:
        """The input's rows during an incident, or during each.

        Two columns come first: `incident`, and `reason`, the strongest reason that the row adds to.
        """
        return with_rows(list(self._blamed(incident)), self._source)

    def settings_json(self) -> dict[str, Any]:
        settings = asdict(self.settings)
        if (until := self.settings.normal_until) is not None and self.clock.kind == "date":
            settings["normal_until"] = _plain(self.clock.moment(self.clock.ticks(until)))
        return {"attrs": list(settings.pop("attributes")), **settings}

    def to_json(self) -> dict[str, Any]:
        return {
            "settings": self.settings_json(),
            "total_bits": self.total_bits,
            "notes": self.notes,
            "unjudged": self.unjudged,
            **{name: _records(getattr(self, name)) for name in TABLES},
        }

    @checked
    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write `FILES` in `folder`. Lists become text; the JSON has them in full."""
        frames = [*(_flat(getattr(self, name)) for name in TABLES), with_rows([], self._source)]
        tables = {Path(folder) / name: frame for name, frame in zip(FILES, frames, strict=True)}
        for path, frame in tables.items():
            _check_replaceable(path, frame.columns)
        *small, (last, heading) = tables.items()
        for path, frame in small:
            write_csv(path, [frame])
        write_csv(last, chain([heading], in_parts(self._blamed(None), self._source)))


def _check_replaceable(path: Path, columns: list[str]) -> None:
    """The user chose the folder but not these names, so only an earlier scan's table may go."""
    if not path.is_file():
        return
    # Later releases add columns, and the last file has the input's.
    own = [name for name in columns if name != "per"][: 2 if path.name == FILES[-1] else 6]
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        header = file.readline(10_000).rstrip().removeprefix("per,").split(",")
    # An underscore keeps a column's name apart from one of the input's.
    if [name.lstrip("_") for name in header[: len(own)]] != [name.lstrip("_") for name in own]:
        raise SettingsError(
            f"{path} is not a table of an earlier scan, and would be overwritten. "
            "Move it, or choose another folder."
        )


def _plain(cell: Any) -> Any:
    return cell.isoformat() if isinstance(cell, datetime) else cell


def _records(frame: pl.DataFrame) -> list[dict[str, Any]]:
    columns = (
        list(map(_plain, column)) if column.dtype == pl.Datetime else column.to_list()
        for column in frame
    )
    names = frame.columns
    records = [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
    for record in records if "slice" in names else []:
        record["slice"] = {one["attribute"]: one["value"] for one in record["slice"]}
    return records


def _flat(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(
        pl.Series(name, ["; ".join(map(_text, cell)) for cell in frame[name].to_list()], pl.String)
        for name, dtype in frame.schema.items()
        if isinstance(dtype, pl.List)
    )


def _text(item: Any) -> str:
    if not isinstance(item, dict):
        return f"{item:.4g}"
    if "observed" in item:
        return str(Reason(**item))
    if len(item) == 2:
        return f"{item['attribute']} {item['value']}"
    return f"{item['attribute']} {item['value']} ({item.get('share', item.get('probability')):.1%})"
