"""Changes, cycles, episodes and lulls in words, each with how much it matters."""

import math
from collections.abc import Iterator
from typing import Any

from eventscope.events.phrases import capitalised, joined, percent, valued
from eventscope.report.analysis import Analysis
from eventscope.report.changes import Change
from eventscope.report.episodes import Episode
from eventscope.report.findings import LEAST_WEIGHT, Finding
from eventscope.report.narrator import Narrator
from eventscope.report.regimes import Cycle, regime_name
from eventscope.report.timeline import Difference, Span, telling
from eventscope.report.volume import Lull, typical
from eventscope.text import counted, figure

_MARKED = 0.15  # a difference in share that earns a value its place in a title
_DRIFT = 0.25  # of a level, between its first weeks and its last


def time_findings(analysis: Analysis) -> Iterator[Finding]:
    if (narrator := analysis.narrator) is None:
        return
    yield from (_change(narrator, change, analysis.changes) for change in lasting_changes(analysis))
    daily = [change for change in analysis.changes if change.daily]
    if daily and not any(cycle.habit for cycle in analysis.cycles):
        yield _daily_round(narrator, max(daily, key=lambda change: change.moved))
    yield from (_cycle(narrator, cycle) for cycle in analysis.cycles)
    yield from (_lull(narrator, lull) for lull in analysis.lulls)
    groups: list[list[Episode]] = []
    for episode in analysis.episodes:
        if group := next((group for group in groups if _are_alike(group[0], episode)), None):
            group.append(episode)
        else:
            groups.append([episode])
    yield from (_episode(narrator, first, len(others)) for first, *others in groups)


def lasting_changes(analysis: Analysis) -> list[Change]:
    """Those that are worth a word, in order of time."""
    narrator, changes = analysis.narrator, analysis.changes
    return [
        change
        for change in changes
        if narrator
        and not change.daily
        and _change(narrator, change, changes).weight >= LEAST_WEIGHT
    ]


def greatest_change(narrator: Narrator, analysis: Analysis) -> Change:
    return max(
        lasting_changes(analysis), key=lambda one: _change(narrator, one, analysis.changes).weight
    )


def change_moment(narrator: Narrator, change: Change) -> str:
    """With its preposition. A shift in volume is dated less surely, and may be a slide."""
    if not change.of_volume:
        return narrator.at(change.at)
    if change.at < change.after.first:
        return narrator.during(Span(change.at, change.after.first))
    return "around " + narrator.at(change.at).split(" ", 1)[1]


def change_id(change: Change) -> str:
    return f"change-{change.at}"


def episode_id(episode: Episode) -> str:
    return f"window-{episode.span.first}"


def lull_id(lull: Lull) -> str:
    return f"lull-{lull.span.first}"


def _rises(episode: Episode) -> list[Difference]:
    """The values that an episode had far more of, and not merely a greater share."""
    return telling(
        [one for one in episode.differences if one.rose and one.events > 2 * episode.expected(one)]
    )


def _are_alike(one: Episode, other: Episode) -> bool:
    """Whether they have the same leading value, or none, or two values in common."""
    first, second = ([rise[:2] for rise in _rises(episode)] for episode in (one, other))
    return first[:1] == second[:1] or len({*first} & {*second}) > 1


