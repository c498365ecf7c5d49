"""The state folder: `state.json`, and the one `.npz` of arrays that it names.

The arrays are written first, under a new name, and renaming `state.json` into place is the one
step that makes a new state. Whatever goes wrong before it leaves the last state whole.
"""

import io
import json
import math
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.typing import NDArray

from eventscope.errors import EventscopeError, InputError, SettingsError
from eventscope.events.saved import Record, Saved, Unsound
from eventscope.files import write_whole

FAMILY, VERSION = "eventscope.monitor", 2
DOCUMENT, _LOCK = "state.json", "state.lock"

_ARRAYS = re.compile(r"state-(\d+)\.npz")
_DTYPES = ("bool", "uint8", "int32", "uint32", "int64", "float32", "float64")
_MARK = "$array"


class Store:
    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder)
        self._document = self.folder / DOCUMENT

    def exists(self) -> bool:
        return self._document.exists()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system releases the lock when the process ends, however it ends."""
        import filelock  # A scan that saves nothing need not wait for it.

        lock = filelock.FileLock(self.folder / _LOCK, blocking=False)
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except filelock.Timeout:
            raise SettingsError(
                f"The state in {self.folder} is in use by another process. "
                "Stop that one, or name another folder."
            ) from None
        except OSError as error:
            raise SettingsError(
                f"Cannot keep a state in {self.folder}: {error.strerror}. Name another folder."
            ) from None
        try:
            yield
        finally:
            lock.release()

    def replace(self, record: Record) -> None:
        """Write a state over an earlier one, unless that is a running or stopped `watch`'s."""
        with self.locked():
            self.check_replaceable()
            self.write(record)

    def check_replaceable(self) -> None:
        if not self.exists():
            return
        try:
            watched = "watch" in self._read_document()["state"]
        except InputError:
            raise SettingsError(
                f"{self._document} is not a state that this version wrote, and would be "
                "overwritten. Move it, or choose another folder."
            ) from None
        if watched:
            raise SettingsError(
                f"{self.folder} holds the state of a `watch`, which would be lost. "
                "Choose another folder, or remove its state.json."
            )

    def write(self, record: Record) -> None:
        """The caller holds the lock."""
        heap = _Heap()
        state = json.dumps(record, default=heap.add)
        earlier = {path: _ARRAYS.fullmatch(path.name) for path in self.folder.iterdir()}
        numbers = [int(match[1]) for match in earlier.values() if match]
        name, data = f"state-{max(numbers, default=0) + 1}.npz", heap.packed()
        head = {
            "format": f"{FAMILY}/{VERSION}",
            "arrays": name,
            "arrays_crc32": zlib.crc32(data),
            "state_crc32": zlib.crc32(state.encode()),
        }
        try:
            write_whole(self.folder / name, data)
            self._sync()
            write_whole(self._document, f'{json.dumps(head)[:-1]}, "state": {state}}}\n')
        except SettingsError as error:
            (self.folder / name).unlink(missing_ok=True)
            raise SettingsError(
                f"Cannot save the state in {self.folder}: {_cause(error)}. The last state that was "
                "saved is whole. Make room or mend the folder, then start again."
            ) from None
        self._sync()
        for path, match in earlier.items():
            if match or path.match(".eventscope-*.tmp"):  # A killed run leaves drafts.
                path.unlink(missing_ok=True)

    @contextmanager
    def read(self) -> Iterator[Saved]:
        """Whatever is found unsound within the block is reported as damage."""
        document, data = self._read_both()
        with self.checking():
            with np.load(io.BytesIO(data), allow_pickle=False) as archive:
                arrays = {name: archive[name] for name in archive.files}
            del data
            yield Saved(_with_arrays(document["state"], arrays))

    @contextmanager
    def checking(self) -> Iterator[None]:
        try:
            yield
        except (Unsound, EventscopeError) as error:
            raise self._damaged(str(error)) from None
        except (ValueError, LookupError, TypeError, ArithmeticError, OSError, BadZipFile) as error:
            raise self._damaged(f"{type(error).__name__}: {error}") from None

    def _read_both(self) -> tuple[Record, bytes]:
        """A reader takes no lock, so a running `watch` may replace the state meanwhile."""
        document, before = self._read_document(), None
        while document != before:
            with suppress(OSError):
                data = (self.folder / document["arrays"]).read_bytes()
                if zlib.crc32(data) != document.get("arrays_crc32"):
                    raise self._damaged(f"{document['arrays']} fails its checksum")
                return document, data
            document, before = self._read_document(), document
        raise self._damaged(f"{document['arrays']} cannot be read")

    def _read_document(self) -> Record:
        try:
            document = json.loads(text := self._document.read_bytes())
        except OSError as error:
            raise InputError(
                f"Cannot read {self._document}: {error.strerror}. "
                "Name a folder that `watch`, `scan -o` or `CubeScope.save` wrote."
            ) from None
        except (ValueError, RecursionError):
            raise self._damaged(f"{DOCUMENT} is not valid JSON") from None
        written = document.get("format") if isinstance(document, dict) else None
        if not (version := re.fullmatch(rf"{re.escape(FAMILY)}/([1-9]\d{{0,8}})", str(written))):
            raise self._damaged(f"{DOCUMENT} does not name the format {FAMILY}/{VERSION}")
        if int(version[1]) > VERSION:
            raise InputError(
                f"The state in {self.folder} has the format {written}, and this eventscope reads "
                f"up to {FAMILY}/{VERSION}. Upgrade it to a newer version."
            )
        state = document.get("state")
        sound = isinstance(state, dict) and _ARRAYS.fullmatch(str(document.get("arrays")))
        covered = text.partition(b'"state": ')[2].rstrip().removesuffix(b"}")
        if not sound or zlib.crc32(covered) != document.get("state_crc32"):
            raise self._damaged(f"{DOCUMENT} fails its checksum")
        return dict(document)

    def _damaged(self, cause: str) -> InputError:
        return InputError(
            f"The state in {self.folder} is damaged ({cause}), and was left as it is. "
            "Restore the folder from a copy, or name a new one to start afresh."
        )

    def _sync(self) -> None:
        """A rename survives a loss of power only once its folder is synced."""
        with suppress(OSError):  # Windows, and some network disks, cannot do that.
            folder = os.open(self.folder, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)


