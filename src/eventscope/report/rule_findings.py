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
_WORTH = {"follows": 0.8, "accompanies": 0.5, "repeats": 0.35}


def rule_findings(analysis: Analysis) -> Iterator[Finding]:
    """One for each label at most, one for each pair, and a single one for self-repeats."""
    sound = [one for one in analysis.triggers if _is_sound(one)]
    top_gain = max((one.effect.gain for one in sound if one.pattern != "repeats"), default=0)
    told: set[object] = set()
    for trigger in sound:
        effect = trigger.effect
        pair = frozenset((effect.cause, effect.label))
        topics = {"repeats"} if trigger.pattern == "repeats" else {(effect.label,), pair}
        if topics & told:
            continue
        told |= topics
        support = min(1, effect.gain / top_gain) ** 0.25 if top_gain else 1
        certainty = min(1, math.log(effect.ratio, 30))
        weight = _WORTH[trigger.pattern] * support * certainty * (0.6 + 0.4 * trigger.followed)
        facts = {
            **{name: getattr(effect, name) for name in ("cause", "label", "ratio", "count")},
            "near": effect.near,
            "far": effect.far if effect.far < math.inf else None,
            "followed": trigger.followed,
            "wait": trigger.wait,
        }
        title, evidence = headline(trigger, analysis.events), rule_id(trigger, analysis)
        text = f"{effect.sentence} {how_often(trigger, analysis.events)}"
        yield Finding("rule", title, text, weight, evidence, facts=facts)


def rule_id(trigger: Trigger, analysis: Analysis) -> str:
    return f"rule-{analysis.triggers.index(trigger) + 1}"


def headline(trigger: Trigger, events: Events) -> str:
    cause, label = (_label(name, events) for name in (trigger.effect.cause, trigger.effect.label))
    if events.options.label == NONE:
        cause = label = "An event"
    return {
        "follows": f"{cause} is followed by {label}",
        "accompanies": f"{cause} and {label} come together",
        "repeats": f"{cause} is soon followed by another",
        "prevents": f"{cause} makes {'another' if cause == label else label} less likely",
        "drifts": f"{cause} has busy spells"
        if cause == label
        else f"{cause} and {label} share busy spells",
    }[trigger.pattern]


def how_often(trigger: Trigger, events: Events) -> str:
    if trigger.wait is None or trigger.pattern not in _WORTH:
        return ""
    by = events.options.by
    where = "" if by in (None, NONE) else f" for the same {quoted(clipped(str(by)))}"
    wait = duration(trigger.wait, events.clock)
    return f"It follows {percent(trigger.followed)} of the time{where}, typically after {wait}."


def _is_sound(trigger: Trigger) -> bool:
    return (
        trigger.pattern in _WORTH
        and trigger.effect.count >= _FEWEST_CASES
        and trigger.effect.ratio >= _LEAST_RATIO
        and trigger.occasions >= _FEWEST_OCCASIONS
    )


def _label(name: str, events: Events) -> str:
    """A code such as `7` means nothing without its column."""
    if sum(map(str.isalpha, name)) < 2 and events.options.label != "label":
        return valued(str(events.options.label), name)
    return quoted(clipped(name))
