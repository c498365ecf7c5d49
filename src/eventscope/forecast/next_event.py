"""Which event comes next, and when. Nothing happens before it, so no sampling is needed."""

import math

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel
from eventscope.events.sharded import Cut
from eventscope.forecast.future import Future, Histories, replay_history
from eventscope.forecast.outlook import Outlook
from eventscope.pcim.process import current_rates, next_step, pass_time, settle
from eventscope.pcim.tracker import NEVER
from eventscope.workers import Executor

NEXT = np.dtype(
    [
        ("label", np.int64),  # the likeliest; -1 if nothing can happen
        ("probability", np.float64),
        ("median_wait", np.float64),  # infinite where there may be no next event
        ("mean_wait", np.float64),
    ]
)


def next_events(outlook: Outlook, executor: Executor) -> NDArray[np.void]:
    """A NEXT for each sequence. The outlook's horizon must reach its model's longest lag."""

    def look(cut: Cut) -> NDArray[np.void]:
        future, histories = outlook.start(cut, 0)
        found = np.zeros(len(histories.keys), NEXT)
        _look(future, histories, np.zeros(len(outlook.labels)), found)
        return found

    return np.concatenate(list(executor.map(look, map(outlook.cut, outlook.pieces(4096)))))


@kernel
def _look(
    future: Future, histories: Histories, chances: NDArray[np.float64], found: NDArray[np.void]
) -> None:
    process = future.process
    for sequence in range(len(found)):
        replay_history(future, histories, sequence)
        now, hazard, mean, median = 0, 0.0, 0.0, math.inf
        while True:
            settle(process)
            rates, until, total = current_rates(process), next_step(process), 0.0
            for rate in rates:
                total += rate
            time = math.inf if until == NEVER else (until - now) * future.unit
            # The time that is expected to be spent waiting within this stretch.
            waited = -math.expm1(-total * time) / total if total else time
            waited = math.exp(math.log(waited) - hazard) if waited < math.inf else math.inf
            mean += waited
            if total:
                for label in range(len(rates)):
                    chances[label] += rates[label] * waited
                if hazard < math.log(2) <= hazard + total * time:
                    median = now * future.unit + (math.log(2) - hazard) / total
                hazard += total * time
            if until == NEVER:
                break
            now = until
            pass_time(process, now)
        best = found[sequence]
        best["label"], best["median_wait"], best["mean_wait"] = -1, median, mean
        for label in range(len(chances)):
            if chances[label] > best["probability"]:
                best["label"], best["probability"] = label, min(chances[label], 1.0)
            chances[label] = 0.0
