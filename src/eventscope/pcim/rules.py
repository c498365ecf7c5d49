"""A model's leaves and features as rules."""

import difflib
import math
from dataclasses import dataclass, replace

from eventscope.errors import SettingsError
from eventscope.pcim.model import Leaf, Model, Prior, Split, Tree, paths, rule_places
from eventscope.pcim.net.lone_events import LoneEvent, lone_events
from eventscope.pcim.wording import AT_REST, spoken_conditions, spoken_lone_event
from eventscope.text import quoted


@dataclass(frozen=True)
class Rule:
    """A leaf, or a net's rate after one event. A hand-written one knows only its rate."""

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
    factor: float | None = None  # in a net: the rate, over the rate at rest


def rules(model: Model, target: str | None = None) -> list[Rule]:
    """Label by label, the highest rate first."""
    labels = list(model.trees) if target is None else [known_label(model, target, "--target")]
    found, pooled = [], _pooled(model)
    for label in labels:
        net = label in model.features
        own = _net_rules(model, label) if net else _tree_rules(model, label, pooled)
        found += sorted(own, key=lambda rule: -rule.rate)
    return found


def known_label(model: Model, label: str, option: str) -> str:
    if label in model.trees:
        return label
    if model.components:  # A component's number is enough: c2 for "c2: port 22".
        for name in model.trees:
            if name.startswith(f"{label}: "):
                return name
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


def _net_rules(model: Model, label: str) -> list[Rule]:
    base = _base(model, label)
    rest = Rule(label, AT_REST, base.rate, batch=model.mean_batch(label), factor=1.0)
    found = [rest] + [
        replace(
            rest,
            when=spoken_lone_event(test, model.scale),
            rate=base.rate * factor,
            count=feature.count,
            exposure=feature.exposure,
            gain=feature.gain,
            factor=factor,
        )
        for feature, test, factor in _lone_events(model, label)
    ]
    if base.count and base.exposure:
        return [replace(rule, lift=rule.rate * base.exposure / base.count) for rule in found]
    return found


def _lone_events(model: Model, label: str) -> list[LoneEvent]:
    rest, ceiling = _base(model, label).rate, model.ceilings.get(label, math.inf)
    return lone_events(model.features[label], ceiling / rest if rest else math.inf)


def _base(model: Model, label: str) -> Leaf:
    (base,) = model.trees[label]
    assert isinstance(base, Leaf)
    return base


def _pooled(model: Model) -> dict[int | None, Leaf]:
    """The leaves that share a rate, in any tree, as one."""
    sharing: dict[int | None, list[Split | Leaf]] = {}
    for node in (node for tree in model.trees.values() for node in tree):
        if isinstance(node, Leaf) and node.shared:
            sharing.setdefault(node.shared, []).append(node)
    return {shared: _as_one(leaves) for shared, leaves in sharing.items()}


def _as_one(nodes: list[Split | Leaf]) -> Leaf:
    leaves = [node for node in nodes if isinstance(node, Leaf)]
    if any(leaf.count is None for leaf in leaves):
        return replace(leaves[0], count=None, exposure=None)
    count, exposure = sum(x.count or 0 for x in leaves), sum(x.exposure or 0 for x in leaves)
    return replace(leaves[0], count=count, exposure=exposure)


def _tree_rules(model: Model, label: str, pooled: dict[int | None, Leaf]) -> list[Rule]:
    # Only this function needs scipy, which takes as long to import as learning takes to run.
    from scipy.special import gammaincinv

    tree, batch = model.trees[label], model.mean_batch(label)
    prior = model.priors.get(label, Prior(0, 0))
    total_count, total_exposure = _totals(tree)[0]
    mean = total_count / total_exposure if total_exposure > 0 else math.nan
    found, leading = [], dict(paths(tree))
    for places in rule_places(tree):
        leaf = _as_one([tree[place] for place in places])
        ways = [spoken_conditions(leading[place], model.scale) for place in places]
        when = " or ".join(f"({way})" for way in ways) if len(ways) > 1 else ways[0]
        rule = Rule(label, when, leaf.rate, batch=batch)
        if leaf.count is not None and leaf.exposure is not None:
            rule = replace(rule, count=leaf.count, exposure=leaf.exposure)
            whole = pooled.get(leaf.shared, leaf)
            shape, time = prior.shape + (whole.count or 0), prior.time + (whole.exposure or 0)
            if time > 0:
                # Garwood's interval. The posterior's own would call an empty leaf certain.
                low = float(gammaincinv(shape, 0.025)) if shape > 1e-3 else 0.0
                high = float(gammaincinv(shape + 1, 0.975))
                # A rate that leans on its parent's may lie outside it.
                rule = replace(
                    rule, low=min(low / time, leaf.rate), high=max(high / time, leaf.rate)
                )
            if mean > 0:
                lift = leaf.rate / mean
                fit = leaf.count * math.log(lift) if lift > 0 else 0.0
                rule = replace(rule, lift=lift, gain=fit - (leaf.rate - mean) * leaf.exposure)
        found.append(rule)
    return found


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
