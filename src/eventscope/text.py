"""Numbers and names as people read them."""

import math

# Not printable to Python, yet part of ordinary Persian, Indic, Japanese and emoji text.
_SPELLING = "\u200c\u200d\u3000"


def figure(value: float, digits: int = 3) -> str:
    """`value` to a few significant digits: 12,300 and 0.0123, and exponents only for extremes."""
    if value == 0 or not 1e-4 <= abs(value) < 1e12:
        return f"{value:.{digits}g}"
    decimals = digits - 1 - math.floor(math.log10(abs(value)))
    written = f"{round(value, decimals):,.{max(decimals, 0)}f}"
    return written.rstrip("0").rstrip(".") if decimals > 0 else written


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """Such as '1 row' or '1,200 rows'."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def counted_events(events: int, arrivals: int) -> str:
    """Such as '3 events', or '3 events in 1 batch' where some came at once."""
    batches = f" in {counted(arrivals, 'batch', 'batches')}" if arrivals != events else ""
    return counted(events, "event") + batches


def printable(text: str) -> str:
    """`text` with control characters spelled out, so that it cannot steer a terminal."""
    return "".join(c if c.isprintable() or c in _SPELLING else ascii(c)[1:-1] for c in text)


def clipped(name: str, longest: int = 80) -> str:
    return name if len(name) <= longest else name[: longest - 1] + "…"


def quoted(name: str) -> str:
    """A user's label, value or column name, set off within a sentence."""
    return f"`{printable(name)}`" if name else "(empty)"
