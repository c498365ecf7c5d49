from pathlib import Path
from typing import Annotated

from eventscope.cli.commands import option
from eventscope.cli.options import Common, EventFiles, Input, Learning, Validation
from eventscope.cli.running import check_output, read_to_learn, running
from eventscope.cli.terminal import remark, say, say_json
from eventscope.text import counted, counted_events


def learn(
    files: EventFiles,
    output: Annotated[Path, option("MODEL", "Where to save the model.", "-o", "--output")],
    learning: Learning,
    reading: Input,
    common: Common,
    validation: Validation = None,
) -> None:
    """Learn what triggers what, and save the model."""
    check_output(output, [*files, reading.spans, reading.links, validation])
    with running(common) as progress:
        from eventscope.api.pcim import PCIM

        model = PCIM(**vars(learning), **common.work())
        model.fit(read_to_learn(files, reading, learning, common), progress, validation=validation)
        model.save(output)
    remark(*model.notes_)
    summary = model.summary()
    if common.json:
        say_json(summary)
        return
    sizes = model.model_.batches.values()
    batched = sum((size - 1) * count for tally in sizes for size, count in tally.items())
    say(
        f"Learned {counted(summary['leaves'], 'rule')} for {counted(summary['labels'], 'label')} "
        f"from {counted_events(summary['events'] + batched, summary['events'])} "
        f"{'and' if batched else 'in'} {counted(summary['sequences'], 'sequence')}.",
        f"Log-likelihood: {summary['log_likelihood']:,.1f} nats.",
        f"Saved to {output}. `eventscope graph` and `eventscope rules` show what it found.",
    )
