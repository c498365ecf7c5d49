"""How many samples to draw, and the limits that refuse a job too large to finish."""

from collections.abc import Callable
from numbers import Integral
from typing import NamedTuple

import numpy as np

from eventscope.errors import LimitError, SettingsError
from eventscope.forecast.future import FIRST_NEW_ROW, NOW, Future
from eventscope.forecast.outlook import Outlook
from eventscope.pcim.tracker import TAKEN
from eventscope.text import quoted

MAX_RUN_EVENTS = 1_000_000  # in one sample of one sequence
MAX_SAMPLES = 10_000_000  # of one sequence
FEWEST_SAMPLES, MOST_SAMPLES = 100, 10_000  # by default
_PILOT_SEQUENCES, _PILOT_SAMPLES = 16, 5
_SMALL = 10_000  # runs in all: too few to pass a limit, or to be worth a trial
# A step is an event, or a change of a test. One thread takes some millions a second.
MAX_STEPS, _STEPS, _PIECE_STEPS = 1e12, 2e7, 2e6


class Effort(NamedTuple):
    samples: int | None = None  # None for as many as fit in _STEPS
    most_steps: float = MAX_STEPS
    budget: float | None = None  # steps; the samples are cut to fit, but not below a handful


def plan_effort(
    outlook: Outlook, effort: Effort, steps_of: Callable[[slice, int], int]
) -> tuple[int, int]:
    """The samples for each sequence, and the sequences for each job, from a small trial."""
    if not (
        effort.samples is None or (isinstance(effort.samples, Integral) and effort.samples >= 2)
    ):
        raise SettingsError(f"--samples must be a whole number, at least 2, not {effort.samples}.")
    if (effort.samples or 0) > MAX_SAMPLES:
        raise LimitError(f"--samples is past the limit of {MAX_SAMPLES:,}. Ask for fewer.")
    if (
        effort.samples
        and effort == Effort(effort.samples)
        and effort.samples * len(outlook) <= _SMALL
    ):
        return int(effort.samples), len(outlook)
    tried = np.unique(np.linspace(0, len(outlook) - 1, _PILOT_SEQUENCES).astype(int)).tolist()
    trial = sum(steps_of(slice(index, index + 1), _PILOT_SAMPLES) for index in tried)
    each = 1 + trial / (len(tried) * _PILOT_SAMPLES)
    affordable = int(float(f"{_STEPS / (each * len(outlook)):.1g}"))
    samples = int(effort.samples or 0) or min(max(affordable, FEWEST_SAMPLES), MOST_SAMPLES)
    if effort.budget is not None:
        samples = min(samples, max(int(effort.budget / (each * len(outlook))), _PILOT_SAMPLES))
    if samples * len(outlook) > effort.most_steps / each:
        raise LimitError(
            f"{samples:,} samples of {len(outlook):,} sequences, at about {each:,.0f} steps each, "
            f"pass the limit of {effort.most_steps:,.0f} steps. "
            "Ask for a shorter time or fewer --samples."
        )
    return samples, max(int(_PIECE_STEPS / (each * samples)), 1)


def runaway(outlook: Outlook, future: Future, limit: int) -> LimitError:
    """The refusal of a run that filled `future`."""
    tracker = future.process.tracker
    labels = tracker.labels[future.registers[FIRST_NEW_ROW] : tracker.registers[TAKEN]]
    busiest = outlook.labels[int(np.bincount(labels, minlength=1).argmax())]
    reached = outlook.clock.spoken(outlook.clock.units(int(future.registers[NOW])))
    return LimitError(
        f"A simulated future passed the limit of {limit:,} events after only {reached}, most of "
        f"them {quoted(busiest)}. Ask for a shorter time, or see with `eventscope rules` whether "
        "that label keeps itself going."
    )
