"""What the live detector keeps, what it is handed, and the room that it works in."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.detect.online.calibration import Scores
from eventscope.detect.online.search import PEAK, Look
from eventscope.detect.online.slices import LINE, Rows, Slices, Tally

YOUNG, SILENT, CHANNELS = 2, 3, 4  # after the channels of the two sides
MARKS = 24  # slices that are noted for a window
ODD = 8.0  # a slice's excess, from which it teaches nothing
NOTABLE = 2.0  # and from which it counts in the score

STATE = np.dtype(
    [
        ("windows", "i8"),  # that were learned from
        ("base", "f8"),  # their exposure, weighed by the cycles of all events
        ("closed", "i8"),  # windows
        ("carried", "f8"),  # the evidence that the next window starts with
        ("streak", "i8"),  # alerts in a row
    ]
)
# `watched` is the share of it that was, and `alone` its p-value without what was carried.
WINDOW = np.dtype(
    [
        *((name, "?") for name in ("is_warm", "closes", "teaches", "alert", "new_normal")),
        *((name, "f8") for name in ("expected", "watched", "score", "p_value", "alone")),
        *((name, "i8") for name in ("streak", "marked")),
    ],
    align=True,
)
# A slice that stands out, with its interval. `events`, `due` and `base` are of the whole window.
MARK = np.dtype(
    [
        *LINE.descr,
        *PEAK.descr,
        *((name, "f8") for name in ("excess", "events", "due", "base")),
        ("is_new", "i8"),
    ]
)
# What all slices of the open window share.
SCENE = np.dtype(
    [
        ("observed", "f8"),  # of all events
        ("expected", "f8"),
        ("base", "f8"),  # as in `STATE`
        ("least", "f8"),  # share of what is expected that may be ordinary
        ("bar", "f8"),  # `ODD`, once enough is known to call anything odd
        ("largest", "f8", (2,)),  # deviance of a rise, and of one that is no incident yet
        ("segments", "i8"),
        ("is_odd", "i8"),  # whether all events are
    ]
)


class Memory(NamedTuple):
    state: NDArray[Any]  # one line
    slices: Slices
    kinds: NDArray[Any]  # of `FAMILY`
    fine: NDArray[
        np.float32
    ]  # the further cells of all events; then when each was last odd, and if again
    # By family: the moments of its young slices' rises, and of the silences that did not end.
    peers: NDArray[np.float32]
    channels: NDArray[Any]  # by family, and side, `YOUNG` or `SILENT`
    scores: Scores


class Run(NamedTuple):
    windows: NDArray[Any]
    rows: Rows
    exposures: NDArray[np.float64]  # by window and step; negative for one that was watched in part
    slots: NDArray[np.int64]  # by window, step and cycle
    marks: NDArray[Any]  # by window


class Room(NamedTuple):
    tally: Tally
    look: Look
    bases: NDArray[np.float64]  # by step: for all events, and for the other slices
    fine: NDArray[np.float64]  # by step: the two further factors of all events
    segments: NDArray[Any]
    scene: NDArray[Any]  # one line
    tops: NDArray[np.float64]  # by family: the window's highest of what `peers` has
