"""The notes of many blocks, as those of the whole."""

import re
from collections import Counter
from collections.abc import Iterable

from eventscope.text import counted

_COUNTING = re.compile(r"(?P<verb>[^\d`]*)(?P<count>\d[\d,]*) (?P<noun>row|repeat)s?(?P<rest> .*)")
_EXAMPLE = ", such as "


def added_up(notes: Iterable[str], less: Iterable[str] = ()) -> list[str]:
    """Notes that differ only in their count of rows become one, with the least example."""
    counts: Counter[tuple[str, ...]] = Counter()
    examples: dict[tuple[str, ...], str] = {}
    for sign, group in ((1, notes), (-1, less)):
        for note in group:
            if not (match := _COUNTING.fullmatch(note)):
                counts[note,] = 1
                continue
            why, joint, example = match["rest"].partition(_EXAMPLE)
            key = match["verb"], match["noun"], why + joint
            counts[key] += sign * int(match["count"].replace(",", ""))
            examples[key] = min(example, examples.get(key, example))
    return [
        f"{key[0]}{counted(count, key[1])}{key[2]}{examples[key]}" if key in examples else key[0]
        for key, count in counts.items()
    ]
