"""Indices for inner loops. numba tests a signed one for being negative, which also bars SIMD."""

from typing import TYPE_CHECKING

import numpy as np

from eventscope.compiled import step

if TYPE_CHECKING:
    unsigned = int
else:
    unsigned = np.uint64


@step
def indices(first: int, end: int) -> range:
    return range(unsigned(first), unsigned(end))