class _Heap:
    """All arrays of one type, end to end: a file for each of many thousands would be slow."""

    def __init__(self) -> None:
        self._arrays: dict[str, list[NDArray[Any]]] = {name: [] for name in _DTYPES}
        self._sizes = dict.fromkeys(_DTYPES, 0)

    def add(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        name = value.dtype.name
        self._arrays[name].append(value.ravel())
        self._sizes[name] += value.size
        return {_MARK: name, "at": self._sizes[name] - value.size, "shape": value.shape}

    def packed(self) -> bytes:
        """As `numpy.savez` would write them if they were joined, which would take a copy."""
        with ZipFile(buffer := io.BytesIO(), "w") as archive:
            for name, arrays in self._arrays.items():
                shape = (self._sizes[name],)
                header = {"descr": np.dtype(name).str, "fortran_order": False, "shape": shape}
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array_header_1_0(member, header)
                    for array in arrays:
                        member.write(array.view(np.uint8).data)
        return buffer.getvalue()


def _with_arrays(value: Any, arrays: dict[str, NDArray[Any]]) -> Any:
    if isinstance(value, list):
        return [_with_arrays(one, arrays) for one in value]
    if not isinstance(value, dict):
        return value
    if _MARK not in value:
        return {name: _with_arrays(one, arrays) for name, one in value.items()}
    shape, at = value["shape"], value["at"]
    return arrays[value[_MARK]][at : at + math.prod(shape)].reshape(shape)


def _cause(error: Exception) -> str:
    return str(getattr(error.__cause__, "strerror", None) or error)
