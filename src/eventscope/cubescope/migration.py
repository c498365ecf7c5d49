"""States of the format `eventscope.monitor/1`, whose baseline seeds the detector.

That baseline regressed the root of each value's and pair's count on five drivers, the second of
which was the root of the window's events. Its sums give each slice's share and its dispersion.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from eventscope.cubescope.sentinel import Sentinel
from eventscope.cubescope.vocabulary import Vocabulary
from eventscope.cubescope.volume import usual_week
from eventscope.detect.families import family_attributes
from eventscope.detect.online.seeding import Seeds, seed
from eventscope.detect.online.slices import hashed
from eventscope.events.saved import Saved

_ROOT_EVENTS, _SQUARES = 1, 5  # columns of the sums
_KINDS = 3  # of family for each attribute, before those of pairs; the first counted events


def migrate(
    sentinel: Sentinel, saved: Saved, vocabulary: Vocabulary, seconds: float | None
) -> None:
    """Once the vocabulary and the volume are restored."""
    baseline, attributes = saved.part("baseline"), len(vocabulary.known)
    if not (windows := baseline.whole("windows")):
        return
    ledger, members = baseline.part("ledger"), family_attributes(attributes)
    keys = ledger.array("keys", np.int64, within=(1, vocabulary.size << 32))
    old = ledger.array(
        "families", np.int32, keys.shape, (0, (_KINDS - 1) * attributes + len(members) - 1)
    )
    sums, gram = ledger.floats("sums", len(keys), _SQUARES + 1), baseline.floats("gram", 5, 5)
    hashes = np.zeros(vocabulary.size, np.int64)  # by row; "other" has none
    for known in vocabulary.known:
        hashes[known.rows] = hashed(known.spellings)
        sentinel.detector.name(known.spellings)
    is_pair = old >= _KINDS * attributes
    one, other = hashes[keys >> 32], np.zeros_like(keys)
    ledger.require((keys[is_pair] % 2**32 < vocabulary.size).all(), "keys")
    other[is_pair] = hashes[keys[is_pair] % 2**32]
    kept = (one != 0) & np.where(is_pair, other != 0, old < attributes) & (sums[:, _SQUARES] > 0)
    family = 1 + np.where(is_pair, old - (_KINDS - 1) * attributes, old)
    events = max(gram[_ROOT_EVENTS, _ROOT_EVENTS], 1e-9)
    unexplained: NDArray[Any] = sums[:, _SQUARES] - sums[:, _ROOT_EVENTS] ** 2 / events
    # A Poisson count's root has the variance 1/4.
    columns = (
        family,
        one,
        other,
        sums[:, _SQUARES] / events,
        4 * unexplained / max(gram[0, 0], 1e-9),
    )
    week = usual_week(sentinel.volume, seconds)
    noise = 1 + float(sentinel.volume.state["spread"][0]) * week.mean()
    seed(sentinel.detector, windows, week, noise, Seeds(*(column[kept] for column in columns)))
