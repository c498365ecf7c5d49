"""How functions and their items travel to a cluster's workers, and what runs them there."""

import functools
import hashlib
import io
import pickle
import pkgutil
import sys
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cloudpickle  # type: ignore[import-untyped]
import numpy as np

from eventscope.errors import ClusterError, EventscopeError
from eventscope.workers.kept import Kept, Records, in_memory

_LARGE = 1 << 20  # bytes of an array


class Packed:
    """Large arrays stay out of the pickle, so that neither we nor Dask copy them to send them."""

    def __init__(self, data: bytes, arrays: list[Records]) -> None:
        self.data, self.arrays = data, arrays


@functools.cache
def edition() -> str:
    """All that must be the same on a worker for its results to be the same."""
    code = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        code.update(path.read_text("utf-8").encode())
    return (
        f"eventscope {version('eventscope')} (code {code.hexdigest()[:8]}) with polars "
        f"{version('polars')} on Python {sys.version_info.major}.{sys.version_info.minor}"
    )


def check_edition(ours: str, theirs: str, worker: str) -> None:
    if theirs != ours:
        raise ClusterError(
            f"--scheduler: {worker} has {theirs}, but this is {ours}. "
            "Install the same on every worker."
        )


def pack(value: object, enclose: Callable[[Kept], int | None]) -> Packed:
    """`enclose` gives the place of kept records among a task's inputs, or None to leave them."""
    arrays: list[Records] = []

    def is_small(buffer: pickle.PickleBuffer) -> bool:
        if (memory := buffer.raw()).nbytes >= _LARGE:
            arrays.append(np.frombuffer(memory, np.uint8))
        return memory.nbytes < _LARGE

    packer = _Packer(file := io.BytesIO(), buffer_callback=is_small)
    packer.enclose = enclose
    packer.dump(value)
    return Packed(file.getvalue(), arrays)


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    enclose: Callable[[Kept], int | None]

    def persistent_id(self, part: object) -> object:
        return (self.enclose(part), len(part)) if isinstance(part, Kept) else None

    def reducer_override(self, part: Any) -> Any:
        # numba would send a kernel's code, and each worker would compile it past the cache.
        if type(part).__module__.startswith("numba.") and hasattr(part, "py_func"):
            return pkgutil.resolve_name, (f"{part.__module__}:{part.__qualname__}",)
        return super().reducer_override(part)


class _LeftBehind:
    def read(self, first: int, last: int) -> Records:
        raise AssertionError("only an item's records travel to the workers")


class _Unpacker(pickle.Unpickler):
    def __init__(self, packed: Packed, inputs: tuple[Records, ...] = ()) -> None:
        super().__init__(io.BytesIO(packed.data), buffers=map(_usable, packed.arrays))
        self._inputs = inputs

    def persistent_load(self, reference: tuple[int | None, int]) -> Kept:
        place, length = reference
        return Kept(_LeftBehind(), 0, length) if place is None else in_memory(self._inputs[place])


def _usable(array: Records) -> Records:
    """Dask may hand over memory that is read-only or out of line. Kernels can take neither."""
    return array if array.flags.writeable and not array.ctypes.data % 16 else array.copy()


class Parcel:
    """A function, which each worker unpacks once for all of its items."""

    def __init__(self, packed: Packed, sender: str) -> None:
        self._packed, self._sender = packed, sender

    def __reduce__(self) -> tuple[Any, ...]:
        return Parcel, (self._packed, self._sender)

    def call(self, item: Packed, inputs: tuple[Records, ...]) -> Any:
        return self._function(_Unpacker(item, inputs).load())

    @functools.cached_property
    def _function(self) -> Callable[[Any], Any]:
        check_edition(self._sender, edition(), "a worker")  # It may have joined late.
        return _Unpacker(self._packed).load()  # type: ignore[no-any-return]


def run(parcel: Parcel, item: Packed, *inputs: Records) -> bytes:
    return _outcome(lambda: (parcel.call(item, inputs), np.empty(0)))[0]


def run_and_keep(parcel: Parcel, item: Packed, *inputs: Records) -> tuple[bytes, Records]:
    return _outcome(lambda: parcel.call(item, inputs))


def _outcome(work: Callable[[], tuple[Any, Records]]) -> tuple[bytes, Records]:
    """The result, and the records to keep.

    We pickle the result ourselves, as Dask's arrays may be read-only, which is another type to
    numba. A refusal is a result too, or the worker would log it as a crash.
    """
    try:
        result, records = work()
    except EventscopeError as error:
        result, records = error, np.empty(0)
    return pickle.dumps(result, pickle.HIGHEST_PROTOCOL), records


def opened(data: bytes) -> Any:
    result = pickle.loads(data)
    if isinstance(result, EventscopeError):
        raise result
    return result


def cut(records: Records, first: int, last: int) -> Records:
    return records[first:last]
