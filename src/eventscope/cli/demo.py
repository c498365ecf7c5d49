from pathlib import Path
from typing import Annotated

from eventscope.cli.commands import option
from eventscope.cli.options import Common, Input
from eventscope.cli.report import say_findings
from eventscope.cli.running import read_events, running
from eventscope.cli.terminal import remark, say, say_json
from eventscope.files import write_whole

EVENTS, PAGE = "eventscope-demo-alarms.csv", "eventscope-demo-report.html"


def demo(
    common: Common,
    output: Annotated[
        Path, option("DIR", "Where the events and the page go.", "-o", "--output")
    ] = Path("demo"),
) -> None:
    """Make up a network's alarms, and report on them."""
    events_file, page = output / EVENTS, output / PAGE
    remark(*(f"Replacing {path}." for path in (events_file, page) if path.is_file()))
    with running(common) as progress:
        import eventscope as es
        from eventscope.demo import fleet

        table = fleet(common.seed).events
        write_whole(events_file, table.write_csv(datetime_format="%Y-%m-%dT%H:%M:%SZ"))
        events = read_events([str(events_file)], Input(), common, "sequences", "stream")
        made = es.report(events, **common.work(), progress=progress)
        made.save(page)
    if common.json:
        say_json(made.to_json() | {"events": str(events_file), "report": str(page)})
        return
    say_findings(made)
    say(f"The events are in {events_file}.", f"The report is {page}. Open it in a browser.")
