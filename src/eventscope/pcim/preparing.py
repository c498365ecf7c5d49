"""Sequences as a model's kernels take them: with its labels, and the cues of its tests."""

from collections.abc import Sequence

from eventscope.events.sharded import Sharded
from eventscope.pcim.context_tests import CovariateTest, NeighbourTest
from eventscope.pcim.cues import with_cues
from eventscope.pcim.labels import relabel
from eventscope.pcim.model import Test


def relabelled(sequences: Sharded, labels: list[str], pools: dict[str, list[str]]) -> Sharded:
    return sequences.changed(lambda part: relabel(part, labels, pools)[0])


def cued(
    sequences: Sharded, tests: Sequence[Test], links: list[tuple[str, str]] | None = None
) -> Sharded:
    asking = [test for test in tests if isinstance(test, NeighbourTest | CovariateTest)]
    if any(isinstance(test, NeighbourTest) for test in asking):  # A neighbour may be in any shard.
        return Sharded.of(with_cues(sequences.whole(), asking, links))
    return sequences.changed(lambda part: with_cues(part, asking))
