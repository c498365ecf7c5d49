import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from eventscope.cli.commands import option
from eventscope.cli.options import Common, EventFiles, Input, Learning, Scanning, Validation
from eventscope.cli.running import check_output, read_to_learn, running
from eventscope.cli.terminal import remark, say, say_json

if TYPE_CHECKING:
    from eventscope.report.document import Report


def report(
    files: EventFiles,
    output: Annotated[Path, option("FILE.html", "Where to save the page.", "-o", "--output")],
    scanning: Scanning,
    learning: Learning,
    reading: Input,
    common: Common,
    validation: Validation = None,
) -> None:
    """Write one page on what changed, what was odd and what triggers what."""
    check_output(output, [*files, reading.spans, reading.links, validation])
    with running(common) as progress:
        import eventscope as es

        # A method that was given options must honour them or fail; the others may be skipped.
        work = common.work()
        pcim = None if learning == Learning() else es.PCIM(**vars(learning), **work)
        cubescope = None if scanning == Scanning() else es.CubeScope(**vars(scanning), **work)
        events = read_to_learn(files, reading, learning, common, "stream")
        made = es.report(
            events, pcim=pcim, cubescope=cubescope, validation=validation, progress=progress, **work
        )
        made.save(output, files)
        document = made.to_json() if common.json else None  # It counts rows that a cluster holds.
    remark(*(note for note in made.notes if note not in (*events.notes, made.unjudged)))
    if document is not None:
        say_json(document)
        return
    say_findings(made)
    say(f"Saved to {output}. Open it in a browser for the evidence.")


def say_findings(made: "Report") -> None:
    for number, finding in enumerate(made.findings, 1):
        text = textwrap.wrap(finding.text, 96, break_long_words=False, break_on_hyphens=False)
        say(f"{number}. {finding.title}", *(f"   {line}" for line in text), "")
    say(*made.caveats())
