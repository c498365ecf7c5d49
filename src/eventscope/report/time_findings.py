"""Changes, cycles, episodes and lulls in words, each with how much it matters."""

import math
from collections.abc import Iterator
from typing import Any

from eventscope.report.analysis import Analysis
from eventscope.report.changes import Change
from eventscope.report.episodes import Episode
from eventscope.report.findings import Finding
from eventscope.report.narrator import Narrator
from eventscope.report.phrases import capitalised, joined, percent, valued
from eventscope.report.regimes import Cycle, regime_name
from eventscope.report.timeline import Difference, telling
from eventscope.report.volume import Lull
from eventscope.text import counted, figure


def time_findings(analysis: Analysis) -> Iterator[Finding]:
    if (narrator := analysis.narrator) is None:
        return
    yield from (_change(narrator, change) for change in analysis.changes)
    yield from (_cycle(narrator, cycle) for cycle in analysis.cycles)
    yield from (_lull(narrator, lull) for lull in analysis.lulls)
    alike: dict[tuple[str, str] | None, list[Episode]] = {}
    for episode in analysis.episodes:
        if episode.stands_out:
            leading = next(((one.attribute, one.value) for one in rises(episode)), None)
            alike.setdefault(leading, []).append(episode)
    for first, *others in alike.values():
        yield _episode(narrator, first, len(others))


def change_id(change: Change) -> str:
    return f"change-{change.at}"


def episode_id(episode: Episode) -> str:
    return f"window-{episode.span.first}"


def rises(episode: Episode) -> list[Difference]:
    """The values that an episode had far more of, and not merely a greater share."""
    return telling(
        [one for one in episode.differences if one.rose and one.events > 2 * episode.expected(one)]
    )


def _change(narrator: Narrator, change: Change) -> Finding:
    timeline = narrator.timeline
    reasons = telling(change.differences)
    when = narrator.at(change.at)
    rates = f"from {narrator.rate(change.events_before)} to {narrator.rate(change.events_after)}"
    weight = 0.35 + 0.6 * math.sqrt(_moved(change.differences)) if reasons else 0.0
    if change.of_volume:
        around = "around " + when.split(" ", 1)[1]
        title = f"Events {_volume_verb(change.ratio)} {around}"
        text = (
            f"They went {rates}, and stayed near that for {narrator.length(change.after.windows)}."
        )
        reasons = [one for one in reasons if abs(one.share - one.baseline) >= 0.05]
        text += f" At the same time, {_shares_moved(reasons)}." if reasons else ""
        size = 1 - min(change.ratio, 1 / change.ratio)
        weight = max(0.2 + 0.85 * size, weight if change.regimes else 0)
    else:
        title = f"The mix of events changed {when}"
        text = f"{capitalised(_shares_moved(reasons))}." if reasons else ""
        if abs(math.log(change.ratio)) > math.log(1.15):
            text += f" Events went {rates}."
    if change.undone:
        text += f" The earlier mix came back {narrator.at(change.undone)}."
    # A change between two long stretches matters more than one at the timeline's very edge.
    shorter = min(change.before.windows, change.after.windows) / len(timeline)
    weight *= min(1, 0.7 + 6 * shorter)
    facts = {
        "rate_before": change.events_before / narrator.timeline.window,
        "rate_after": change.events_after / narrator.timeline.window,
        "values": _facts(reasons),
    }
    start, end = timeline.ends(change.after)
    return Finding("change", title, text, min(weight, 1), change_id(change), start, end, facts)


def _cycle(narrator: Narrator, cycle: Cycle) -> Finding:
    reasons = telling(cycle.differences)
    share = sum(span.windows for span in cycle.spans) / len(narrator.timeline)
    title = "A different mix of events " + (
        f"comes {cycle.habit}" if cycle.habit else "keeps coming back"
    )
    text = f"It came {counted(len(cycle.spans), 'time')}, for {percent(share)} of the period."
    text += f" Each time, {_shares_moved(reasons)}." if reasons else ""
    weight = 0.25 + 0.5 * math.sqrt(_moved(cycle.differences)) if reasons else 0.0
    facts = {"regime": cycle.regime, "times": len(cycle.spans), "values": _facts(reasons)}
    evidence = f"regime-{regime_name(cycle.regime)}"
    return Finding("cycle", title, text, weight, evidence, facts=facts)


def _episode(narrator: Narrator, episode: Episode, others: int) -> Finding:
    """`others` counts the smaller episodes that are like it."""
    start, end = narrator.timeline.ends(episode.span)
    reasons = rises(episode)
    what = "A burst of" if episode.is_burst else "Unusually many"
    if reasons:
        what += " " + valued(reasons[0].attribute, reasons[0].value)
    else:
        what = "A burst of events" if episode.is_burst else "An unusual mix of events"
    text = f"There were {episode.events:,} events, against {_usual(episode.usual)}."
    if reasons:
        counts = [
            f"{one.events:,} {'had ' * (one is reasons[0])}{valued(one.attribute, one.value)} "
            f"(usually {_expected(episode.expected(one))})"
            for one in reasons
        ]
        text += f" Of them, {joined(counts)}."
    if peak := narrator.peak(episode):
        text += f" Most came {peak}."
    if others:
        text += f" The same happened on {counted(others, 'smaller occasion')}."
    weight = 0.3 + 0.6 * (1 - episode.multiple**-0.5)
    weight += 0.1 * min(
        1, 10 * max(episode.events - episode.usual, 0) / narrator.timeline.events.sum()
    )
    if not (reasons or episode.is_burst):
        weight = 0.0  # There is nothing to tell the reader to look for.
    facts = {"events": episode.events, "usual": episode.usual, "values": _facts(reasons)}
    title = f"{what} {narrator.during(episode.span)}"
    return Finding("episode", title, text, weight, episode_id(episode), start, end, facts)


def _lull(narrator: Narrator, lull: Lull) -> Finding:
    start, end = narrator.timeline.ends(lull.span)
    title = f"Events {'all but ' * bool(lull.events)}stopped {narrator.during(lull.span)}"
    came = f"only {lull.events:,}" if lull.events else "none"
    text = (
        f"In {narrator.length(lull.span.windows)} there were {came}, against {_usual(lull.usual)}."
    )
    weight = 0.45 + 0.4 * min(1, 10 * lull.usual / narrator.timeline.events.sum())
    facts = {"events": lull.events, "usual": lull.usual}
    return Finding("lull", title, text, weight, "timeline", start, end, facts)


def _moved(differences: list[Difference]) -> float:
    """The share of events that moved to or from the listed values, in the attribute most hit."""
    moved: dict[tuple[str, bool], float] = {}
    for one in differences:
        key = one.attribute, one.rose
        moved[key] = moved.get(key, 0) + abs(one.share - one.baseline)
    return max(moved.values(), default=0.0)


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


def _usual(events: float) -> str:
    return f"a usual {figure(events, 2)}"


def _expected(events: float) -> str:
    if events < 1:
        return "under 1" if events else "none"
    return figure(round(events), 2)


def _facts(reasons: list[Difference]) -> list[dict[str, Any]]:
    return [one._asdict() for one in reasons]
