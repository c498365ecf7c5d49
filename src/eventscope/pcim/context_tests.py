"""The tests other than a count of one label's events. All are piecewise constant in time."""

from dataclasses import dataclass
from typing import ClassVar, Literal


@dataclass(frozen=True)
class LastTest:
    """Holds while the last event, or with `back` 2 the one before it, has this label.

    Events at one time share their place, so it holds for each of their labels.
    """

    kind: ClassVar[str] = "last"
    label: str
    back: int = 1


@dataclass(frozen=True)
class ElapsedTest:
    """Holds while at least so many events, of any labels, are no older than `far`."""

    kind: ClassVar[str] = "elapsed"
    far: float
    at_least: int = 1


@dataclass(frozen=True)
class NeighbourTest:
    """Holds while some linked sequence has an event of this label that is no older than `far`."""

    kind: ClassVar[str] = "neighbour"
    label: str
    far: float


@dataclass(frozen=True)
class CalendarTest:
    """Holds in some local hours of the day, or days of the week with Monday as 0."""

    kind: ClassVar[str] = "calendar"
    part: Literal["hour", "day"]
    start: int
    end: int  # not included


@dataclass(frozen=True)
class CovariateTest:
    """Holds throughout a sequence whose covariate has this text, or is at least this amount."""

    kind: ClassVar[str] = "covariate"
    column: str
    equals: str | None = None
    at_least: float | None = None


@dataclass(frozen=True)
class RegimeTest:
    """Holds while the whole stream's last closed window was of this regime."""

    kind: ClassVar[str] = "regime"
    regime: str


ContextTest = LastTest | ElapsedTest | NeighbourTest | CalendarTest | CovariateTest | RegimeTest
