"""A model's leaves as rules, and its strongest splits as effects."""

import difflib
import math
from dataclasses import dataclass, replace

from eventscope.errors import SettingsError
from eventscope.pcim.model import Leaf, Model, Prior, Split, Tree, paths
from eventscope.pcim.wording import spoken_conditions, spoken_trigger
from eventscope.text import counted, figure, quoted


@dataclass(frozen=True)
class Rule:
    """A leaf. A hand-written one knows only its rate."""

    label: str
    when: str
    rate: float
    low: float | None = None  # a 95% interval
    high: float | None = None
    lift: float | None = None  # over the label's mean rate
    count: int | None = None
    exposure: float | None = None
    gain: float | None = None  # the nats by which this rate fits better than the mean
    batch: float = 1.0  # the mean number of events in one of the label's arrivals


@dataclass(frozen=True)
class Effect:
    """The split at which a cause tells most about a label: its rate with the cause and without."""

    cause: str
    label: str
    sentence: str
    trigger: str
    context: str  # the conditions above the split
    near: float
    far: float
    rate: float
    rate_otherwise: float
    ratio: float
    count: int
    gain: float


def rules(model: Model, target: str | None = None) -> list[Rule]:
    """Label by label, the highest rate first."""
    labels = list(model.trees) if target is None else [known_label(model, target, "--target")]
    return [
        rule
        for label in labels
        for rule in sorted(_label_rules(model, label), key=lambda rule: -rule.rate)
    ]


def known_label(model: Model, label: str, option: str) -> str:
    if label in model.trees:
        return label
    for pool, members in model.pools.items():
        if label in members:
            raise SettingsError(
                f"{option}: {quoted(label)} was too rare for a tree of its own. "
                f"It is part of {quoted(pool)}."
            )
    nearest = difflib.get_close_matches(label, model.trees, n=5, cutoff=0)
    raise SettingsError(
        f"{option}: the model has no label {quoted(label)}. "
        f"The nearest are {', '.join(map(quoted, nearest))}."
    )


def _label_rules(model: Model, label: str) -> list[Rule]:
    # Only this function needs scipy, which takes as long to import as learning takes to run.
    from scipy.special import gammaincinv

    tree, batch = model.trees[label], model.mean_batch(label)
    prior = model.priors.get(label, Prior(0, 0))
    total_count, total_exposure = _totals(tree)[0]
    mean = total_count / total_exposure if total_exposure > 0 else math.nan
    found = []
    for place, path in paths(tree):
        leaf = tree[place]
        if not isinstance(leaf, Leaf):
            continue
        rule = Rule(label, spoken_conditions(path, model.scale), leaf.rate, batch=batch)
        if leaf.count is not None and leaf.exposure is not None:
            rule = replace(rule, count=leaf.count, exposure=leaf.exposure)
            shape, time = prior.shape + leaf.count, prior.time + leaf.exposure
            if time > 0:
                # Garwood's interval. The posterior's own would call an empty leaf certain.
                low = float(gammaincinv(shape, 0.025)) if shape > 1e-3 else 0.0
                high = float(gammaincinv(shape + 1, 0.975))
                rule = replace(rule, low=low / time, high=high / time)
            if mean > 0:
                lift = leaf.rate / mean
                fit = leaf.count * math.log(lift) if lift > 0 else 0.0
                rule = replace(rule, lift=lift, gain=fit - (leaf.rate - mean) * leaf.exposure)
        found.append(rule)
    return found


def effects(model: Model) -> list[Effect]:
    """One for each pair of a cause and a label that a learned split joins, strongest first."""
    found = []
    for label, tree in model.trees.items():
        totals = _totals(tree)
        splits = [(tree[place], path) for place, path in paths(tree)]
        strongest = {}
        for split, path in sorted(
            ((split, path) for split, path in splits if isinstance(split, Split) and split.gain),
            key=lambda item: item[0].gain or 0,
        ):
            strongest[split.test.label] = split, path
        for cause, (split, path) in strongest.items():
            (count, exposure), (others, other_exposure) = totals[split.yes], totals[split.no]
            if not (exposure > 0 and other_exposure > 0):
                continue
            # Half an event stands in for none, so that the ratio stays finite.
            ratio = (count or 0.5) / exposure / ((others or 0.5) / other_exposure)
            trigger = spoken_trigger(split.test, model.scale)
            also = [spoken_trigger(test, model.scale) for test, holds in path if holds]
            found.append(
                Effect(
                    cause=cause,
                    label=label,
                    sentence=_sentence(" and ".join([trigger, *also]), label, ratio, count, others),
                    trigger=trigger,
                    context=spoken_conditions(path, model.scale),
                    near=split.test.near,
                    far=split.test.far,
                    rate=count / exposure,
                    rate_otherwise=others / other_exposure,
                    ratio=ratio,
                    count=count,
                    gain=split.gain or 0.0,
                )
            )
    return sorted(found, key=lambda effect: -effect.gain)


def _sentence(trigger: str, label: str, ratio: float, count: int, others: int) -> str:
    if not count:
        claim = "was never seen"
    elif not others:
        claim = f"came {counted(count, 'time')}, and otherwise never"
    else:
        change = "as frequent" if ratio >= 1 else "rarer"
        claim = f"is {figure(max(ratio, 1 / ratio), 2)} times {change} ({counted(count, 'case')})"
    return f"{trigger[0].upper()}{trigger[1:]}, {quoted(label)} {claim}."


def _totals(tree: Tree) -> list[tuple[int, float]]:
    """The count and exposure under each node. The exposure is NaN where a leaf lacks one."""
    totals = [(0, math.nan)] * len(tree)
    for place in reversed(range(len(tree))):
        node = tree[place]
        if isinstance(node, Split):
            yes, no = totals[node.yes], totals[node.no]
            totals[place] = yes[0] + no[0], yes[1] + no[1]
        elif node.count is not None and node.exposure is not None:
            totals[place] = node.count, node.exposure
    return totals
