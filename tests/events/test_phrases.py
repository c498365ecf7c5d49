from datetime import datetime

import pytest

from eventscope.events.clock import Scale
from eventscope.events.phrases import Times, duration, percent


@pytest.mark.parametrize(
    ("step", "start", "end", "words"),
    [
        (86_400, "2024-03-03", "2024-03-04", "on 3 Mar 2024"),
        (86_400, "2024-03-03", "2024-03-10", "from 3 to 9 Mar 2024"),
        (86_400, "2023-12-30", "2024-01-02", "from 30 Dec 2023 to 1 Jan 2024"),
        (3600, "2024-03-03T22", "2024-03-04", "on 3 Mar 2024, 22:00 to midnight"),
        (3600, "2024-03-03T22", "2024-03-04T01", "from 3 Mar 2024, 22:00 to 4 Mar 2024, 01:00"),
        (5, "2024-03-03T10:00:05", "2024-03-03T10:00:10", "on 3 Mar 2024, 10:00:05 to 10:00:10"),
    ],
)
def test_periods(step, start, end, words):
    assert Times("at", step).during(*map(datetime.fromisoformat, (start, end))) == words


def test_numbers_are_as_exact_as_the_step():
    assert Times("row", 5000).during(1_235_000, 1_240_000) == "from `row` 1,235,000 to 1,240,000"
    assert Times("t", 0.05).at(0.1 + 0.05) == "at `t` 0.15"


def test_shares_are_not_rounded_to_none_or_all():
    shares = 0, 0.00001, 0.0321, 0.999, 1
    assert list(map(percent, shares)) == ["0%", "under 0.1%", "3.2%", "over 99%", "100%"]


def test_measured_durations_have_two_digits():
    spoken = [duration(seconds, Scale("date")) for seconds in (0.00831, 16.4, 354, 2712, 100_000)]
    assert spoken == ["8.3 ms", "16 s", "5.9 min", "45 min", "28 h"]
