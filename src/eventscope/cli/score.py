from typing import TYPE_CHECKING, Annotated

from eventscope.cli.commands import flag
from eventscope.cli.options import Common, EventFiles, Input, ModelFile
from eventscope.cli.running import read_history, running
from eventscope.cli.terminal import moment, remark, say, say_json, say_table
from eventscope.text import counted, figure

if TYPE_CHECKING:
    from eventscope.pcim.goodness import Fit


def score(
    model_file: ModelFile,
    files: EventFiles,
    reading: Input,
    common: Common,
    fit: Annotated[bool, flag("Test the fit, and list what is surprising.")] = False,
) -> None:
    """Measure how well a model explains some events."""
    with running(common) as progress:
        from eventscope.api.pcim import load

        model = load(model_file, **common.work())
        result = model.score(read_history(model, files, None, reading), progress, fit=fit)
    if result.impossible_events:
        remark(f"{counted(result.impossible_events, 'event')} came while the model's rate was 0.")
    if common.json:
        say_json(result.to_json())
        return
    noun = ("batch of events", "batches of events") if model.model_.batches else ("event", "events")
    each = f", {result.per_event:,.4f} each" if result.events else ""
    say(
        f"Log-likelihood: {result.log_likelihood:,.4f} nats{each}, over "
        f"{counted(result.events, *noun)} in {counted(result.sequences, 'sequence')}.",
        "",
    )
    rows = (
        [label, f"{events:,}", f"{expected:,.1f}", f"{log_likelihood:,.1f}"]
        for label, events, expected, log_likelihood in result.labels
    )
    say_table(["label", "events", "expected", "log-likelihood"], rows, "<>>>")
    if result.fit:
        _describe_fit(result.fit)


def _describe_fit(fit: "Fit") -> None:
    verdict = "passes: the gaps between events are" if fit.passes else "fails: the events are not"
    say("", f"The fit {verdict} as the model expects. The labels, worst first:", "")
    rows = ([each.label, f"{each.statistic:.3f}", figure(each.p_value, 2)] for each in fit.labels)
    say_table(["label", "largest misfit", "p-value"], rows, "<>>")
    if len(fit.surprising_sequences) > 1:
        say("", "The sequences furthest from the number of events expected:", "")
        rows = (
            [odd.sequence, f"{odd.events:,}", figure(odd.expected)]
            for odd in fit.surprising_sequences
        )
        say_table(["sequence", "events", "expected"], rows, "<>>")
    if fit.surprising_events:
        say("", "The events that came when least expected:", "")
        rows = (
            [odd.sequence, moment(odd.time), odd.label, figure(odd.lift, 2)]
            for odd in fit.surprising_events
        )
        say_table(["sequence", "time", "label", "times the mean rate"], rows, "<<<>")
