"""What is known of sequences besides their events: covariates, and the links between them."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope.events.cells import as_text
from eventscope.events.options import ReadOptions
from eventscope.events.sources import open_table
from eventscope.events.table import Table
from eventscope.events.timeline import Timeline
from eventscope.text import counted, quoted


def first_values(
    table: Table,
    timeline: Timeline,
    options: ReadOptions,
    owners: NDArray[np.int32],
    names: pl.Series,
) -> dict[str, dict[str, str]]:
    """Each sequence's covariates as they stood in its first row: a later one knows the future."""
    found = {}
    for column in options.covariates or ():
        cells = as_text(timeline.kept(table.column(column))).fill_null("")
        rows = pl.DataFrame({"owner": owners, "tick": timeline.ticks, "cell": cells})
        firsts = rows.sort("tick", "cell").group_by("owner").agg(pl.first("cell"))
        found[column] = dict(zip(names.gather(firsts["owner"]), firsts["cell"], strict=True))
    return found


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
