"""The tests and priors to learn with, from bounded samples of the events."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from eventscope.events.views import Sequences
from eventscope.pcim.candidates import MAX_TABLE_BYTES, Candidates, candidate_sets
from eventscope.pcim.folds import sample
from eventscope.pcim.model import Test
from eventscope.pcim.settings import Settings
from eventscope.pcim.states import TableTooLargeError
from eventscope.pcim.study import Kind, Swept
from eventscope.pcim.trial import Choice, choose
from eventscope.workers import Executor

_PROBED = 10_000  # events
_FEW_LABELS = 100  # With these, so few events always fit.
_REPEATS = 1.25  # More events repeat more states, so a sample's table may take more than its share.
# Growing the trees reads the table about once for each label.
_MOST_WORK, _FREE_CODES, _CODES_AN_EVENT = 6_000_000_000, 60_000_000, 40


def plans(
    sequences: Sequences,
    events: int,
    settings: Settings,
    kind: Kind,
    sweep: Callable[[Sequences, Sequence[Test], int], Swept],
    executor: Executor,
) -> Iterator[Choice]:
    """The best plan whose state table is likely to fit, and then leaner ones in case it does not.

    `sequences` may be a sample of all the `events`. `sweep` takes the most bytes last.
    """
    if not kind.has_thresholds:
        settings = replace(settings, thresholds=1, tests="count")
    probe, labels = sample(sequences, _PROBED), len(sequences.label_names)
    share = min(_REPEATS * max(len(probe.ticks), _PROBED // 10) / events, 1)
    most_codes = max(_MOST_WORK // labels, _FREE_CODES, _CODES_AN_EVENT * events)

    def fits(candidates: Candidates) -> bool:
        if events <= _PROBED and labels <= _FEW_LABELS:
            return True
        try:
            tests = kind.tests(candidates, probe)
            swept = sweep(probe, tests, int(share * candidates.max_bytes))
        except TableTooLargeError:
            return False
        return len(swept.states.codes) <= share * most_codes

    def roomy_sweep(some: Sequences, tests: Sequence[Test]) -> Swept:
        return sweep(some, tests, MAX_TABLE_BYTES)

    choice = None
    for candidates in candidate_sets(sequences, events, settings):
        if not (candidates.is_leanest or fits(candidates)):
            continue
        if choice is None and kind.is_tried and settings.wants_trial:
            choice = choose(sequences, candidates, settings.kappa, fits, roomy_sweep, executor)
            if choice.candidates != candidates:
                yield choice
        yield choice._replace(candidates=candidates) if choice else Choice(candidates)
