"""One table of alarms, as spreadsheets, databases and people save it."""

import csv
import gzip
import io
import json
from collections import Counter
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import xlsxwriter

HEADER = ["time", "label", "host", "price"]


def _alarms():
    """A fault brings an alarm, and the last days bring a burst. Some rows come twice."""
    random, rows = np.random.default_rng(0), []
    seconds = np.r_[random.integers(0, 20 * 86400, 200), random.integers(1_600_000, 1_610_000, 40)]
    for second in seconds.tolist():
        at, host = datetime(2024, 3, 2) + timedelta(seconds=second), f"h{random.integers(3)}"
        price = round(float(random.uniform(5, 3000)), 2)
        rows += [(at, str(random.choice(["Störung", "007", "7"])), host, price)]
        if rows[-1][1] == "Störung":
            later = at + timedelta(seconds=int(random.integers(1, 300)))
            rows += [(later, "Tür offen", host, 12.5)] * int(random.integers(1, 3))
    return sorted(rows)


ROWS = _alarms()


def text(rows=ROWS, header=HEADER, time=str, price=str, **dialect):
    rows = [(time(at), label, host, price(amount)) for at, label, host, amount in rows]
    return table([header, *rows], **dialect)


def table(rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return out.getvalue()


def xlsx(**sheets):
    out = io.BytesIO()
    with xlsxwriter.Workbook(out, {"default_date_format": "yyyy-mm-dd hh:mm:ss"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return out.getvalue()


def _parquet(frame):
    out = io.BytesIO()
    frame.write_parquet(out)
    return out.getvalue()


def _dated(pattern, zone="UTC"):
    return text(time=lambda at: at.replace(tzinfo=UTC).astimezone(ZoneInfo(zone)).strftime(pattern))


def _mixed(at):
    spellings = ("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.%fZ", "%Y-%m-%d %H:%M:%S.000")
    return at.strftime(spellings[at.second % 3])


def _serial(at):
    return (at - datetime(1899, 12, 30)) / timedelta(days=1)


def _german(price):
    return f"{price:,.2f}".translate(str.maketrans(",.", ".,"))


def _lines(records, **layout):
    return "".join(json.dumps(record, **layout) + "\n" for record in records)


def _drawn(edge="", rule="-+-"):
    """The header, the rule below it, and the rows, as a database client prints them."""
    head, *body = (
        edge + "|".join(f" {cell!s:<20} " for cell in row) + f"{edge}\n" for row in [HEADER, *ROWS]
    )
    return head + rule.join(["-" * 20] * len(HEADER)).join([edge, f"{edge}\n"]) + "".join(body)


CLEAN = text()
_BORDER = "+----+----+----+----+\n"
_FRAME = pl.DataFrame(ROWS, HEADER, orient="row")
_RECORDS = [dict(zip(HEADER, (at.isoformat(), *rest), strict=True)) for at, *rest in ROWS]
_NESTED = [
    {"time": str(at), "event": {"label": label}, "host": host, "price": price}
    for at, label, host, price in ROWS
]
_TWO_COLUMNS = ["Date", "Time", *HEADER[1:]]
_GERMAN = text(time=lambda at: f"{at:%d.%m.%Y %H:%M:%S}", price=_german, delimiter=";")
_TOTAL = ["Total", "", "", sum(row[3] for row in ROWS)]
_QUOTED = {"delimiter": " ", "quoting": csv.QUOTE_ALL}

# The content of a file, or a list of several.
FORMS = {
    "semicolons": text(delimiter=";"),
    "tabs": text(delimiter="\t"),
    "bars": text(delimiter="|"),
    "spaces": text(time=datetime.isoformat, delimiter=" "),
    "padded with spaces": text(**_QUOTED).replace('" "', '"   "'),
    "sep line": "sep=;\r\n" + text(delimiter=";", lineterminator="\r\n"),
    "decimal commas": text(price=lambda price: str(price).replace(".", ","), delimiter=";"),
    "quoted decimal commas": text(price=_german),
    "thousands and currency": text(price="${:,.2f}".format),
    "thousands by spaces": text(price=lambda price: f"{price:,}".replace(",", "\u202f")),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "windows-1252": CLEAN.encode("cp1252"),
    "german excel": _GERMAN.replace("\n", "\r\n").encode("cp1252"),
    "unicode text": text(delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "crlf": text(lineterminator="\r\n"),
    "cr": text(lineterminator="\r"),
    "gzip": gzip.compress(CLEAN.encode()),
    "title": "Alarms, all sites\nExported 2024-04-01\n\n" + CLEAN,
    "empty rows": CLEAN.replace("12.5\n", "12.5\n\n,,,\n"),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "total row": CLEAN + table([_TOTAL]),
    "ruled header": CLEAN.replace("\n", "\n----,-----,----,-----\n", 1),
    "joined with marks": text(ROWS[:99]).encode("utf-8-sig") + text(ROWS[99:]).encode("utf-8-sig"),
    "row count": CLEAN + f"\n({len(ROWS)} rows affected)\n",
    "completion time": CLEAN + "\n(9 rows affected)\n\nCompletion time: 2024-04-01T10:00:00\n",
    "closing ctrl-z": CLEAN + "\x1a",
    "psql": _drawn() + f"({len(ROWS)} rows)\n\n",
    "mysql": _BORDER + _drawn("|") + _BORDER + f"{len(ROWS)} rows in set (0.01 sec)\n",
    "markdown": _drawn("|", ":|:"),
    "header spelling": text(header=[" Time", "LABEL ", " Host ", "Price"]),
    "index column": _FRAME.to_pandas().to_csv(),
    "row names": table([HEADER, *((n, *row) for n, row in enumerate(ROWS, 1))], **_QUOTED),
    "day first": _dated("%d/%m/%Y %H:%M:%S"),
    "12-hour clock": _dated("%m/%d/%y %I:%M:%S %p"),
    "month names": _dated("%a, %d %b %Y %H:%M:%S GMT"),
    "db2 dates": _dated("%Y-%m-%d-%H.%M.%S.%f"),
    "dates kept as text": _dated('="%Y-%m-%d %H:%M:%S"'),
    "compact dates": _dated("%Y%m%d%H%M%S"),
    "offsets": _dated("%Y-%m-%dT%H:%M:%S%z", "America/New_York"),
    "zone names": _dated("%Y-%m-%d %H:%M:%S %Z", "America/Chicago"),
    "mixed precision": text(time=_mixed),
    "unix milliseconds": text(time=lambda at: int(at.replace(tzinfo=UTC).timestamp() * 1000)),
    "serial dates": text(time=_serial),
    "date and time": table([_TWO_COLUMNS, *((at.date(), at.time(), *r) for at, *r in ROWS)]),
    "date and 12-hour time": table(
        [_TWO_COLUMNS, *((f"{at:%m/%d/%Y}", f"{at:%I:%M:%S %p}", *r) for at, *r in ROWS)]
    ),
    "date and time with an offset": table(
        [_TWO_COLUMNS, *((at.date(), f"{at.time()}+00:00", *r) for at, *r in ROWS)]
    ),
    "serial date and time": table(
        [_TWO_COLUMNS, *((int(_serial(at)), _serial(at) % 1, *r) for at, *r in ROWS)]
    ),
    "parquet": _parquet(_FRAME),
    "workbook": xlsx(Log=[HEADER, *ROWS]),
    "workbook with trimmings": xlsx(
        Codes=[["code"]] * 900, Log=[["Alarms"], [], HEADER, *ROWS, [], _TOTAL]
    ),
    "workbook of two sheets": xlsx(One=[HEADER, *ROWS[:100]], Two=[HEADER, *ROWS[100:]]),
    "workbook with serial dates": xlsx(Log=[HEADER, *((_serial(at), *r) for at, *r in ROWS)]),
    "workbook with date and time": xlsx(
        Log=[_TWO_COLUMNS, *((at.date(), at.time(), *r) for at, *r in ROWS)]
    ),
    "workbook with numbers as labels": xlsx(
        Log=[HEADER, *((at, 7 if label == "7" else label, *r) for at, label, *r in ROWS)]
    ),
    "json lines": _lines(_RECORDS),
    "nested json": _lines(_NESTED),
    "json array": json.dumps(_RECORDS, indent=1),
    "json from jq": _lines(_RECORDS, indent=2),
    "json from a service": json.dumps({"time": 3, "result": {"count": 9, "items": _RECORDS}}),
    "json from pandas": pd.DataFrame(_RECORDS).to_json(),
    "files in other column orders": [
        text(ROWS[::3]),
        table(row[::-1] for row in [HEADER, *ROWS[1::3]]),
        _parquet(_FRAME[2::3].select("host", "price", "time", "label")),
    ],
    "counts": table([[*HEADER, "n"], *((*row, n) for row, n in Counter(ROWS).items())]),
}
