"""A run of windows as a table, a line for each: what is known of it, and what was found."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Sheet = NDArray[Any]
Line = Any  # of a structured array; in a kernel, its fields are attributes

NO_CALENDAR = -1.0

_TOLD = [
    ("events", "f8"),
    ("phase", "f8"),  # seconds from local Monday's midnight to the start, or `NO_CALENDAR`
    ("exposure", "f8"),  # the observed part, as a share of an ordinary window
    ("turn", "i8"),  # its place in the volume's ring of past counts
    ("partial", "?"),
    ("warm", "?"),  # whether the warm-up is over
    ("teaches", "?"),
]
_FORECAST = [  # by the model of volume
    ("foreseen", "f8"),  # events
    ("variance", "f8"),  # of the logarithm
    ("error", "f8"),  # the observed logarithm less the expected one
    ("level", "f8"),  # the observed logarithm, less the part that the time of the week explains
    ("doubt", "f8"),  # the variance that is owed to a part of the week not yet seen
    ("bits", "f8"),  # the cost of the count
    ("guesses", "f8", (5,)),  # each forecaster's logarithm
    ("slots", "i8", (5,)),  # where each one's shape has this time
]
_FOUND = [  # by the detector
    ("expected", "f8"),
    ("score", "f8"),
    ("p_value", "f8"),
    ("streak", "i8"),  # alerts in a row before it
    ("alert", "?"),
    ("new_normal", "?"),
]
_LINE = np.dtype([*_TOLD, *_FORECAST, *_FOUND], align=True)


def new_sheet(phases: Sequence[float]) -> Sheet:
    """For whole windows, still without events."""
    sheet = np.zeros(len(phases), _LINE)
    sheet["phase"], sheet["exposure"] = phases, 1.0
    return sheet
