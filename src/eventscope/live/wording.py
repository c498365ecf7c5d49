"""Alerts and early warnings in words, for the terminal and the page alike."""

from datetime import datetime
from typing import Any

from eventscope.detect.incident import Reason
from eventscope.live.windows import Line
from eventscope.text import quoted


def spoken_time(at: Any) -> str:
    if isinstance(at, int | float):
        return f"{at:.15g}"
    moment = datetime.fromisoformat(at) if isinstance(at, str) else at
    return str(moment.replace(tzinfo=None).isoformat(" "))


def spoken_alert(line: Line) -> tuple[str, str]:
    """When, and what."""
    if "warning" in line:
        chance = f"a {line['probability']:.0%} chance of {quoted(line['query'])}"
        return spoken_time(line["at"]), f"Warning: {quoted(line['sequence'])} has {chance}"
    whose = f" for {quoted(line['per'])}" if "per" in line else ""
    reasons = [str(Reason(**reason)) for reason in line["reasons"][:3]]
    reasons += ["the source is silent"] * ("closed_by" in line and not line["events"])
    reasons += ["this became the new normal"] * line["new_normal"]
    raised = f". Incident: {line['raised']}" if line.get("raised") else ""
    return spoken_time(line["start"]), f"Alert{whose}: {'; '.join(reasons)}{raised}"
