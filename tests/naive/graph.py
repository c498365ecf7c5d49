"""Lags by looking at every pair, and an additive rate by expectation and maximisation."""

import math
from itertools import pairwise

import numpy as np


def ages(moment, events):
    return [moment[1] - tick for owner, tick in events if owner == moment[0]]


def count_by_lag(moments, events, lags):
    return [
        [sum(near < age <= far for age in ages(moment, events)) for moment in moments]
        for near, far in pairwise(lags)
    ]


def waits(moments, events, beyond, sign):
    return [
        min((sign * age for age in ages(moment, events) if sign * age > beyond), default=math.inf)
        for moment in moments
    ]


def best_log_likelihood(values, integrals):
    weights = np.ones(len(values))
    for _ in range(5000):
        weights *= values @ (1 / (weights @ values)) / integrals
    return np.log(weights @ values).sum() - weights @ integrals
