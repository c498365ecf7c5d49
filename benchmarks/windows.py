"""What the suites of CubeScope share: a scan, and the same windows as a table for the peers."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

import eventscope as es
from eventscope.cubescope import Scan
from eventscope.events.bins import as_category

_COMMONEST = 200  # values of each attribute that get a column of their own


def scan(events: Any, **settings: Any) -> Scan:
    return es.CubeScope(**{"threads": 1} | settings).scan(events)


def incidents(found: Scan) -> list[dict[str, Any]]:
    return found.to_json()["incidents"]


def raised(found: Scan) -> pl.Series:
    """For each window, whether the past alone opened an incident in it."""
    return found.windows["raised"].is_not_null()


class Scanned(NamedTuple):
    events: es.Events
    scan: Scan
    windows: np.ndarray  # the window of each of `events.frame`'s rows

    @classmethod
    def of(cls, source: Any, reading: dict[str, Any], **settings: Any) -> "Scanned":
        events = es.read(source, needs=("stream",), **reading)
        found = scan(events, **settings)
        return cls(events, found, np.repeat(np.arange(len(found.windows)), found.windows["events"]))

    def total(self, flag: pl.Expr) -> np.ndarray:
        """The rows in each window for which `flag` holds."""
        flags = self.events.frame.select(flag).to_series().to_numpy()
        return np.bincount(self.windows, flags, len(self.scan.windows))

    def codes(self) -> list[np.ndarray]:
        """For each attribute, each row's value as its rank from the commonest."""
        ranked = []
        for attribute in map(as_category, self.events.stream().attributes):
            order = np.argsort(-np.bincount(attribute.codes), kind="stable")
            ranked.append(np.argsort(order)[attribute.codes])
        return ranked

    def counts(self) -> np.ndarray:
        """A line for each window, and a column for each common value and each attribute's rest."""
        tables = []
        for codes in self.codes():
            width = min(codes.max(), _COMMONEST) + 1
            cells = self.windows * width + np.minimum(codes, _COMMONEST)
            tables.append(
                np.bincount(cells, None, len(self.scan.windows) * width).reshape(-1, width)
            )
        return np.hstack(tables)
