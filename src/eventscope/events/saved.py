"""What a stored state is made of, and the checks that each part passes as it is read.

A `Record` is JSON whose leaves may also be arrays and columns of text. Its keys are the stored
format: they stay as they are when the attributes that they come from are renamed.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import DTypeLike, NDArray

from eventscope.events.clock import EPOCH_UNITS, SECONDS, Clock
from eventscope.events.counts import least_count
from eventscope.events.options import ReadOptions
from eventscope.events.spellings import Spellings
from eventscope.events.views import Category, Quantity, Stream

Record = dict[str, Any]

LARGEST = 2**63 - 1


class Unsound(Exception):
    """A stored state is not what `record` could have written. The message names the part."""


class Saved:
    """A record that is not yet trusted. Kernels check no bounds, so every index is checked here."""

    def __init__(self, record: Any, path: str = "state") -> None:
        self._record, self._path = record, path
        self.require(isinstance(record, dict), "its form")

    def require(self, sound: Any, name: str) -> None:
        if not sound:
            raise Unsound(f"{self._path}: {name}")

    def has(self, name: str) -> bool:
        return self._record.get(name) is not None

    def part(self, name: str) -> "Saved":
        return Saved(self._record.get(name), f"{self._path}.{name}")

    def parts(self, name: str) -> list["Saved"]:
        return [Saved(one, f"{self._path}.{name}") for one in self.typed(name, list)]

    def typed(self, name: str, *kinds: type) -> Any:
        self.require(type(self._record.get(name)) in kinds, name)
        return self._record.get(name)

    def flag(self, name: str) -> bool:
        return bool(self.typed(name, bool))

    def text(self, name: str) -> str:
        return str(self.typed(name, str))

    def maybe_text(self, name: str) -> str | None:
        return self.text(name) if self.has(name) else None

    def texts(self, name: str) -> list[str]:
        found = self.typed(name, list)
        self.require(all(type(one) is str for one in found), name)
        return list(found)

    def number(self, name: str, low: float = -math.inf) -> float:
        found = self.typed(name, int, float)
        self.require(not found < low, name)
        return float(found)

    def whole(self, name: str, low: int = 0, high: int = LARGEST) -> int:
        found = self.typed(name, int)
        self.require(low <= found <= high, name)
        return int(found)

    def signed(self, name: str) -> int:
        return self.whole(name, -LARGEST)

    def maybe_signed(self, name: str) -> int | None:
        return self.signed(name) if self.has(name) else None

    def fraction(self, name: str) -> Fraction:
        parts = self.typed(name, list)
        self.require(list(map(type, parts)) == [int, int] and parts[1] > 0, name)
        return Fraction(*parts)

    def array(
        self,
        name: str,
        dtype: DTypeLike,
        shape: Sequence[int | None] = (None,),
        within: tuple[int, int] | None = None,
    ) -> NDArray[Any]:
        """A copy. None in `shape` allows any length; `within` is a half-open range of values."""
        found = self.typed(name, np.ndarray)
        self.require(found.dtype == dtype and found.ndim == len(shape), name)
        self.require(all(n in (None, m) for n, m in zip(shape, found.shape, strict=True)), name)
        if within and found.size:
            self.require(within[0] <= found.min() and found.max() < within[1], name)
        return np.array(found, order="C")

    def floats(self, name: str, *shape: int | None) -> NDArray[np.float64]:
        return self.array(name, np.float64, shape or (None,))

    def spellings(self, name: str, size: int | None = None) -> Spellings:
        part = self.part(name)
        text = part.array("utf8", np.uint8)
        lengths = part.array("lengths", np.int32, (size,), (0, 2**31))
        bounds = np.append(0, lengths.cumsum(dtype=np.int64))
        part.require(bounds[-1] == len(text), "lengths")
        part.require((text[bounds[bounds < len(text)]] & 0xC0 != 0x80).all(), "a split character")
        text.tobytes().decode()
        return Spellings(text, bounds)

    def column(self, name: str, size: int | None = None) -> pl.Series:
        text, bounds = self.spellings(name, size)
        data = text.tobytes()
        cells = [data[start:end] for start, end in pairwise(bounds.tolist())]
        return pl.Series(values=cells, dtype=pl.Binary).cast(pl.String)


def spellings_record(spellings: Spellings) -> Record:
    text, bounds = spellings
    return {"utf8": text[: bounds[-1]], "lengths": np.diff(bounds).astype(np.int32)}


def column_record(column: pl.Series) -> Record:
    return spellings_record(Spellings.of(column))


def clock_record(clock: Clock) -> Record:
    return {
        "kind": clock.kind,
        "zone": clock.zone,
        "time_unit": clock.time_unit,
        "ticks_per_unit": list(clock.ticks_per_unit.as_integer_ratio()),
        "resolution": clock.resolution,
        "epoch": clock.epoch,
    }


def restored_clock(saved: Saved) -> Clock:
    time_unit, epoch = saved.maybe_text("time_unit"), saved.maybe_text("epoch")
    per_unit = saved.fraction("ticks_per_unit")
    saved.require(saved.text("kind") in ("date", "number"), "kind")
    saved.require(time_unit in (None, *SECONDS) and epoch in (None, *EPOCH_UNITS), "units")
    saved.require(per_unit > 0, "ticks_per_unit")
    return Clock(
        "date" if saved.text("kind") == "date" else "number",
        str(ReadOptions(tz=saved.text("zone")).tz),
        time_unit,
        ticks_per_unit=per_unit,
        resolution=saved.whole("resolution", 1),
        epoch=epoch,
    )


def stream_record(stream: Stream) -> Record:
    attributes = [
        {"name": one.name, "amounts": one.amounts}
        if isinstance(one, Quantity)
        else {"name": one.name, "codes": one.codes, "values": column_record(one.values)}
        for one in stream.attributes
    ]
    return {
        "clock": clock_record(stream.clock),
        "ticks": stream.ticks,
        "weights": stream.weights,
        "attributes": attributes,
        "start": stream.start,
        "end": stream.end,
    }


def restored_stream(saved: Saved) -> Stream:
    ticks = saved.array("ticks", np.int64)
    saved.require((ticks[1:] >= ticks[:-1]).all(), "the order of the ticks")
    attributes: list[Category | Quantity] = []
    for one in saved.parts("attributes"):
        if one.has("amounts"):
            attributes.append(Quantity(one.text("name"), one.floats("amounts", len(ticks))))
        else:
            values = one.column("values")
            codes = one.array("codes", np.uint32, ticks.shape, (0, len(values)))
            attributes.append(Category(one.text("name"), codes, values))
    weights = None
    if saved.has("weights"):
        weights = saved.array("weights", np.int64, ticks.shape, (least_count(attributes), LARGEST))
    start, end = saved.maybe_signed("start"), saved.maybe_signed("end")
    return Stream(restored_clock(saved.part("clock")), ticks, attributes, weights, start, end)
