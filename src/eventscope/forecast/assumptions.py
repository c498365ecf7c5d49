"""What a forecast must take for granted, as the model does not predict it."""

from eventscope.pcim.context_tests import NeighbourTest, RegimeTest
from eventscope.pcim.model import Model

_HELD = {
    RegimeTest: "the regime stays as it is",
    NeighbourTest: "each sequence's neighbours have no more events",
}


def assumptions(model: Model) -> list[str]:
    return [words for kind, words in _HELD.items() if model.asks(kind)]


def assumption_notes(model: Model) -> list[str]:
    return [f"The future assumes that {words}." for words in assumptions(model)]
