"""Names as bytes, end to end, which kernels can read and states can store."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray


class Spellings(NamedTuple):
    """Name `n` is `text[bounds[n]:bounds[n + 1]]`, in UTF-8."""

    text: NDArray[np.uint8]
    bounds: NDArray[np.int64]

    @classmethod
    def of(cls, names: pl.Series) -> "Spellings":
        text = bytearray(names.str.join().cast(pl.Binary).item())
        bounds = np.zeros(len(names) + 1, np.int64)
        np.cumsum(names.str.len_bytes().to_numpy(), dtype=np.int64, out=bounds[1:])
        return cls(np.frombuffer(text, np.uint8), bounds)

    def name(self, number: int) -> str:
        return self.text[self.bounds[number] : self.bounds[number + 1]].tobytes().decode()
