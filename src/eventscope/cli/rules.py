from itertools import groupby
from typing import TYPE_CHECKING, Annotated

from eventscope.cli.commands import option
from eventscope.cli.options import Common, ModelFile
from eventscope.cli.terminal import say, say_json, say_table
from eventscope.text import counted, figure, quoted

if TYPE_CHECKING:
    from eventscope.events.clock import Scale
    from eventscope.pcim.rules import Rule

SHOWN = 8  # rules a label, unless it is the target


def rules(
    model_file: ModelFile,
    common: Common,
    target: Annotated[str | None, option("LABEL", "Show all the rules of this label only.")] = None,
) -> None:
    """Show a model's rules: when each label is frequent or rare."""
    from eventscope.pcim import rules as reading
    from eventscope.pcim.loading import load_model
    from eventscope.pcim.wording import AT_REST

    model = load_model(model_file)
    found = reading.rules(model, target)
    if common.json:
        say_json({"rules": [vars(rule) for rule in found]})
        return
    for label, group in groupby(found, lambda rule: rule.label):
        own = list(group)
        strongest = sorted(own, key=lambda rule: (rule.when != AT_REST, -(rule.gain or 0)))
        strongest = strongest[: None if target else SHOWN]
        size = figure(own[0].batch)
        batches = "" if size == "1" else f", in batches of {size} on average"
        say(f"{quoted(label)}: {counted(len(own), 'rule')}{batches}")
        rows = (_row(rule, model.scale) for rule in sorted(strongest, key=lambda rule: -rule.rate))
        compared = "times the mean" if own[0].factor is None else "times the rate at rest"
        say_table(["rate", compared, "cases", "when"], rows, ">>><")
        if len(own) > len(strongest):
            say(f"  and {len(own) - len(strongest):,} weaker, which --target shows")
        say("")
    if model.features:
        say("At rest, no event is in any of a label's windows. Different causes' factors multiply.")
    if model.sums:
        say("These rules are a summary. Scores and forecasts use the model's many finer trees.")
    say("Rules predict. They do not prove that one event causes another.")


def _row(rule: "Rule", scale: "Scale") -> list[str]:
    from eventscope.pcim.wording import spoken_rate

    ratio = rule.lift if rule.factor is None else rule.factor
    return [
        spoken_rate(rule.rate, scale),
        "" if ratio is None else figure(ratio, 2),
        "" if rule.count is None else f"{rule.count:,}",
        rule.when,
    ]
