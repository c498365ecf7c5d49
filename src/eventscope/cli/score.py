from eventscope.cli.options import Common, EventFiles, Input, ModelFile
from eventscope.cli.running import read_history, running
from eventscope.cli.terminal import remark, say, say_json, say_table
from eventscope.text import counted


def score(model_file: ModelFile, files: EventFiles, reading: Input, common: Common) -> None:
    """Measure how well a model explains some events."""
    with running(common) as progress:
        from eventscope.api.pcim import load

        model = load(model_file, threads=common.threads)
        result = model.score(read_history(model, files, None, reading), progress)
    if result.impossible_events:
        remark(f"{counted(result.impossible_events, 'event')} came while the model's rate was 0.")
    if common.json:
        say_json(result.to_json())
        return
    each = f", {result.per_event:,.4f} an event" if result.events else ""
    say(
        f"Log-likelihood: {result.log_likelihood:,.4f} nats{each}, over "
        f"{counted(result.events, 'event')} in {counted(result.sequences, 'sequence')}.",
        "",
    )
    rows = (
        [label, f"{events:,}", f"{expected:,.1f}", f"{log_likelihood:,.1f}"]
        for label, events, expected, log_likelihood in result.labels
    )
    say_table(["label", "events", "expected", "log-likelihood"], rows, "<>>>")
