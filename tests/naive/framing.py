import re

from eventscope.events.framing import BROKEN, MOST_LINES

_CELL = rb'(?:"(?:[^"]|"")*"(?=,|\r?\n)\r?|(?!")[^,\n]*)'
_ROW = re.compile(rb"%s(?:,%s)*\n" % (_CELL, _CELL))


def frame_rows(data):
    """Each row's end and width, in a finished text that is separated by commas."""
    rows, start = [], 0
    while start < len(data):
        row = _ROW.match(data, start)
        if row and row[0].count(b"\n") <= MOST_LINES:
            start, width = row.end(), len(re.findall(rb"%s[,\n]" % _CELL, row[0]))
        else:
            start, width = data.index(b"\n", start) + 1, BROKEN
        rows.append((start, width))
    return rows
