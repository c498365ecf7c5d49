import numpy as np
import pytest

from eventscope.compiled import kernel
from eventscope.cubescope import calibration as calibrations
from eventscope.cubescope.calibration import Calibration, add_score, p_value
from tests.naive import alerts as naive


@kernel
def _rate(calibration, scores, out):
    for at in range(len(scores)):
        out[at] = p_value(calibration, scores[at])
        add_score(calibration, scores[at])


def p_values(scores, false_alarms):
    calibration, found = Calibration.blank(false_alarms), np.empty(len(scores))
    for first in range(0, len(scores), 30):
        calibration = calibration.with_room(30)
        _rate(calibration, scores[first : first + 30], found[first:])
    return found


@pytest.mark.parametrize("seed", range(3))
def test_p_values_are_those_of_sorting_each_time(seed, monkeypatch):
    monkeypatch.setattr(calibrations, "_FEWEST_KEPT", 100)
    scores = np.random.default_rng(seed).pareto(0.8, 600).round(1)  # with ties, and censored ones
    assert p_values(scores, 0.05) == pytest.approx(naive.p_values(scores, 0.05, 100))


@pytest.mark.parametrize("rate", [0.05, 0.001])
@pytest.mark.parametrize("draw", ["exponential", "lognormal", "normal"])
def test_calibration_holds_for_light_and_heavy_tails(rate, draw):
    scores = 10 + 5 * getattr(np.random.default_rng(0), draw)(size=20_000)
    assert rate / 3 < (p_values(scores, rate) <= rate).mean() < rate * 3
