from typing import TYPE_CHECKING

from eventscope.cli.options import Common, EventFiles, Input, Scanning
from eventscope.cli.running import read_events, running
from eventscope.cli.terminal import moment, remark, say, say_json, say_table
from eventscope.text import counted, figure, quoted

if TYPE_CHECKING:
    import polars as pl

    from eventscope.cubescope import Scan

SHOWN = 40  # segments; the JSON has them all


def scan(files: EventFiles, scanning: Scanning, reading: Input, common: Common) -> None:
    """Find what changed, and when: regimes, their segments, and the costliest windows."""
    with running(common) as progress:
        from eventscope.api.cubescope import CubeScope

        monitor = CubeScope(**vars(scanning), seed=common.seed, threads=common.threads)
        result = monitor.scan(read_events(files, reading, "stream"), progress)
    remark(*result.notes)
    if common.json:
        say_json(result.to_json())
    else:
        _describe(result)


def _describe(result: "Scan") -> None:
    segments = result.segments
    say(
        f"{counted(segments['regime'].n_unique(), 'regime')} in {counted(len(segments), 'segment')}"
        f", over {counted(len(result.windows), 'window')} of "
        f"{result.clock.spoken(result.settings.window)}. Regime {result.normal} is normal.",
        "",
    )
    rows = (
        [
            moment(row["start"]),
            moment(row["end"]),
            str(row["regime"]),
            f"{row['events']:,}",
            _shifts(result.changes(index, top=1)) if index else "",
        ]
        for index, row in enumerate(segments.head(SHOWN).iter_rows(named=True))
    )
    say_table(["from", "to", "regime", "events", "what changed"], rows, "<<>><")
    if len(segments) > SHOWN:
        say(f"  and {len(segments) - SHOWN:,} more, which --json lists")
    if len(costliest := result.costliest()):
        say("", "The windows that the normal regime describes worst:", "")
        rows = (
            [
                moment(row["start"]),
                f"{row['events']:,}",
                figure(row["bits_per_event"]),
                _shifts(result.contents(row["window"], top=1)),
            ]
            for row in costliest.iter_rows(named=True)
        )
        say_table(["from", "events", "bits an event", "against normal"], rows, "<>><")


def _shifts(contrast: "pl.DataFrame") -> str:
    return "; ".join(
        f"{row['attribute']} {quoted(row['value'])} {row['baseline']:.1%} to {row['share']:.1%}"
        for row in contrast.iter_rows(named=True)
    )
