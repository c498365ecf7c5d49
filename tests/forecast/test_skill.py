from statistics import mean

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eventscope.forecast.skill import Skill

CASES = st.lists(
    st.tuples(st.sampled_from([0.0, 0.05, 0.3, 0.31, 1.0]), st.booleans()), max_size=40
)


def skill_of(cases):
    return Skill(np.array([p for p, _ in cases], float), np.array([hit for _, hit in cases], bool))


@given(CASES)
def test_measures_follow_their_definitions_with_ties(cases):
    cases = [*cases, (0.3, True), (0.3, False)]
    hits, misses = ([p for p, hit in cases if hit == kind] for kind in (True, False))
    skill = skill_of(cases)
    assert skill.auc == pytest.approx(mean((a > b) + (a == b) / 2 for a in hits for b in misses))
    precisions = [mean(hit for p, hit in cases if p >= least) for least in hits]
    assert skill.average_precision == pytest.approx(mean(precisions))
    assert skill.brier == pytest.approx(mean((p - hit) ** 2 for p, hit in cases))
    for threshold, count, precision, recall in skill.precision_recall().rows():
        assert count == sum(p >= threshold for p, _ in cases)
        assert precision == pytest.approx(mean(hit for p, hit in cases if p >= threshold))
        assert recall == pytest.approx(mean(p >= threshold for p in hits))


def test_ties_share_the_last_places_among_the_first():
    skill = skill_of([(0.9, True), (0.5, True), *[(0.5, False)] * 3, (0.1, False)])
    assert skill.precision_among(3) == pytest.approx((1 + 2 / 4) / 3)


def test_calibration_groups_near_probabilities():
    bands = skill_of([(0.0, False), (0.32, True), (0.38, False), (1.0, True)]).calibration()
    assert bands.rows() == [(0, 0, 1), (pytest.approx(0.35), 0.5, 2), (1, 1, 1)]


@pytest.mark.parametrize(
    ("cases", "reason", "brier"),
    [([], "no such case", None), ([(0.5, False)], "in no case", 0.25), ([(1, True)], "every", 0)],
)
def test_what_is_undefined_is_none_with_the_reason(cases, reason, brier):
    skill = skill_of(cases)
    assert (skill.average_precision, skill.auc, skill.brier) == (None, None, brier)
    assert reason in skill.undefined
