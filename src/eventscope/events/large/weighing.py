"""Whether input is to be taken in blocks."""

from pathlib import Path

from eventscope.events.formats import GZIP, PARQUET
from eventscope.events.large import sizes
from eventscope.events.large.pieces import ParquetPiece
from eventscope.events.sources import Sources, file_faults, name_of
from eventscope.workers import Executor, Threads


def is_large(sources: Sources, executor: Executor) -> bool:
    """Or Parquet for a cluster. Frames are in memory already."""
    if sources.frames:
        return False
    text, parquet = len(sources.piped or b"") * _swelling(sources.piped or b""), {}
    for path in sources.files:
        head, size = glance(path)
        if head == PARQUET:
            parquet[path] = size
        else:
            text += size * _swelling(head)
    if parquet and not isinstance(executor, Threads):
        return True
    cells = 0.0
    if parquet:
        largest = max(parquet, key=parquet.__getitem__)
        one = ParquetPiece.of(largest, name_of(largest))
        cells = one.height * len(one.types) * sum(parquet.values()) / one.size
    return text / sizes.LARGE_BYTES + cells / sizes.LARGE_CELLS > 1


def glance(path: Path) -> tuple[bytes, int]:
    """A file's first bytes and size. A pipe can be read only once, so it shows neither."""
    with file_faults(path):
        if not path.is_file():
            return b"", 0
        with path.open("rb") as file:
            return file.read(len(PARQUET)), path.stat().st_size


def _swelling(head: bytes) -> int:
    return sizes.PACKING if head.startswith(GZIP) else 1
