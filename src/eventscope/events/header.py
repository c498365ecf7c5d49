"""Finding the header among the first rows of a sheet, and making its names usable."""

import re
from collections.abc import Sequence

from eventscope.errors import InputError
from eventscope.events.limits import check_columns
from eventscope.text import counted, quoted

FIRST_ROWS = 60  # that are searched for the header

# What no column is called: a date, a time of day, a decimal or a very long number.
_DATA = re.compile(r"\d[-/.]\d\d?[-/.]\d|\d:\d\d:\d\d|^\s*(\d{10,}|\d+[.,]\d+)\s*$")
# What spreadsheets and database clients write below a table.
FOOTER = re.compile(
    r"(?i)\s*((grand |overall )?(totals?|totaa?le?|sum|summe|suma|somme|gesamt\w*|итого|合计|合計)"
    r"( g[eé]n[eé]ral)?\s*(:.*)?|\(?\d+ (rows?|row\(s\)|records?)\b.*"
    r"|completion time:.*|\x1a)\s*"  # Old Windows programs end a file with Ctrl-Z.
)
# A line that database clients and Markdown draw across a table.
RULE = re.compile(r"[\s|+:]*--[-\s|+:]*")


def header_index(rows: Sequence[Sequence[str]], file: str) -> int:
    """The first row that fills most columns with names, below any title or comment."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    used = sorted(count for count in filled if count)
    if not used:
        raise InputError(f"{file} is empty. Give a file with a header and a row for each event.")
    usual = used[len(used) // 2]
    # A leading index column has no name, which matters when there is only one other.
    wide = [i for i, row in enumerate(rows) if 2 * filled[i] + (not any(row[:1])) > usual]
    wide = [index for index in wide if filled[index]]
    data_rows = []
    for index, below in zip(wide, [*wide[1:], wide[-1]], strict=True):
        if any(_DATA.search(cell) for cell in rows[index]):
            data_rows.append(index)
            if len(data_rows) == 2:
                break  # One may be a title such as "Exported, 2024-03-01".
        elif filled[below] <= filled[index] or not _are_names(rows[below]):
            return index
    raise InputError(
        f"{file} has no header: row {data_rows[0] + 1} holds data, such as "
        f"{quoted(rows[data_rows[0]][0][:60])}. Add a first line that names the columns."
    )


def _are_names(row: Sequence[str]) -> bool:
    return not any(_DATA.search(cell) or re.match(r"\s*-?\d", cell) for cell in row)


def title_notes(above: Sequence[Sequence[str]], file: str) -> list[str]:
    lines = sum(any(cell.strip() for cell in row) for row in above)
    return [f"Skipped {counted(lines, 'line')} above the header of {file}."] if lines else []


def unique_names(header: Sequence[str], file: str) -> list[str]:
    """Names without stray spaces. An unnamed column is `column_3`; a repeat of `a` is `a_2`."""
    check_columns(len(header), file)
    # polars would take a name such as ^a$ for a pattern.
    written = [re.sub(r"(?s)^\^+(.*\$)$", r"\1", name.strip()) for name in header]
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