def _change(narrator: Narrator, change: Change, changes: list[Change]) -> Finding:
    timeline = narrator.timeline
    reasons = telling(change.differences)
    shifts = [one for one in changes if one.of_volume]
    rates = narrator.rates(change.events_before, change.events_after)
    weight = 0.1 + 0.85 * math.sqrt(change.moved) if reasons else 0.0
    if change.of_volume:
        when = change_moment(narrator, change)
        title = f"Events {_volume_verb(change.ratio)} {when}"
        lasted = "to the end" if change.after.end == len(timeline) else None
        lasted = lasted or f"until {narrator.at(change.after.end).split(' ', 1)[1]}"
        text = f"They went {rates}{_afterwards(narrator, change.after, lasted)}."
        reasons = [one for one in reasons if abs(one.share - one.baseline) >= 0.05]
        text += f" Around then, {_shares_moved(reasons)}." if reasons else ""
        size = 1 - min(change.ratio, 1 / change.ratio)
        weight = max(0.2 + 0.85 * size, weight if change.regimes else 0)
        if change.before.first and not change.events_before:
            weight = 0.0  # The finding on the stop has said until when it lasted.
        if back := _return_of_peak(change, shifts, len(timeline)):
            title, weight = f"A busy spell ended {when}", weight / 2
            text = f"Events went {rates}. They were as high again {narrator.at(back.after.first)}."
    else:
        title = f"{_mix_headline(reasons)} {narrator.at(change.at)}"
        text = f"{_shares_moved(reasons)}." if reasons else ""
        # Where the volume shifted at another time, that shift is not this change's doing.
        alone = not any(change.before.first < one.at < change.after.end for one in shifts)
        if alone and abs(math.log(change.ratio)) > math.log(1.15):
            text += f" Events went {rates}."
    if reasons and len(change.repeats) == 1:
        text += f" The earlier mix came back {narrator.at(change.repeats[0])}."
    elif reasons and change.repeats:
        text += f" The two mixes swapped {len(change.repeats):,} more times."
    # A change between two long stretches matters more than one at the timeline's very edge.
    shorter = min(change.before.windows, change.after.windows) / len(timeline)
    weight *= min(1, 0.7 + 6 * shorter)
    facts = {
        "rate_before": change.events_before / timeline.window,
        "rate_after": change.events_after / timeline.window,
        "values": _facts(reasons),
    }
    start, end = timeline.ends(Span(change.at, change.after.end))
    return Finding("change", title, text, min(weight, 1), change_id(change), start, end, facts)


