"""The words for each kind of incident, which `scan` and the page share."""

import pytest

import eventscope as es
from eventscope.detect.incident import DISTINCT, LEVEL, Incident, Reason
from eventscope.detect.sentences import sentence
from tests.report.streams import DAY, at_seconds

HOUR = 3600
ASH = (("host", "ash"),)
LEVELS = {"about": ("ms", LEVEL), "amounts": (425, 250)}


def told(kind, start, end, values=(), events=120, expected=3.21, repeats=0, **more):
    stream = es.read(at_seconds([0, 1, 2])).stream()
    ticks = (int(stream.ticks[0]) + stream.clock.ticks(seconds) for seconds in (start, end))
    reason = Reason.of(values, events, expected, more.get("about"))
    rose = events > expected
    incident = Incident(kind, values, *ticks, events, expected, 20, 1e-6, (reason,), rose, **more)
    return sentence(incident, stream.clock, repeats)


@pytest.mark.parametrize(
    ("start", "end", "words"),
    [
        (9 * HOUR, 9 * HOUR + 40, "on 1 Jan 2024, 09:00:00 to 09:00:40"),
        (9 * HOUR + 5, 9.5 * HOUR - 8, "on 1 Jan 2024, 09:00 to 09:30"),
        (DAY - 20, DAY + 3 * HOUR, "on 2 Jan 2024, 00:00 to 03:00"),
        (DAY - 300, 2 * DAY + 200, "on 2 Jan 2024"),
        (22 * HOUR, 26 * HOUR, "from 1 Jan 2024, 22:00 to 2 Jan 2024, 02:00"),
        (1.5 * DAY, 20.5 * DAY, "from 2 to 21 Jan 2024"),
    ],
)
def test_a_period_is_as_exact_as_its_length_calls_for(start, end, words):
    expected = f"A burst of events {words}: 120 events, against 3.2 expected."
    assert told("burst", start, end) == expected


def test_each_kind_has_its_words():
    assert told("silence", 0, DAY, ASH, 0, 62, repeats=2) == (
        "Events with `host` = `ash` stopped on 1 Jan 2024: no events, against 62 expected; "
        "there were 2 more like it."
    )
    assert told("new", 0, DAY, ASH, expected=0.01) == (
        "Events with `host` = `ash` came for the first time on 1 Jan 2024: 120 events, against "
        "under 1 expected."
    )
    assert told("spread", 0, DAY, ASH, about=("user", DISTINCT)) == (
        "Events with `host` = `ash` had unusually many new values of `user` on 1 Jan 2024: "
        "120 new values, against 3.2 expected."
    )
    assert told("step", 14 * HOUR, 9.5 * DAY, expected=600) == (
        "Events fell to a new level on 1 Jan 2024, 14:00: 120 events until 10 Jan 2024, against "
        "600 expected."
    )
    assert told("drift", 0, 30 * DAY, ASH, **LEVELS) == (
        "`ms` for `host` = `ash` rose gradually from 1 to 30 Jan 2024: typically 425, against a "
        "usual 250."
    )
    assert told("burst", 0, DAY, **LEVELS) == (
        "`ms` was unusually high on 1 Jan 2024: typically 425, against a usual 250."
    )
