import numpy as np
import pytest

from eventscope.cubescope.volume import foreseen
from tests.naive import volume as naive


@pytest.mark.parametrize("mean", [0.5, 300])
def test_the_forecasters_match_their_plain_form(mean):
    hours = (np.arange(501) + 30) % 168
    rates = mean * np.exp(np.cos(2 * np.pi * hours / 24)) * np.where(hours < 120, 1, 0.3)
    events = np.random.default_rng(0).poisson(rates[:-1]).astype(float)
    guesses = foreseen(events, hours * 3600.0, 3600)
    assert guesses[1:-1, 0] == pytest.approx(naive.volumes(events, hours[:-1] * 3600))
