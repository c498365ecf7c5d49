import pytest

from eventscope.report import analysis
from eventscope.report.haste import HastyPCIM


@pytest.fixture
def quickly(monkeypatch):
    """Leaves out the forecast and the trial trees, for tests of the other parts."""
    monkeypatch.setattr(analysis, "prospects", lambda *_: "Left out.")
    monkeypatch.setattr(analysis, "PCIM", HastyPCIM)
