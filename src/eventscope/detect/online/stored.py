"""The live detector as a part of a stored state. The names of the fields are the format."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope.detect import levels
from eventscope.detect.online.calibration import Scores
from eventscope.detect.online.detector import Detector
from eventscope.detect.online.slices import ENTRY, RECORD, Slices, key_of
from eventscope.events.saved import Record, Saved, column_record

_DERIVED = ("record", "line", "highest", "onset")


def detector_record(detector: Detector) -> Record:
    memory = detector.memory
    keys, entries, records = memory.slices.parts
    detector.forget_names()
    names = list(detector.names.values())
    return {
        "state": _fields(memory.state),
        "keys": keys,
        "entries": _fields(entries),
        "records": _fields(records),
        "fine": memory.fine,
        "peers": memory.peers,
        "channels": _fields(memory.channels),
        "scores": memory.scores.held,
        "capped": detector.is_capped,
        "names": column_record(pl.Series(names, dtype=pl.String)),
        "quantities": [
            {"scores": np.array(own)} if isinstance(own, levels.Scores) else {"amounts": own}
            for own in detector.scores.values()
        ],
    }


def restore_detector(detector: Detector, saved: Saved) -> None:
    """Into one that has judged nothing."""
    memory, keys = detector.memory, saved.array("keys", np.int64)
    saved.require(len(np.unique(keys)) == len(keys), "keys")
    numbers = saved.part("records").array("number", np.int64, within=(1, len(keys) + 1))
    saved.require(len(np.unique(numbers)) == len(numbers), "records")
    saved.part("records").array("family", np.int64, within=(0, len(memory.kinds)))
    entries, records = np.zeros(len(keys), ENTRY), np.zeros(len(numbers), RECORD)
    tables = {
        "state": memory.state,
        "entries": entries,
        "records": records,
        "channels": memory.channels,
    }
    for name, table in tables.items():
        for field, column in _fields(table).items():
            column[:] = saved.part(name).array(field, column.dtype, column.shape)
    named = key_of(records["family"], records["one"], records["other"])
    saved.require((keys[numbers - 1] == named).all(), "records")
    for field, least in (("stride", 1), ("age", 0), ("seen", 0), ("shift", 1e-10)):
        saved.part("records").require((records[field] >= least).all(), field)
    for name, array in (("fine", memory.fine), ("peers", memory.peers)):
        array[:] = saved.array(name, array.dtype, array.shape)
    detector.memory = memory._replace(
        slices=Slices.of(keys, entries, records, (64, 16)),
        scores=Scores.of(saved.floats("scores"), detector.policy.false_alarms, 0),
    )
    detector.name(saved.spellings("names"))
    detector.is_capped = saved.flag("capped")
    saved.require(len(saved.parts("quantities")) == len(detector.scores), "quantities")
    for attribute, own in zip(list(detector.scores), saved.parts("quantities"), strict=True):
        is_fixed = own.has("scores")
        detector.scores[attribute] = (
            levels.Scores(*own.floats("scores", 3).tolist()) if is_fixed else own.floats("amounts")
        )


def _fields(table: NDArray[Any]) -> dict[str, NDArray[Any]]:
    return {name: table[name] for name in table.dtype.names or () if name not in _DERIVED}
