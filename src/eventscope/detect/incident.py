"""What the detector gives: incidents, and the reasons of an incident or a window."""

from typing import Literal, NamedTuple

from eventscope.text import figure, quoted

Kind = Literal["burst", "drop", "silence", "new", "spread", "step", "drift"]
Values = tuple[tuple[str, str], ...]  # attributes, each with a value

VOLUME, ALL_EVENTS, JOINT = "volume", "(all events)", " & "
DISTINCT, LEVEL = "(distinct values)", "(level, in %)"
MOST_REASONS = 5


class Reason(NamedTuple):
    attribute: str
    value: str
    observed: int
    expected: float
    values: Values = ()  # of the slice whose events it counts

    @classmethod
    def of(
        cls, values: Values, observed: float, expected: float, about: tuple[str, str] | None = None
    ) -> "Reason":
        """`about` is a further attribute with `DISTINCT` or `LEVEL`, for what is not a count."""
        parts = [*values, *filter(None, [about])] or [(VOLUME, ALL_EVENTS)]
        attribute, value = (JOINT.join(names) for names in zip(*parts, strict=True))
        return cls(
            attribute, value, round(observed), round(float(expected), 3), values * (not about)
        )

    def __str__(self) -> str:
        attribute, _, about = self.attribute.rpartition(JOINT)
        value, _, measure = self.value.rpartition(JOINT)
        whose = f" for {attribute} {quoted(value)}" if attribute else ""
        if measure == LEVEL:
            return f"{about}{whose}: {self.observed:,}% of its usual level"
        expected = figure(self.expected, 2) if self.expected >= 0.05 else "none"
        counts = f"{self.observed:,} against {expected} expected"
        if measure == DISTINCT:
            return f"new values of {about}{whose}: {counts}"
        return (
            f"events: {counts}"
            if measure == ALL_EVENTS
            else f"{self.attribute} {quoted(self.value)}: {counts}"
        )


class Incident(NamedTuple):
    kind: Kind
    values: Values  # that define its slice; none for all events
    start: int  # in ticks
    end: int
    events: int  # of the slice
    expected: float
    score: float  # higher is odder
    p_value: float
    reasons: tuple[Reason, ...]  # The first is what was measured.
    rose: bool
    about: tuple[str, str] | None = None  # as for `Reason.of`
    amounts: tuple[float, float] | None = None  # for a level: the typical amount, and the usual
    is_lasting: bool = False  # whether it outlasts what the level of a slice passes over
