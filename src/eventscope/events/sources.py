"""From what the user names (files, folders, globs, standard input, frames) to one table."""

import glob
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from eventscope.errors import InputError
from eventscope.events.formats import FORMATS, read_bytes, read_frame
from eventscope.events.options import listed
from eventscope.events.part import Part, with_keys
from eventscope.events.table import Table, folded
from eventscope.text import counted, printable

_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".parquet", ".pq", ".xlsx")

_NO_KEY = "__HIVE_DEFAULT_PARTITION__"
STDIN = "standard input"


class Sources(NamedTuple):
    frames: list[Any]
    piped: bytes | None  # the beginning of standard input
    files: list[Path]
    optional: set[str]  # files that were only found in a folder
    depth: int  # of the folder that holds all that was named

    def keys(self, path: Path) -> dict[str, str | None]:
        """What the folders of a partitioned table, such as `host=a`, say of a file's rows."""
        pairs = (name.partition("=") for name in _absolute(path).parts[self.depth : -1])
        return {
            unquote(key): None if value == _NO_KEY else unquote(value)
            for key, equals, value in pairs
            if key and equals
        }


def find_sources(source: Any, most_piped: int = 0) -> Sources:
    named = source if isinstance(source, list | tuple) else [source]
    if not named:
        raise InputError("No events were given. Name a file, a folder or a glob.")
    frames, piped, optional, folders = [], None, set[str](), []
    files: dict[Path, Path] = {}  # A file that is named twice is read once.
    for item in named:
        if not isinstance(item, str | os.PathLike):
            frames.append(item)
        elif item == "-":
            piped = piped or sys.stdin.buffer.read(most_piped)
        else:
            for match in _matches(os.fspath(item)):
                found = _files_in(match) if match.is_dir() else [match]
                optional.update(map(name_of, found if match.is_dir() else ()))
                files.update((path.resolve(), path) for path in found)
                folders.append(_absolute(match if match.is_dir() else match.parent).parts)
    depth = len(list(takewhile(lambda names: len(set(names)) == 1, zip(*folders, strict=False))))
    return Sources(frames, piped, [path for _, path in sorted(files.items())], optional, depth)


def open_table(source: Any, encoding: str | None) -> Table:
    sources = source if isinstance(source, Sources) else find_sources(source)
    parts = [read_frame(frame, "the frame") for frame in sources.frames]
    if sources.piped is not None:
        parts.append(read_bytes(sources.piped + sys.stdin.buffer.read(), STDIN, encoding))
    for path in sources.files:
        with file_faults(path):
            part = read_bytes(path.read_bytes(), name_of(path), encoding)
        parts.append(with_keys(part, sources.keys(path)))
    parts, notes = alike(parts, sources.optional)
    return Table(parts, display_name(parts), notes)


def name_of(path: Path) -> str:
    return printable(str(path))


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 - A link's own name is the one that counts.


def _matches(pattern: str) -> list[Path]:
    pattern = os.path.expanduser(pattern)  # noqa: PTH111 - Path's raises on an unknown user
    if os.path.exists(pattern):  # noqa: PTH110 - Path's raises on an overlong name
        return [Path(pattern)]
    if matches := glob.glob(pattern, recursive=True):  # noqa: PTH207 - it may be absolute
        return [Path(match) for match in matches]
    raise InputError(f"There is no file {printable(pattern)}. Check the name and the folder.")


def _files_in(folder: Path) -> list[Path]:
    files = [
        path
        for path in folder.rglob("*")
        if path.name.lower().removesuffix(".gz").endswith(_SUFFIXES)
        and not any(name.startswith((".", "_", "~$")) for name in path.relative_to(folder).parts)
        and path.is_file()
    ]
    if not files:
        raise InputError(f"The folder {printable(str(folder))} has no event files. Give {FORMATS}.")
    return files


@contextmanager
def file_faults(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot read {name_of(path)}: {error.strerror}. Check the file."
        ) from None


def alike(parts: list[Part], optional: set[str]) -> tuple[list[Part], list[str]]:
    """The parts that have most columns of the longest. A folder may hold other tables too."""
    longest = max(parts, key=lambda part: part.height)
    if not longest.height:
        raise InputError(f"{longest.name} has no rows below its header. Give one for each event.")
    wanted = {folded(name) for name in longest.columns}
    kept, notes = [], []
    for part in parts:
        shared = wanted & {folded(name) for name in part.columns}
        if 2 * len(shared) > min(len(wanted), len(part.columns)):
            kept += [part] if part.height else []
        elif part.name in optional:
            notes.append(f"Skipped {part.name}, whose columns are not those of {longest.name}.")
        else:
            raise InputError(
                f"{part.name} has the columns {listed(part.columns)}, but {longest.name} has "
                f"{listed(longest.columns)}. Give files with the same columns."
            )
    return kept, notes


def display_name(parts: list[Part]) -> str:
    others = f" and {counted(len(parts) - 1, 'other')}" if len(parts) > 1 else ""
    return Path(parts[0].name).name + others
