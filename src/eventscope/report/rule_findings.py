"""The rules that deserve a finding, in words."""

import math
from collections.abc import Iterator

from eventscope.events import Events
from eventscope.events.options import NONE
from eventscope.events.phrases import capitalised, duration, percent, times_as_often, valued
from eventscope.report.analysis import Analysis
from eventscope.report.findings import Finding
from eventscope.report.triggers import Trigger
from eventscope.text import clipped, counted, quoted

_FEWEST_CASES = 10
_FEWEST_OCCASIONS = 4  # A rule that held on fewer only retells an episode.
_LEAST_RATIO = {"follows": 2.0, "accompanies": 4.0, "repeats": 10.0}
_LOOSE = 0.25  # Labels that meet less often than this are only loosely tied.
_BUNCHED = 8  # loosely tied pairs
_WORTH = {"follows": 0.8, "accompanies": 0.5, "repeats": 0.35}


def rule_findings(analysis: Analysis) -> Iterator[Finding]:
    """One for each label at most, one for each pair, and a single one for self-repeats."""
    if analysis.events.label_name is None:
        return  # That events of no type come in runs is no news.
    sound = [one for one in analysis.triggers if is_sound(one)]
    between = [one for one in sound if one.pattern != "repeats"]
    loose = [one for one in sound if one.pattern == "accompanies" and one.followed < _LOOSE]
    if len(loose) >= _BUNCHED:
        # Where all sorts come together, no one pair of them is news.
        sound = [one for one in sound if one not in loose and one.pattern != "repeats"]
        yield _bunches(loose, analysis)
    told: set[object] = set()
    for trigger in sound:
        edge = trigger.edge
        pair = frozenset((edge.cause, edge.effect))
        topics: set[object] = (
            {"repeats"} if trigger.pattern == "repeats" else {(edge.effect,), pair}
        )
        if not topics & told:
            told |= topics
            yield _finding(trigger, analysis, between)


def _finding(trigger: Trigger, analysis: Analysis, rivals: list[Trigger]) -> Finding:
    edge, events = trigger.edge, analysis.events
    # A slow step of a process gains little, yet matters if it is common.
    gain, count = max([0, *(one.gain for one in rivals)]), max([0, *(one.count for one in rivals)])
    support = min(1, max(trigger.gain / gain, trigger.count / count)) ** 0.25 if gain else 1
    size = min(1, 0.4 + math.log(trigger.ratio, 300))
    weight = _WORTH[trigger.pattern] * support * size * (0.6 + 0.4 * trigger.followed)
    facts = {
        "cause": edge.cause,
        "label": edge.effect,
        **{name: getattr(trigger, name) for name in ("ratio", "count", "followed")},
        "near": edge.near,
        "far": edge.far,
        "wait": edge.lag,
    }
    title, text = headline(trigger, events), described(trigger, events)
    return Finding("rule", title, text, weight, rule_id(trigger, analysis), facts=facts)


def _bunches(pairs: list[Trigger], analysis: Analysis) -> Finding:
    events, example = analysis.events, _claim(pairs[0], analysis.events)
    title = f"Events come in bunches, whatever their {quoted(clipped(str(events.label_name)))}"
    text = (
        f"Many types come close together{_for_the_same(events)}, in either order. "
        f"For example, {example[0].lower()}{example[1:]}"
    )
    return Finding("rule", title, text, _WORTH["repeats"], rule_id(pairs[0], analysis))


def rule_id(trigger: Trigger, analysis: Analysis) -> str:
    return f"rule-{analysis.triggers.index(trigger) + 1}"


def headline(trigger: Trigger, events: Events) -> str:
    cause, label = (
        spoken_label(name, events) for name in (trigger.edge.cause, trigger.edge.effect)
    )
    if events.label_name is None:
        cause = label = "An event"
    return {
        "follows": f"{cause} is followed by {label}",
        "accompanies": f"{cause} and {label} come together",
        "repeats": f"{cause} is soon followed by another",
        "prevents": f"After {cause}, {'another' if cause == label else label} is rarer",
        "drifts": f"{cause} has busy spells"
        if cause == label
        else f"{cause} and {label} share busy spells",
    }[trigger.pattern] + " on a neighbour" * trigger.edge.linked


def described(trigger: Trigger, events: Events) -> str:
    """How often and how soon the effect follows, and how much its rate changes."""
    edge = trigger.edge
    if edge.lag is None or trigger.pattern not in _WORTH or not (trigger.ratio and trigger.count):
        return _claim(trigger, events)
    cause, effect, lag = _terms(trigger, events)
    where = " on a given neighbour" if edge.linked else _for_the_same(events)
    share = f"in {percent(trigger.followed)} of cases{',' * bool(where)}{where}"
    wait = _with_unit(duration(edge.lag, events.clock), events)
    return (
        f"{capitalised(effect)} comes {lag} after {cause} {share}. Those typically take {wait}. "
        f"It is then {_change(trigger)} (seen {counted(trigger.count, 'time')})."
    )


def _claim(trigger: Trigger, events: Events) -> str:
    cause, effect, lag = _terms(trigger, events)
    opening = f"{capitalised(lag)} after {cause}{' on a neighbour' * trigger.edge.linked}, {effect}"
    if not (trigger.ratio and trigger.count):
        return f"{opening} was never seen."
    return f"{opening} is {_change(trigger)} ({counted(trigger.count, 'case')})."


def _terms(trigger: Trigger, events: Events) -> tuple[str, str, str]:
    """The cause, the effect and the lag, as they read within a sentence."""
    edge, clock = trigger.edge, events.clock
    cause, effect = (spoken_label(name, events) for name in (edge.cause, edge.effect))
    lag = f"from {clock.spoken(edge.near)} to" if edge.near else "within"
    lag += " " + _with_unit(clock.spoken(edge.far or math.inf), events, str(events.options.time))
    return (
        "an event" if events.label_name is None else cause,
        "another" if edge.cause == edge.effect else effect,
        lag,
    )


def _change(trigger: Trigger) -> str:
    times = times_as_often(max(trigger.ratio, 1 / trigger.ratio))
    return f"{times} {'as frequent as usual' if trigger.ratio >= 1 else 'rarer than usual'}"


def _with_unit(length: str, events: Events, column: str | None = None) -> str:
    """A bare number means nothing, so a clock with no unit of its own gets its column's."""
    if events.clock.seconds_per_unit:
        return length
    whose = "" if column is None else f" {quoted(clipped(column))}"
    return f"{length}{whose} unit{'s' * (length != '1')}"


def _for_the_same(events: Events) -> str:
    by = events.options.by
    return "" if by in (None, NONE) else f" for the same {quoted(clipped(str(by)))}"


def is_sound(trigger: Trigger) -> bool:
    return (
        trigger.pattern in _WORTH
        and trigger.count >= _FEWEST_CASES
        and trigger.ratio >= _LEAST_RATIO[trigger.pattern]
        and trigger.occasions >= _FEWEST_OCCASIONS
    )


def spoken_label(name: str, events: Events) -> str:
    """A code such as `7` means nothing without its column."""
    is_code = sum(map(str.isalpha, name)) < max(2, sum(map(str.isdigit, name)))
    if is_code and (events.options.label != "label" or not name.isalpha()):
        return valued(str(events.options.label), name)
    return quoted(clipped(name))
