"""What the page shows under "What triggers what": the clearest triggers, and each label's own."""

from collections import Counter
from typing import Any

import numpy as np

from eventscope.events.options import NONE
from eventscope.events.phrases import duration
from eventscope.pcim.graph.drawing import spoken_edge
from eventscope.pcim.model import Model
from eventscope.pcim.rules import rules
from eventscope.report.analysis import Analysis
from eventscope.report.arcs import ROW, WIDTH, arcs
from eventscope.report.findings import Finding
from eventscope.report.outline import QUESTIONS, outline
from eventscope.report.rule_findings import described, headline, is_sound, rule_id
from eventscope.report.sketches import trigger_sketch
from eventscope.report.triggers import Trigger

_CLEAREST = 4  # triggers, or more if findings cite them
_MOST_LABELS = 100
_CURVES, _RULES = 2, 3  # for each label
_MOST_CAPTIONED = 5  # arcs


def rules_section(analysis: Analysis, findings: list[Finding]) -> dict[str, Any]:
    if analysis.model is None:
        return {"skipped": analysis.skipped["rules"]}
    model, events = analysis.model.model_, analysis.events
    joined, drawn = arcs(analysis.edges)
    sequences, counts = events.sequences(), Counter[str]()
    totals = np.bincount(sequences.labels, sequences.sizes).astype(np.int64)
    counts.update(dict(zip(sequences.label_names, totals.tolist(), strict=True)))
    counts.update({pool: sum(map(counts.__getitem__, own)) for pool, own in model.pools.items()})
    labels = list(dict.fromkeys([*joined, *sorted(model.trees, key=lambda name: -counts[name])]))
    clearest = _clearest(analysis, findings)
    first = next(
        (one.edge.effect for one in clearest), drawn[0].edge.effect if drawn else labels[0]
    )
    return {
        "label": events.label_name,
        "by": None if events.options.by == NONE else events.options.by,
        "notes": analysis.sample_notes,
        "rows": [_row(trigger, analysis) for trigger in clearest],
        "any_follows": any(trigger.pattern == "follows" for trigger in clearest),
        "graph": {
            "size": (WIDTH, ROW * len(joined)),
            "row": ROW,
            "labels": len(joined),
            "captioned": len(drawn) == len({arc.turn[1] for arc in drawn}) <= _MOST_CAPTIONED,
            "directions": sorted({arc.edge.direction for arc in drawn}, reverse=True),
            "left_out": sum(edge.cause != edge.effect for edge in analysis.edges) - len(drawn),
            "arcs": [
                {
                    "arc": arc,
                    "ends": (labels.index(arc.edge.cause), labels.index(arc.edge.effect)),
                    "words": spoken_edge(arc.edge, events.clock),
                    "lag": duration(arc.edge.lag, events.clock) if arc.edge.lag else "",
                }
                for arc in reversed(drawn)
            ],
        },
        "panels": [_panel(name, counts[name], model, analysis) for name in labels[:_MOST_LABELS]],
        "chosen": labels.index(first) if first in labels[:_MOST_LABELS] else 0,
        "unlisted": len(labels[_MOST_LABELS:]),
    }


def _clearest(analysis: Analysis, findings: list[Finding]) -> list[Trigger]:
    """Those that findings cite, in their order, and then other pairs of labels."""
    by_id = {rule_id(trigger, analysis): trigger for trigger in analysis.triggers}
    shown = [by_id[finding.evidence] for finding in findings if finding.evidence in by_id]
    for trigger in filter(is_sound, analysis.triggers):
        pairs = [{one.edge.cause, one.edge.effect} for one in shown]
        if len(shown) < _CLEAREST and {trigger.edge.cause, trigger.edge.effect} not in pairs:
            shown.append(trigger)
    return shown


def _panel(label: str, events: int, model: Model, analysis: Analysis) -> dict[str, Any]:
    shaped = [one for one in analysis.triggers if one.pattern != "drifts"]  # whose curve is flat
    causes = [one for one in shaped if one.edge.effect == label]
    effects = [one for one in shaped if label == one.edge.cause != one.edge.effect]
    own = rules(model, label)
    return {
        "label": label,
        "events": events,
        "causes": [_row(trigger, analysis) for trigger in causes[:_CURVES]],
        "effects": [_row(trigger, analysis) for trigger in effects[:_CURVES]],
        "rules": sorted(own, key=lambda rule: -(rule.gain or 0))[:_RULES] if own[1:] else [],
        "leaves": len(own),
        # A net has weights in place of a tree, and its rules say all.
        "tree": None if label in model.features else outline(model.trees[label], model.scale),
        "is_cut": len(model.trees[label]) > 2 * QUESTIONS + 1,
        "is_summary": label in model.sums,
        "batch": model.mean_batch(label),
    }


def _row(trigger: Trigger, analysis: Analysis) -> dict[str, Any]:
    return {
        "id": rule_id(trigger, analysis),
        "title": headline(trigger, analysis.events),
        "text": described(trigger, analysis.events),
        "sketch": trigger_sketch(trigger),
        "peak": max(trigger.profile),
        "usual": trigger.usual,
        "reach": duration(trigger.reach, analysis.events.clock),
    }
