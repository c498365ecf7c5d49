"""From what the user names (files, folders, globs, standard input, frames) to one table."""

import glob
import os
import sys
from pathlib import Path
from typing import Any

from eventscope.errors import InputError
from eventscope.events.formats import FORMATS, read_bytes, read_frame
from eventscope.events.options import listed
from eventscope.events.part import Part
from eventscope.events.table import Table, folded
from eventscope.text import counted, printable

_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".parquet", ".pq", ".xlsx")


def open_table(source: Any, encoding: str | None) -> Table:
    sources = source if isinstance(source, list | tuple) else [source]
    if not sources:
        raise InputError("No events were given. Name a file, a folder or a glob.")
    parts: list[Part] = []
    files: dict[Path, Path] = {}  # A file that is named twice is read once.
    in_folders: set[Path] = set()
    for item in sources:
        if not isinstance(item, str | os.PathLike):
            parts.append(read_frame(item, "the frame"))
        elif item == "-":
            parts.append(read_bytes(sys.stdin.buffer.read(), "standard input", encoding))
        else:
            for match in _matches(os.fspath(item)):
                found = _files_in(match) if match.is_dir() else [match]
                in_folders.update(found if match.is_dir() else ())
                files.update((path.resolve(), path) for path in found)
    parts += [_read_file(path, encoding) for _, path in sorted(files.items())]
    optional = {printable(str(path)) for path in in_folders}
    parts, notes = _alike(parts, optional)
    return Table(parts, _display_name(parts), notes)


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


def _read_file(path: Path, encoding: str | None) -> Part:
    file = printable(str(path))
    try:
        return read_bytes(path.read_bytes(), file, encoding)
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}. Check the file.") from None


def _alike(parts: list[Part], optional: set[str]) -> tuple[list[Part], list[str]]:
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


def _display_name(parts: list[Part]) -> str:
    others = f" and {counted(len(parts) - 1, 'other')}" if len(parts) > 1 else ""
    return Path(parts[0].name).name + others
