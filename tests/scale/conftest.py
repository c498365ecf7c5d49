from contextlib import contextmanager

import pytest

from eventscope.cubescope import incident_rows
from eventscope.events import sharded, survey
from eventscope.events.large import sizes
from eventscope.pcim import shards

SMALL = {"LARGE_BYTES": 1, "LARGE_CELLS": 1, "CHUNK_BYTES": 50_000, "BLOCK_ROWS": 1100}
SMALL |= {"FEWEST_BLOCKS": 2, "SAMPLE_ROWS": 300, "WITNESS_ROWS": 40}


@pytest.fixture
def in_blocks(monkeypatch):
    """Within `with in_blocks():`, every file counts as large. Samples and shards are small."""
    monkeypatch.setattr(survey, "SAMPLE", 500)
    monkeypatch.setattr(shards, "SHARD_ROWS", 1000)
    monkeypatch.setattr(sharded, "RUN_ROWS", 1500)

    @contextmanager
    def forced():
        with monkeypatch.context() as patch:
            for name, size in SMALL.items():
                patch.setattr(sizes, name, size)
            patch.setattr(incident_rows, "PART_ROWS", 100)
            yield

    return forced
