import pytest

from eventscope.errors import LimitError
from eventscope.report import analysis, prospects
from eventscope.report.haste import HastyPCIM


@pytest.fixture
def briefly(monkeypatch):
    """Runs every part, but with no trial trees and few simulated futures."""
    monkeypatch.setattr(analysis, "PCIM", HastyPCIM)
    monkeypatch.setattr(prospects, "_STEPS", 1e5)
    monkeypatch.setattr(prospects, "_MOST_ORIGINS", 12)


@pytest.fixture
def quickly(monkeypatch, briefly):
    """Leaves out the rules' forecast too, for tests of the other parts."""
    monkeypatch.setattr(analysis, "prospects", lambda *_: "Left out.")


@pytest.fixture
def without_rules(monkeypatch):
    """For tests of the timeline's findings alone."""

    def refuse(*_):
        raise LimitError("Left out.")

    monkeypatch.setattr(analysis, "_fit", refuse)
