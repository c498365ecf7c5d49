"""The forecast of volume as the page shows it: sentences, and columns to draw."""

from itertools import pairwise
from typing import Any

from eventscope.events.phrases import percent
from eventscope.report.analysis import Analysis
from eventscope.report.narrator import Narrator
from eventscope.report.timeline import Span
from eventscope.report.volume_ahead import COVERED, Stretch, VolumeAhead
from eventscope.text import figure

_SHOWN = 35  # past windows, or two cycles if that is more
_MARGIN = 1.1  # between two mean errors, for one to be called better


def volume_words(analysis: Analysis) -> dict[str, Any] | None:
    if (ahead := analysis.volume_ahead) is None or (narrator := analysis.narrator) is None:
        return None
    line = narrator.timeline
    shown = Span(len(line) - max(_SHOWN, 2 * ahead.cycle), len(line)).within(line)
    past = [
        {"when": narrator.period(Span(at, at + 1)), "events": round(line.events[at])}
        for at in range(*shown)
    ]
    coming = [
        {"when": narrator.between(*ends), **estimate._asdict()}
        for ends, estimate in zip(pairwise(ahead.edges), ahead.each, strict=True)
    ]
    likely = max(estimate.likely for estimate in ahead.each)
    highest = max(*line.events[shown.first :], *(estimate.high for estimate in ahead.each))
    return {
        "per": narrator.per(),
        "past": past,
        "coming": coming,
        # A flood runs off the top, rather than flatten the forecast.
        "top": max(min(highest, 4 * max(likely, ahead.each[0].high)), 1),
        "cut_short": past[-1]["when"] if line.partial[-1] else None,
        "cycle": narrator.length(ahead.cycle) if ahead.cycle > 1 else None,
        "covered": percent(COVERED),
        "stretches": [_stretch(narrator, ahead, stretch) for stretch in ahead.stretches],
    }


def rounded(events: float) -> str:
    return figure(round(events), 2)


def _stretch(narrator: Narrator, ahead: VolumeAhead, stretch: Stretch) -> dict[str, str]:
    likely, low, high = map(rounded, stretch.estimate)
    if stretch.simple_miss > _MARGIN * stretch.miss:
        verdict = "Better than a simple guess."
    elif stretch.miss > _MARGIN * stretch.simple_miss:
        verdict = "Worse than a simple guess."
    else:
        verdict = "About as good as a simple guess."
    amount = f"About {likely}" if stretch.estimate.likely else "Next to none"
    held = stretch.held / stretch.tests
    return {
        "claim": f"{amount} in {narrator.next(stretch.windows)}",
        "when": narrator.between(ahead.edges[0], ahead.edges[stretch.windows]),
        "range": low if low == high else f"{low} to {high}",
        "verdict": verdict,
        "record": f"In {stretch.tests} past forecasts it was off by {figure(stretch.miss, 2)} on "
        f"average, and the guess by {figure(stretch.simple_miss, 2)}. The range held "
        f"{percent(held)} of the time{', so it runs narrow' * stretch.runs_narrow}. "
        f"The guess now says {rounded(stretch.earlier)}.",
    }
