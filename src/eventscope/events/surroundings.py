"""What is known of sequences besides their events: covariates, and the links between them."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope.events.cells import as_text
from eventscope.events.options import ReadOptions
from eventscope.events.sources import open_table
from eventscope.text import counted, quoted


def first_cells(
    owners: NDArray[np.int32], ticks: NDArray[np.int64], cells: pl.Series
) -> pl.DataFrame:
    """A covariate as it stood in each sequence's first row: a later one knows the future."""
    rows = pl.DataFrame({"owner": owners, "tick": ticks, "cell": as_text(cells).fill_null("")})
    return rows.sort("tick", "cell").group_by("owner").agg(pl.first("cell"))


def by_name(firsts: pl.DataFrame, names: pl.Series) -> dict[str, str]:
    return dict(zip(names.gather(firsts["owner"]), firsts["cell"], strict=True))


def read_links(options: ReadOptions, names: pl.Series, notes: list[str]) -> list[tuple[str, str]]:
    """Distinct pairs of different names."""
    if options.links is None:
        return []
    table = open_table(options.links, options.encoding)
    a, b = (as_text(table.column(table.require(end, "--links"))).fill_null("") for end in "ab")
    notes += table.notes
    whole = (a != "") & (b != "")
    if halves := int((~whole).sum()):
        notes.append(f"Set aside {counted(halves, 'row')} of --links with an empty end.")
    a, b = a.filter(whole), b.filter(whole)
    links = sorted(
        {(min(pair), max(pair)) for pair in zip(a, b, strict=True) if pair[0] != pair[1]}
    )
    if strangers := sorted({name for link in links for name in link} - set(names)):
        notes.append(
            f"--links names {counted(len(strangers), 'sequence')} with no events, "
            f"such as {quoted(strangers[0])}."
        )
    return links
