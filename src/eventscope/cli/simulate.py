from pathlib import Path
from typing import Annotated

from eventscope.cli.commands import option
from eventscope.cli.options import At, Common, HistoryFiles, Input, ModelFile
from eventscope.cli.running import check_output, load_for_future, read_history, running
from eventscope.cli.terminal import say, say_json
from eventscope.text import counted


def simulate(
    model_file: ModelFile,
    files: HistoryFiles = None,
    *,
    duration: Annotated[str, option("D", "How long to simulate.", "--for")],
    output: Annotated[
        Path, option("FILE", "A .csv, .tsv, .jsonl or .parquet file.", "-o", "--output")
    ],
    at: At = None,
    sequences: Annotated[
        int, option("N", "How many sequences to start, or futures for each history.")
    ] = 1,
    reading: Input,
    common: Common,
) -> None:
    """Draw events from a model: a future for real histories, or from nothing."""
    check_output(output, [str(model_file), *(files or []), reading.spans, reading.links])
    with running(common) as progress:
        from eventscope.events.writing import table_writer

        write = table_writer(output)
        model = load_for_future(model_file, reading, common)
        history = read_history(model, files, at, reading)
        events = model.simulate(duration, history, at=at, sequences=sequences, progress=progress)
        write(events)
    if common.json:
        say_json({"events": len(events), "columns": events.columns, "assumes": model.assumptions()})
    else:
        say(f"Wrote {counted(len(events), 'event')} to {output}.")
