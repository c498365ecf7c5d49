"""Regimes as a reader meets them: their names, their stretches, and those that keep returning."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime
from string import ascii_uppercase

from eventscope.events.clock import SECONDS
from eventscope.events.phrases import joined
from eventscope.report.timeline import Contrast, Span, Timeline

_RETURNS = 4  # the segments that make a regime a cycle
_WEEKDAYS = ("Mondays", "Tuesdays", "Wednesdays", "Thursdays", "Fridays", "Saturdays", "Sundays")


@dataclass(frozen=True)
class Cycle:
    """A regime, other than the longest, that comes again and again."""

    regime: int
    spans: list[Span]
    habit: str | None  # such as "on Saturdays and Sundays"
    contrast: Contrast


def regime_name(regime: int) -> str:
    """A letter, as the page's numbers are its findings."""
    return ascii_uppercase[regime] if regime < len(ascii_uppercase) else str(regime)


def is_lasting(span: Span, timeline: Timeline) -> bool:
    return span.windows >= min(7, max(3, len(timeline) // 10))


def regime_spans(timeline: Timeline) -> dict[int, list[Span]]:
    """The longest regime first."""
    spans = defaultdict(list)
    for span, regime in timeline.segments:
        spans[regime].append(span)
    return dict(sorted(spans.items(), key=lambda item: -sum(span.windows for span in item[1])))


def distinctive(timeline: Timeline, regime: int) -> Contrast:
    """How a regime differs from the longest one, and that from the others that last."""
    spans = regime_spans(timeline)
    longest, *rest = spans
    if regime != longest:
        return timeline.contrast(spans[regime], spans[longest])
    others = [span for other in rest for span in spans[other]]
    lasting = [span for span in others if is_lasting(span, timeline)]
    return timeline.contrast(spans[regime], lasting or others)


def cycles(timeline: Timeline) -> list[Cycle]:
    return [
        Cycle(regime, spans, habit(timeline, spans), distinctive(timeline, regime))
        for regime, spans in list(regime_spans(timeline).items())[1:]
        if len(spans) >= _RETURNS
    ]


def habit(timeline: Timeline, spans: list[Span]) -> str | None:
    """The days of the week, or the hours of the day, that hold nine tenths of the spans."""
    edges = (edge for span in spans for edge in timeline.edges[slice(*span)])
    starts = [edge for edge in edges if isinstance(edge, datetime)]
    if len(spans) < _RETURNS or not starts or timeline.window > SECONDS["d"]:
        return None
    enough = 0.9 * len(starts)
    step = max(round(timeline.window / SECONDS["h"]), 1)
    many_days = len({start.date() for start in starts}) >= _RETURNS
    if many_days and step < 12:
        hours = Counter(start.hour for start in starts)
        for length in range(step, 17, step):
            held = {at: sum(hours[(at + n) % 24] for n in range(length)) for at in sorted(hours)}
            if held[first := max(held, key=held.__getitem__)] >= enough:
                return f"from {first:02}:00 to {(first + length) % 24:02}:00"
    if many_days and len(timeline) * timeline.window >= 3 * SECONDS["w"]:
        days = Counter(start.weekday() for start in starts)
        for count in (1, 2, 3):
            if sum(windows for _, windows in days.most_common(count)) >= enough:
                return "on " + joined(
                    [_WEEKDAYS[day] for day, _ in sorted(days.most_common(count))]
                )
    return None
