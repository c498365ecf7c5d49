"""What CubeScope found in some events, frozen: it fills these tables, and a PCIM stores them."""

from dataclasses import dataclass

MAX_GROUPS = 32
MAX_VALUES = 8_000  # of all the attributes together


@dataclass(frozen=True)
class Tally:
    """How often an attribute had each value in each group."""

    attribute: str
    quantity: bool  # Its values are then the names of ranges.
    values: dict[str, list[int]]
    other: list[int]  # the values too rare to list, which new ones join


@dataclass(frozen=True)
class Components:
    """Groups of like events."""

    names: list[str]
    tallies: list[Tally]


@dataclass(frozen=True)
class Regimes:
    """Groups of like windows. The first holds until a window has closed."""

    names: list[str]
    window: float  # in the clock's units
    volumes: list[float]  # the typical events in a window
    spread: float  # of the logarithm of that number
    trust: float  # what an event's evidence is worth, as real events are not independent
    toll: float  # the nats that a change of regime must save
    tallies: list[Tally]
