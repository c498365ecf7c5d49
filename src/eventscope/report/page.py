"""The page: one HTML file that needs nothing else."""

import base64
import hashlib
import math
import re
from datetime import datetime
from functools import partial
from importlib.metadata import version
from importlib.resources import files

import jinja2
from markupsafe import Markup

from eventscope.charts.colours import colour_rules, regime_colour
from eventscope.charts.steps import place
from eventscope.events.clock import Scale
from eventscope.events.phrases import Times, capitalised, percent
from eventscope.pcim.wording import spoken_rate
from eventscope.report.analysis import Analysis
from eventscope.report.bundle import vega_bundle
from eventscope.report.findings import Finding
from eventscope.report.glance import answers
from eventscope.report.provenance import without_folders
from eventscope.report.regimes import regime_name
from eventscope.report.sections import sections
from eventscope.report.sketches import finding_sketches
from eventscope.report.templating import page_environment
from eventscope.text import clipped, figure, printable

_NAMES = re.compile(r"(?:`([^`]*)` = (?=`|\(empty\)))|`([^`]*)`")
_CLAUSE = re.compile(r"(?:`[^`]*`|[^;])+")
_UNIT = re.compile(r"(?<=\d) (?=(?:ms|s|min|h)\b)")
_ENDS_IN_COUNT = re.compile(r"\d $")
_LONGEST_SENTENCE = 4_000
_MOST_NOTES = 50


def render(analysis: Analysis, findings: list[Finding], command: str) -> str:
    events = analysis.events
    shown = sections(analysis, findings)
    scripts = [_asset("choosing.js")]
    if analysis.timeline or analysis.prospects:
        scripts += [vega_bundle(), _asset("zooming.js"), _asset("drawing.js")]
    return (
        _environment()
        .get_template("page.html")
        .render(
            source=events.source,
            rows=len(events),
            period=_period(analysis),
            clock=events.clock,
            zone_is_given=events.given.tz is not None,
            time=events.options.time,
            answers=answers(analysis),
            findings=findings,
            sketches=finding_sketches(analysis, findings),
            rate=partial(_rate, scale=events.clock),
            numbers={finding.evidence: number for number, finding in enumerate(findings, 1)},
            skipped=analysis.skipped,
            unjudged=analysis.unjudged,
            sections=shown,
            notes=[without_folders(note) for note in analysis.notes[:_MOST_NOTES]],
            command=printable(command),
            version=version("eventscope"),
            style=Markup(colour_rules() + _asset("page.css")),
            scripts=list(map(Markup, scripts)),
            allowed=" ".join(map(_digest, scripts)),
        )
    )


def _environment() -> jinja2.Environment:
    environment = page_environment("eventscope.report")
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters |= {
        "prose": _prose,
        "abridged": _abridged,
        "name": _name,
        "capitalised": capitalised,
        "percent": percent,
        "place": place,
        "regime_colour": regime_colour,
        "regime_name": regime_name,
    }
    return environment


def _name(name: str) -> str:
    return printable(clipped(name)) or "(empty)"


def _rate(rate: float, scale: Scale) -> str:
    """A clock with no unit gets the power of ten in which an event or more is expected."""
    if scale.seconds_per_unit or not rate:
        amount, space, period = spoken_rate(rate, scale).partition(" ")
        return figure(float(amount.replace(",", "")), 2) + space + period
    units = 10 ** max(0, -math.floor(math.log10(rate)))
    return f"{figure(rate * units, 2)} per {f'{figure(units)} units' if units > 1 else 'unit'}"


def _abridged(rule: str, most: int) -> str:
    """A rule's first conditions, which are those that hold."""
    clauses = _CLAUSE.findall(rule)
    if len(clauses) <= most + 1:
        return rule
    return f"{';'.join(clauses[:most])}; and {len(clauses) - most} more conditions"


def _prose(sentence: str) -> Markup:
    """A sentence whose names, which come in backticks, are set apart. All of it stays text."""
    sentence = _NAMES.sub(lambda name: clipped(name[0][:-1], 90) + name[0][-1], sentence)
    parts = _NAMES.split(clipped(sentence, _LONGEST_SENTENCE))
    parts[::3] = [_UNIT.sub("\N{NO-BREAK SPACE}", words) for words in parts[::3]]
    for at in range(0, len(parts) - 2, 3):  # '16 `1`' would read as one number.
        if _ENDS_IN_COUNT.search(parts[at]) and (parts[at + 2] or "")[:1].isdigit():
            parts[at] += "of "
    forms = Markup("{}"), Markup('<span class="column">{}</span> '), Markup("<code>{}</code>")
    return Markup().join(forms[at % 3].format(part) for at, part in enumerate(parts) if part)


def _period(analysis: Analysis) -> str:
    events = analysis.events
    start, end = events.clock.moment(events.start), events.clock.moment(events.end)
    length = events.clock.units(events.end - events.start)
    step = length / 3 if isinstance(start, datetime) and length > 600 else length / 1000
    return Times(str(events.options.time), step).period(start, end)


def _asset(name: str) -> str:
    return (files("eventscope.report") / "templates" / name).read_text(encoding="utf-8")


def _digest(script: str) -> str:
    """Names a script in the page's security policy, under which no other can run."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"
