from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from eventscope.cli.commands import option
from eventscope.cli.options import Common, ModelFile
from eventscope.cli.running import check_output
from eventscope.cli.terminal import remark, say, say_json, say_table
from eventscope.errors import SettingsError
from eventscope.files import write_whole
from eventscope.text import counted, figure

if TYPE_CHECKING:
    from eventscope.events.clock import Scale
    from eventscope.pcim.model import Edge, Model

SHOWN = 50


def graph(
    model_file: ModelFile,
    common: Common,
    output: Annotated[
        Path | None, option("FILE", "Save it as .dot, .csv or .svg.", "-o", "--output")
    ] = None,
) -> None:
    """Show which labels raise or lower which, how strongly and how soon."""
    from eventscope.pcim.graph.questions import edges
    from eventscope.pcim.loading import load_model

    if output is not None:
        check_output(output, [str(model_file)])
        if output.suffix.lower() not in _WRITERS:
            raise SettingsError(f"-o {output}: end the name in one of {', '.join(_WRITERS)}.")
    model = load_model(model_file)
    found = edges(model)
    if output is not None:
        _WRITERS[output.suffix.lower()](output, model, found)
        remark(f"Saved {counted(len(found), 'edge')} to {output}.")
    if common.json:
        say_json({"edges": [vars(edge) for edge in found]})
    elif not found:
        say("No label clearly raises or lowers the rate of any.")
    else:
        _say_edges(found, model.scale)


def _say_edges(found: list["Edge"], scale: "Scale") -> None:
    from eventscope.pcim.graph.drawing import spoken_edge

    between = [edge for edge in found if edge.cause != edge.effect]
    repeats = [edge for edge in found if edge.cause == edge.effect]
    for heading, group in (("Between labels", between), ("From a label to itself", repeats)):
        if not group:
            continue
        say(f"{heading}: {counted(len(group), 'edge')}")
        rows = (
            [
                *(label or "(empty)" for label in (edge.cause, edge.effect)),
                "" if edge.gain is None else figure(edge.gain),
                spoken_edge(edge, scale),
            ]
            for edge in group[:SHOWN]
        )
        say_table(["cause", "effect", "gain", "how"], rows, "<<><")
        if len(group) > SHOWN:
            say(f"  and {len(group) - SHOWN:,} weaker, which --json and -o FILE.csv list")
        say("")
    if any(edge.gain is not None for edge in found):
        say("The gain is what the fit would lose without the cause, in nats.")
    say("Edges predict. They do not prove that one event causes another.")


def _write_table(path: Path, model: "Model", found: list["Edge"]) -> None:
    from eventscope.api.pcim import PCIM
    from eventscope.events.writing import table_writer

    table_writer(path)(PCIM.of(model).graph())


def _write_drawing(path: Path, model: "Model", found: list["Edge"]) -> None:
    from eventscope.pcim.graph.drawing import dot, svg

    write_whole(path, (svg if path.suffix.lower() == ".svg" else dot)(found, model.scale))


_WRITERS: dict[str, Callable[[Path, "Model", list["Edge"]], None]] = {
    ".dot": _write_drawing,
    ".csv": _write_table,
    ".svg": _write_drawing,
}