def _afterwards(narrator: Narrator, level: Span, lasted: str) -> str:
    """A level is a mean, and may hide a slow climb or decline."""
    events = narrator.timeline.events[slice(*level)]
    if (part := len(events) // 4 // 7 * 7) > 0:  # Whole weeks, where windows are days.
        first, last = typical(events[:part]), typical(events[-part:])
        if abs(last - first) > max(_DRIFT * typical(events), 4 * math.sqrt((first + last) / part)):
            drift = narrator.rates(first, last)
            return f", on average. The new level lasted {lasted}, but drifted {drift}"
    return f", and stayed near that {lasted}"


def _return_of_peak(change: Change, shifts: list[Change], windows: int) -> Change | None:
    """A fall from a short level that comes again later ends a peak, and is no lasting loss."""
    if change.ratio >= 1 or change.before.windows > min(windows, change.after.windows) / 5:
        return None
    later = (one for one in shifts if one.at > change.at)
    return next((one for one in later if one.events_after > 0.8 * change.events_before), None)


def _daily_round(narrator: Narrator, change: Change) -> Finding:
    reasons = telling(change.differences)
    text = f"For example, {narrator.at(change.at)}, {_shares_moved(reasons)}."
    weight = 0.15 + 0.2 * math.sqrt(change.moved)
    title, facts = "The mix of events follows the time of day", {"values": _facts(reasons)}
    return Finding("cycle", title, text, weight, "regimes", facts=facts)


def _cycle(narrator: Narrator, cycle: Cycle) -> Finding:
    reasons = telling(cycle.contrast.differences)
    share = sum(span.windows for span in cycle.spans) / len(narrator.timeline)
    leading = next((one for one in reasons if one.share - one.baseline >= _MARKED), None)
    what = f"A wave of {valued(*leading[:2])}" if leading else "A different mix of events"
    title = f"{what} comes {cycle.habit}" if cycle.habit else f"{what} keeps coming back"
    text = f"It came {counted(len(cycle.spans), 'time')}, for {percent(share)} of the period."
    text += f" At those times, {_shares_moved(reasons)}." if reasons else ""
    weight = 0.15 + 0.55 * math.sqrt(cycle.contrast.moved) if reasons else 0.0
    regime = narrator.timeline.scanned_as[cycle.regime]
    facts = {"regime": regime, "times": len(cycle.spans), "values": _facts(reasons)}
    evidence = f"regime-{regime_name(cycle.regime)}"
    return Finding("cycle", title, text, weight, evidence, facts=facts)


def _episode(narrator: Narrator, episode: Episode, others: int) -> Finding:
    """`others` counts the smaller episodes that are like it."""
    reasons = _rises(episode)
    # A flood that is spread over many values is not named after the first of them.
    named = reasons and (not episode.is_burst or reasons[0].share >= 0.25)
    what = valued(reasons[0].attribute, reasons[0].value) if named else "events"
    title = f"{'A burst of' if episode.is_burst else 'Unusually many'} {what}"
    counts = [
        f"{one.events:,} had {valued(one.attribute, one.value)} "
        f"(usually {_expected(episode.expected(one))}{' around then' * (one is reasons[0])})"
        for one in reasons
    ]
    if episode.events > 1.2 * episode.usual or not reasons:
        text = f"There were {episode.events:,} events, against a usual {figure(episode.usual, 2)}."
        text += f" Of them, {joined(counts)}." if reasons else ""
    else:
        text = f"Of {counted(episode.events, 'event')}, {joined(counts)}."
    if named and (peak := narrator.peak(episode)):
        text += f" Most came {peak}."
    if others:
        text += f" The same happened on {counted(others, 'smaller occasion')}."
    extra = max(episode.events - episode.usual, 0) / narrator.timeline.events.sum()
    weight = 0.25 + 0.65 * (1 - episode.multiple**-0.5) + 0.1 * min(1, 10 * float(extra))
    if not (reasons or episode.is_burst):
        weight = 0.0  # There is nothing to tell the reader to look for.
    facts = {"events": episode.events, "usual": episode.usual, "values": _facts(reasons)}
    when = narrator.during(episode.span)
    if named and (day := narrator.day_of(episode)):
        when, text = day, f"{capitalised(when)}, {text[0].lower()}{text[1:]}"
    title += f" {when}"
    start, end = narrator.timeline.ends(episode.span)
    return Finding("episode", title, text, weight, episode_id(episode), start, end, facts)


def _lull(narrator: Narrator, lull: Lull) -> Finding:
    verb, came = (
        ("all but stopped", f"only {lull.events:,}") if lull.events else ("stopped", "none")
    )
    title = f"Events {verb} {narrator.during(lull.span)}"
    text = (
        f"In {narrator.length(lull.span.windows)} there were {came}. At the usual "
        f"{narrator.rate(lull.usual / lull.span.windows)}, there would have been "
        f"{figure(lull.usual, 2)}."
    )
    weight = 0.45 + 0.4 * min(1, 10 * lull.usual / float(narrator.timeline.events.sum()))
    facts = {"events": lull.events, "usual": lull.usual}
    start, end = narrator.timeline.ends(lull.span)
    return Finding("lull", title, text, weight, lull_id(lull), start, end, facts)


def _mix_headline(reasons: list[Difference]) -> str:
    """Names the leading value, where it is much of the story."""
    if not reasons or abs(reasons[0].share - reasons[0].baseline) < _MARKED:
        return "The mix of events changed"
    leading = reasons[0]
    if leading.rose:
        gained = "became commoner" if leading.baseline else "appeared"
        verb = "took over" if leading.baseline < 0.5 < leading.share else gained
    else:
        verb = "fell away" if leading.share < 0.2 * leading.baseline else "became rarer"
    return f"{valued(leading.attribute, leading.value)} {verb}"


def _shares_moved(reasons: list[Difference]) -> str:
    first, *rest = (
        (valued(one.attribute, one.value), f"from {percent(one.baseline)} to {percent(one.share)}")
        for one in reasons
    )
    return joined([f"{first[0]} went {first[1]} of events", *map(" ".join, rest)])


def _volume_verb(ratio: float) -> str:
    if ratio < 1:
        return f"fell by {percent(1 - ratio)}" if ratio > 0.001 else "stopped"
    if ratio > 1000:
        return "took off"
    return f"rose by {percent(ratio - 1)}" if ratio < 2 else f"rose {figure(ratio, 2)}-fold"


def _expected(events: float) -> str:
    if events < 1:
        return "under 1" if events else "none"
    return figure(round(events), 2)


def _facts(reasons: list[Difference]) -> list[dict[str, Any]]:
    return [one._asdict() for one in reasons]
