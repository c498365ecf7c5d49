"""The few round lengths of time that a page zooms to, and looks ahead by."""

from eventscope.events.clock import DAY, HOUR, MINUTE, WEEK

_ROUND_SECONDS = (
    *(0.001, 0.01, 0.1, 1, 5, 15),
    *(MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 6 * HOUR, DAY, WEEK, 30 * DAY, 365 * DAY),
)


def round_lengths(seconds_per_unit: float) -> list[float]:
    """Rising, in a clock's units."""
    return [seconds / seconds_per_unit for seconds in _ROUND_SECONDS]
