"""A running mean and sum of squared deviations, by Welford's method."""

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import step


@step
def observe(moments: NDArray[np.float64], value: float, earlier: int) -> None:
    """Add a value to the two moments of so many earlier ones. With none, they start afresh."""
    mean, spread = (moments[0], moments[1]) if earlier else (value, 0.0)
    moments[0] = mean + (value - mean) / (earlier + 1)
    moments[1] = spread + (value - mean) * (value - moments[0])
