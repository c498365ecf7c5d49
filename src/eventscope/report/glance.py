"""The four questions, each answered in a few words at the head of the page."""

from typing import NamedTuple

from eventscope.report.analysis import Analysis
from eventscope.report.rule_findings import is_sound
from eventscope.report.time_findings import change_moment, greatest_change, lasting_changes
from eventscope.report.verdicts import spoken_horizon
from eventscope.report.volume_words import rounded
from eventscope.text import counted

_UNJUDGED, _WHY = "Could not judge", "see why below"


class Answer(NamedTuple):
    question: str
    section: str
    short: str
    detail: str


def answers(analysis: Analysis) -> list[Answer]:
    in_time = "timeline" if analysis.timeline else "regimes"
    has_next = analysis.model or analysis.volume_ahead
    return [
        Answer("What changed?", in_time, *_changed(analysis)),
        Answer("What was odd?", "incidents", *_odd(analysis)),
        Answer("What triggers what?", "rules", *_triggers(analysis)),
        Answer("What is likely next?", "next" if has_next else "rules", *_next(analysis)),
    ]


def _changed(analysis: Analysis) -> tuple[str, str]:
    narrator, changes = analysis.narrator, lasting_changes(analysis)
    if narrator and changes:
        when = change_moment(narrator, greatest_change(narrator, analysis))
        return counted(len(changes), "change"), "the greatest " * (len(changes) > 1) + when
    if analysis.unjudged:
        return _UNJUDGED, _WHY
    return "Nothing lasting", "some patterns recur" if analysis.cycles else "in volume or mix"


def _odd(analysis: Analysis) -> tuple[str, str]:
    if analysis.unjudged or (narrator := analysis.narrator) is None:
        return _UNJUDGED, _WHY
    if not (incidents := analysis.incidents):
        return "Nothing", "no burst and no gap"
    when = narrator.when(incidents[0])
    return counted(len(incidents), "incident"), "the oddest " * (len(incidents) > 1) + when


def _triggers(analysis: Analysis) -> tuple[str, str]:
    if analysis.model is None:
        return "Not checked", _WHY
    sound = [one for one in analysis.triggers if is_sound(one)]
    if count := sum(one.pattern == "follows" for one in sound):
        types = len(analysis.events.sequences().label_names)
        return counted(count, "trigger"), f"among {counted(types, 'type')} of event"
    return "No clear trigger", "but events come in bunches" if sound else "of one type by another"


def _next(analysis: Analysis) -> tuple[str, str]:
    if (narrator := analysis.narrator) and analysis.volume_ahead:
        longest = analysis.volume_ahead.stretches[-1]
        likely, low, high = map(rounded, longest.estimate)
        events = f"About {likely} event{'s' * (likely != '1')}"
        surety = ", roughly" if longest.runs_narrow else f", likely {low} to {high}"
        detail = f"in {narrator.next(longest.windows)}{surety * (low != high)}"
        return events if longest.estimate.likely else "Likely nothing", detail
    if (ahead := analysis.prospects) is None:
        return "No forecast", _WHY
    horizon = spoken_horizon(ahead.horizon, analysis.events)
    return counted(len(ahead.targets), "forecast"), f"looking {horizon} ahead"
