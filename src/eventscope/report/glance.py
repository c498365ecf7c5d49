"""The four questions, each answered in a few words at the head of the page."""

from typing import NamedTuple

from eventscope.report.analysis import Analysis
from eventscope.report.incidents import brief_oddities
from eventscope.report.rule_findings import is_sound
from eventscope.report.time_findings import change_moment, greatest_change, lasting_changes
from eventscope.report.verdicts import spoken_horizon
from eventscope.report.volume_words import rounded
from eventscope.text import counted

_WHY = "see why below"


class Answer(NamedTuple):
    question: str
    section: str
    short: str
    detail: str


def answers(analysis: Analysis) -> list[Answer]:
    has_timeline = analysis.timeline is not None
    has_incidents = has_timeline and bool(analysis.scan or analysis.episodes or analysis.lulls)
    in_time = "timeline" if has_timeline else "regimes"
    has_next = analysis.model or analysis.volume_ahead
    return [
        Answer("What changed?", in_time, *_changed(analysis)),
        Answer("What was odd?", "incidents" if has_incidents else in_time, *_odd(analysis)),
        Answer("What triggers what?", "rules", *_triggers(analysis)),
        Answer("What is likely next?", "next" if has_next else "rules", *_next(analysis)),
    ]


def _changed(analysis: Analysis) -> tuple[str, str]:
    if (narrator := analysis.narrator) is None:
        return "Not checked", _WHY
    if not (changes := lasting_changes(analysis)):
        return "Nothing lasting", "some patterns recur" if analysis.cycles else "in volume or mix"
    when = change_moment(narrator, greatest_change(narrator, analysis))
    return counted(len(changes), "change"), "the greatest " * (len(changes) > 1) + when


def _odd(analysis: Analysis) -> tuple[str, str]:
    if (narrator := analysis.narrator) is None:
        return "Not checked", _WHY
    if not (spans := brief_oddities(analysis)):
        return "Nothing", "no burst and no gap"
    when = narrator.during(spans[-1])
    return counted(len(spans), "incident"), "the last " * (len(spans) > 1) + when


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
