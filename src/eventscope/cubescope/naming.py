"""Regimes, components and changes in the user's own words."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from eventscope.text import figure, quoted

_NOTABLE = 1.5  # the least ratio of volumes that is worth a word

Value = dict[str, Any]


def name(values: Iterable[Value], most: int = 3) -> str:
    """From values in order of importance, the first of each attribute."""
    firsts: dict[str, str] = {}
    for value in values:
        firsts.setdefault(value["attribute"], value["value"] or "(empty)")
    return ", ".join([f"{attribute} {value}" for attribute, value in firsts.items()][:most])


def regime_name(distinctive: list[Value], volume: float, has_mix: bool = True) -> str:
    """`volume` is the regime's against the normal one's."""
    level = "high volume" if volume >= _NOTABLE else "low volume" if volume <= 1 / _NOTABLE else ""
    usual = "the usual mix" if has_mix else "the usual volume"
    return ", ".join(filter(None, [level, name(distinctive, 1 if level else 2)])) or usual


def told_apart(names: list[str], volumes: list[float]) -> list[str]:
    """Regimes that would share a name also give their volumes."""
    uses = Counter(names)
    return [
        name + f", {figure(volume)} events a window" * (uses[name] > 1)
        for name, volume in zip(names, volumes, strict=True)
    ]


def change(before: float, after: float, rose: list[Value], fell: list[Value]) -> str:
    """`before` and `after` are events in a window."""
    parts = [
        f"{value['attribute']} {quoted(value['value'])} {verb} from {value['baseline']:.1%} "
        f"to {value['share']:.1%}"
        for verb, values in (("rose", rose), ("fell", fell))
        for value in values[:1]
    ]
    if max(before, after) >= _NOTABLE * min(before, after):
        verb = "rose" if after > before else "fell"
        parts.insert(0, f"volume {verb} from {figure(before)} to {figure(after)} events a window")
    return "; ".join(parts)
