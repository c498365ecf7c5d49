"""Finding the header among the first rows of a sheet, and making its names usable."""

import re
from collections.abc import Sequence

from eventscope.errors import InputError, LimitError
from eventscope.events.limits import MAX_COLUMNS
from eventscope.text import counted, quoted

FIRST_ROWS = 60  # that are searched for the header

_DATE = re.compile(r"\s*(\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d{10,}(\.\d+)?$|\d+\.\d+$)")


def header_index(rows: Sequence[Sequence[str]], file: str) -> int:
    """The first row that fills most columns with names, below any title or comment."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    used = sorted(count for count in filled if count)
    if not used:
        raise InputError(f"{file} is empty. Give a file with a header and a row for each event.")
    usual = used[len(used) // 2]
    first_data = None
    for index, row in enumerate(rows):
        after_index_column = filled[index] == len(row) - 1 == 1 and not row[0] and usual == 2
        if 2 * filled[index] <= usual and not after_index_column:
            continue
        if not any(_DATE.match(cell) for cell in row):
            if row[0].startswith("#") and filled[index] < usual:
                continue
            return index
        if first_data is not None:
            break  # One row with a date may be a title's "Exported, 2024-03-01"; two are data.
        first_data = index
    if first_data is None:
        return filled.index(usual)
    raise InputError(
        f"{file} has no header: row {first_data + 1} holds data, such as "
        f"{quoted(rows[first_data][0][:60])}. Add a first line that names the columns."
    )


def title_notes(above: Sequence[Sequence[str]], file: str) -> list[str]:
    lines = sum(any(cell.strip() for cell in row) for row in above)
    return [f"Skipped {counted(lines, 'line')} above the header of {file}."] if lines else []


def unique_names(header: Sequence[str], file: str) -> list[str]:
    """Names without stray spaces. An unnamed column is `column_3`; a repeat of `a` is `a_2`."""
    if len(header) > MAX_COLUMNS:
        raise LimitError(
            f"{file} has {len(header):,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Give a table with a row for each event."
        )
    written = [name.strip() for name in header]
    taken = set(written)
    names: dict[str, None] = {}
    for position, name in enumerate(written, 1):
        if not name or name in names:
            stem, number = (name, 2) if name else ("column", position)
            while (name := f"{stem}_{number}") in taken:
                number += 1
            taken.add(name)
        names[name] = None
    return list(names)
