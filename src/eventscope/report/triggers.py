"""The model's strongest effects, each checked against the events on both sides of its cause.

Labels that share a rush hour predict each other, yet neither follows the other. Counting a label
before its supposed cause as well as after tells the two cases apart.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from eventscope.api.pcim import PCIM
from eventscope.events import Sequences
from eventscope.pcim.rules import Effect, effects

# follows: far more often after the cause than before it. accompanies: close to it on either side.
# repeats: close to itself. drifts: only in the same busy times. prevents: rarer after it.
Pattern = Literal["follows", "accompanies", "repeats", "prevents", "drifts"]
PATTERNS: tuple[Pattern, ...] = ("follows", "accompanies", "repeats", "prevents", "drifts")

BINS = 12  # of the profile, on each side of the cause

_MOST_CHECKED = 40, 10, 6  # effects that raise another label, the same label, and that lower one
_SAMPLE = 2_000  # causes
_SIGMAS = 4.0
_OCCASIONS = 200  # equal parts of the period, to tell a habit from a single episode


@dataclass(frozen=True)
class Trigger:
    effect: Effect
    pattern: Pattern
    reach: float  # The profile runs from this long before a cause to this long after, in units.
    profile: list[float]  # the share of causes with the label in each bin of lag
    followed: float  # the share of causes with the label in the rule's window
    wait: float | None  # the median lag, where they had
    occasions: int  # the parts of the period in which they had


def triggers(model: PCIM, sequences: Sequences) -> list[Trigger]:
    """In the order of `PATTERNS`, and the strongest first within each."""
    numbers = {name: number for number, name in enumerate(sequences.label_names)}
    groups: tuple[list[Effect], ...] = [], [], []
    for effect in effects(model.model):
        if effect.cause in numbers and effect.label in numbers:  # A pool of rare labels is not.
            groups[2 if effect.ratio <= 1 else effect.cause == effect.label].append(effect)
    chosen = [
        one for group, most in zip(groups, _MOST_CHECKED, strict=True) for one in group[:most]
    ]
    if not chosen:
        return []
    # Complex numbers sort by their real part first, so one search stays within a sequence.
    owners = np.repeat(np.arange(len(sequences.starts)), np.diff(sequences.offsets))
    places = owners + 1j * (sequences.ticks - sequences.ticks.min())
    names = {name for effect in chosen for name in (effect.cause, effect.label)}
    by_label = {name: places[sequences.labels == numbers[name]] for name in names}
    length = float(places.imag.max()) + 1
    found = [
        _check(effect, by_label[effect.cause], by_label[effect.label], sequences, length)
        for effect in chosen
    ]
    return sorted(found, key=lambda one: (PATTERNS.index(one.pattern), -one.effect.gain))


def _check(
    effect: Effect,
    causes: NDArray[np.complex128],
    labels: NDArray[np.complex128],
    sequences: Sequences,
    length: float,
) -> Trigger:
    clock = sequences.clock
    if len(causes) > _SAMPLE:
        # By a multiplier prime to everything in sight, as a plain stride could lock on to a cycle.
        causes = causes[np.unique(np.arange(_SAMPLE) * 2_654_435_761 % len(causes))]
    near, far = float(clock.ticks(effect.near)), float(clock.ticks(effect.far))
    after, before = _waits(causes, labels, near, 1), _waits(causes, labels, near, -1)
    followed = after <= far
    waits = after[followed]
    if effect.far == math.inf:
        far = max(float(np.quantile(waits, 0.75)) if len(waits) else length / 20, 2 * near)
    # Whole steps of the clock in each bin, or some bins would hold more steps than others.
    width = math.ceil(2 * far / BINS / clock.resolution) * clock.resolution
    sides = [_profile(causes, labels, max(width, 1), direction) for direction in (-1, 1)]
    inner = (np.arange(BINS) * width) < far
    close, distant = (np.array(sides)[:, part].mean() for part in (inner, ~inner))

    hits, mirrored = int((after <= far).sum()), int((before <= far).sum())
    pattern: Pattern = "drifts"
    if effect.ratio <= 1:
        pattern = "prevents"
    elif effect.cause != effect.label and _exceeds(hits, mirrored):
        pattern = "follows"
    elif max(sides[0][0], sides[1][0], close) > 2.5 * distant:
        pattern = "repeats" if effect.cause == effect.label else "accompanies"
    return Trigger(
        effect=effect,
        pattern=pattern,
        reach=clock.units(BINS * width),
        profile=[*sides[0][::-1], *sides[1]],
        followed=float(followed.mean()),
        wait=clock.units(float(np.median(waits))) if len(waits) else None,
        occasions=len(np.unique(causes[followed].imag * _OCCASIONS // length)),
    )


def _waits(
    causes: NDArray[np.complex128], labels: NDArray[np.complex128], beyond: float, direction: int
) -> NDArray[np.float64]:
    """The lag from each cause to the nearest label over `beyond` ahead or behind; inf for none."""
    marks = causes + 1j * direction * beyond
    at = labels.searchsorted(marks, "right") if direction > 0 else labels.searchsorted(marks) - 1
    nearest = labels[np.clip(at, 0, len(labels) - 1)]
    lags = direction * (nearest.imag - causes.imag)
    return np.where((nearest.real == causes.real) & (lags > beyond), lags, np.inf)


def _profile(
    causes: NDArray[np.complex128], labels: NDArray[np.complex128], width: int, direction: int
) -> list[float]:
    """Bins from the cause outward. Labels at its very time are in neither side."""
    edges = causes + 1j * direction * float(width) * np.arange(BINS + 1)[:, None]
    passed = labels.searchsorted(edges, "right" if direction > 0 else "left")
    return [float(share) for share in (np.diff(passed, axis=0) != 0).mean(axis=1)]


def _exceeds(count: int, other: int) -> bool:
    return count > 1.5 * other and count - other > _SIGMAS * math.sqrt(count + other)
