"""Items gathered by a small integer key."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def group_by(keys: NDArray[Any], groups: int) -> tuple[NDArray[np.intp], NDArray[np.uint32]]:
    """An order and offsets such that `order[offsets[k]:offsets[k + 1]]` are the items of key k."""
    offsets = np.zeros(groups + 1, np.uint32)
    offsets[1:] = np.cumsum(np.bincount(keys, minlength=groups))
    # numpy sorts 8- and 16-bit keys by radix, in linear time.
    return np.argsort(keys.astype(np.min_scalar_type(groups)), kind="stable"), offsets
