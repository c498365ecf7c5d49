"""The rules that deserve a finding, in words."""

import math
from collections.abc import Iterator

from eventscope.events import Events
from eventscope.events.options import NONE
from eventscope.report.analysis import Analysis
from eventscope.report.findings import Finding
from eventscope.report.phrases import clipped, duration, percent, valued
from eventscope.report.triggers import Trigger
from eventscope.text import quoted

_FEWEST_CASES = 10
_FEWEST_OCCASIONS = 4  # A rule that held on fewer only retells an episode.
_LEAST_RATIO = 2.0
_LOOSE = 0.25  # Labels that meet less often than this are only loosely tied.
_BUNCHED = 8  # loosely tied pairs
_WORTH = {"follows": 0.8, "accompanies": 0.5, "repeats": 0.35}


def rule_findings(analysis: Analysis) -> Iterator[Finding]:
    """One for each label at most, one for each pair, and a single one for self-repeats."""
    sound = [one for one in analysis.triggers if _is_sound(one)]
    top_gain = max((one.effect.gain for one in sound if one.pattern != "repeats"), default=0)
    loose = [one for one in sound if one.pattern == "accompanies" and one.followed < _LOOSE]
    if len(loose) >= _BUNCHED:
        # Where all sorts come together, no one pair of them is news.
        sound = [one for one in sound if one not in loose and one.pattern != "repeats"]
        yield _bunches(loose, analysis)
    told: set[object] = set()
    for trigger in sound:
        effect = trigger.effect
        pair = frozenset((effect.cause, effect.label))
        topics: set[object] = (
            {"repeats"} if trigger.pattern == "repeats" else {(effect.label,), pair}
        )
        if not topics & told:
            told |= topics
            yield _finding(trigger, analysis, top_gain)


def _finding(trigger: Trigger, analysis: Analysis, top_gain: float) -> Finding:
    effect, events = trigger.effect, analysis.events
    support = min(1, effect.gain / top_gain) ** 0.25 if top_gain else 1
    size = min(1, 0.4 + math.log(effect.ratio, 300))
    weight = _WORTH[trigger.pattern] * support * size * (0.6 + 0.4 * trigger.followed)
    facts = {
        **{name: getattr(effect, name) for name in ("cause", "label", "ratio", "count", "near")},
        "far": effect.far if effect.far < math.inf else None,
        "followed": trigger.followed,
        "wait": trigger.wait,
    }
    title, text = headline(trigger, events), described(trigger, events)
    return Finding("rule", title, text, weight, rule_id(trigger, analysis), facts=facts)


def _bunches(pairs: list[Trigger], analysis: Analysis) -> Finding:
    events, example = analysis.events, pairs[0].effect.sentence
    title = f"Events come in bunches, whatever their {quoted(clipped(str(events.options.label)))}"
    text = (
        f"Many types come close together{_for_the_same(events)}, in either order. "
        f"For example, {example[0].lower()}{example[1:]}"
    )
    return Finding("rule", title, text, _WORTH["repeats"], rule_id(pairs[0], analysis))


def rule_id(trigger: Trigger, analysis: Analysis) -> str:
    return f"rule-{analysis.triggers.index(trigger) + 1}"


def headline(trigger: Trigger, events: Events) -> str:
    cause, label = (
        spoken_label(name, events) for name in (trigger.effect.cause, trigger.effect.label)
    )
    if events.options.label == NONE:
        cause = label = "An event"
    return {
        "follows": f"{cause} is followed by {label}",
        "accompanies": f"{cause} and {label} come together",
        "repeats": f"{cause} is soon followed by another",
        "prevents": f"After {cause}, {'another' if cause == label else label} is rarer",
        "drifts": f"{cause} has busy spells"
        if cause == label
        else f"{cause} and {label} share busy spells",
    }[trigger.pattern]


def described(trigger: Trigger, events: Events) -> str:
    """The model's own sentence, and how often and how soon the effect follows."""
    sentence = trigger.effect.sentence
    if events.options.label == NONE:
        only = quoted(trigger.effect.label)
        sentence = (
            sentence.replace(f", {only}", ", another")
            .replace(f"after {only}", "after an event")
            .replace(only, "events")
        )
    if trigger.wait is None or trigger.pattern not in _WORTH:
        return sentence
    # The share counts every cause, whatever further conditions the sentence sets.
    plain = sentence[1:].startswith(f"{trigger.effect.trigger[1:]},") and " least " not in sentence
    cause = quoted(trigger.effect.cause)
    follows = (
        "It follows" if plain or events.options.label == NONE else f"In all, it follows {cause}"
    )
    return (
        f"{sentence} {follows} {percent(trigger.followed)} of the time{_for_the_same(events)}, "
        f"typically after {duration(trigger.wait, events.clock)}."
    )


def _for_the_same(events: Events) -> str:
    by = events.options.by
    return "" if by in (None, NONE) else f" for the same {quoted(clipped(str(by)))}"


def _is_sound(trigger: Trigger) -> bool:
    return (
        trigger.pattern in _WORTH
        and trigger.effect.count >= _FEWEST_CASES
        and trigger.effect.ratio >= _LEAST_RATIO
        and trigger.occasions >= _FEWEST_OCCASIONS
    )


def spoken_label(name: str, events: Events) -> str:
    """A code such as `7` means nothing without its column."""
    if sum(map(str.isalpha, name)) < 2 and events.options.label != "label":
        return valued(str(events.options.label), name)
    return quoted(clipped(name))
