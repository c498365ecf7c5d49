"""A running mean and sum of squared deviations, by Welford's method."""

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import step


@step
def observe(moments: NDArray[np.float64], value: float, times: int, earlier: int) -> None:
    """Add a value so many times to the two moments of earlier ones. With none, start afresh."""
    mean, spread = (moments[0], moments[1]) if earlier else (value, 0.0)
    moments[0] = mean + (value - mean) * times / (earlier + times)
    moments[1] = spread + (value - mean) * (value - moments[0]) * times
