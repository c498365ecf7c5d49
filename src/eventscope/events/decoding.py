"""Bytes in any encoding to UTF-8."""

import json
import re

import polars as pl

from eventscope.errors import InputError
from eventscope.events.options import listed

# What Excel writes in each language, and as "CSV (MS-DOS)" and "CSV (Macintosh)".
_CODE_PAGES = (*(f"cp{page}" for page in (*range(1250, 1258), 874, 932, 949)), "gb18030", "big5")
_CODE_PAGES += ("cp850", "mac_roman")
_TELLING_CELL = r'[^\r\n\t,;"]*[^\x00-\x7f][^\r\n\t,;"]*'
_EVIDENCE = 100_000  # bytes of such cells
_NOT_WESTERN = re.compile(rb"[\x81\x8d\x8f\x90\x9d]|[\x80-\xff]{3}")  # unused, or a run of accents


def decoded(data: bytes, file: str, encoding: str | None) -> tuple[bytes, list[str], str]:
    """The text as UTF-8, a note if its encoding had to be guessed, and that encoding."""
    codec, notes = encoding or json.detect_encoding(data), list[str]()  # UTF-8, UTF-16 or UTF-32
    if codec == "utf-8" and data.isascii() and b"\0" not in data:
        return data, notes, codec
    try:
        try:
            text = data.decode(codec)
        except UnicodeDecodeError:
            if encoding or codec != "utf-8" or not (guess := code_page(data)):
                raise
            codec, examples = guess
            text = data.decode(codec)
            notes.append(
                f"{file} is not Unicode, so it was read as {codec}, which gives "
                f"{listed(examples)}. If that is misspelt, name its --encoding."
            )
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{file}, line {line}: not {codec.removesuffix('-sig').upper()} text. If the file is "
            "damaged or mixes encodings, export it again; if it is in another, name its "
            "--encoding, such as cp1252 or shift_jis."
        ) from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(
            f"{file}, line {line}: a NUL character, which text does not hold. Remove it, or "
            "export the file again as CSV, JSON Lines, Parquet or xlsx."
        )
    # Files that were joined keep their byte-order marks.
    if codec != "utf-8" or "\ufeff" in text:
        data = text.removeprefix("\ufeff").replace("\n\ufeff", "\n").encode()
    return data, notes, codec


def code_page(data: bytes) -> tuple[str, list[str]] | None:
    """The likeliest code page, and a few cells as it spells them."""
    import chardet

    # Only cells beyond ASCII are evidence, and a few of them would drown among dates and numbers.
    found = pl.Series([data.decode("latin-1")]).str.extract_all(_TELLING_CELL)[0].unique().sort()
    found = found.filter(found.str.len_chars().cum_sum().shift(fill_value=0) < _EVIDENCE)
    cells = [cell.encode("latin-1") for cell in found]
    if 10 * sum(cell.decode(errors="ignore").encode() == cell for cell in cells) >= len(cells):
        return None  # UTF-8 with a flaw: any code page would garble the sound cells.
    guesses = chardet.detect_all(
        b"\n".join(cells), ignore_threshold=True, include_encodings=_CODE_PAGES, compat_names=False
    )
    odds = {guess["encoding"]: guess["confidence"] for guess in guesses if guess["encoding"]}
    # By far the commonest, so it wins where a word or two cannot decide.
    if "cp1252" in odds or not any(map(_NOT_WESTERN.search, cells)):
        odds["cp1252"] = 1.5 * odds.get("cp1252", 0) + 0.03
    if not odds:
        return None
    best = max(odds, key=odds.__getitem__)
    return best, [cell.decode(best, "replace").strip() for cell in cells[:3]]
