"""The options of learning, checked and put in a clock's units."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from numbers import Integral
from typing import Any

from eventscope.errors import LimitError, SettingsError
from eventscope.events.clock import Clock, Duration
from eventscope.events.tallies import MAX_GROUPS
from eventscope.text import quoted

Window = tuple[float, float]

KINDS = ("tree", "graph", "conjoint", "boosted", "poisson-net")
FEATURES = ("count", "density")
TEST_KINDS = ("count", "last", "calendar", "covariate", "neighbour", "regime")
MAX_WINDOWS = 1_000
MAX_THRESHOLD = 1_000_000_000


@dataclass(frozen=True)
class Settings:
    """What the user asked for. Lists may be text with commas; None is chosen from the data."""

    kind: str = "tree"
    tests: str | Sequence[str] | None = None
    windows: str | Sequence[str | tuple[Duration, Duration]] | None = None
    boundaries: str | Sequence[Duration] | None = None
    thresholds: str | int | Sequence[int] | None = None
    feature: str | None = None
    prior_rate: float | None = None
    prior_time: Duration | None = None
    kappa: float | None = None
    component_labels: bool = False
    component_count: int | None = None
    regime_window: Duration | None = None

    def __post_init__(self) -> None:
        _check_choice("--kind", self.kind, KINDS)
        for test in _listed(self.tests or TEST_KINDS, "--tests"):
            _check_choice("--tests", test, TEST_KINDS)
        if self.feature is not None:
            _check_choice("--feature", self.feature, FEATURES)
            if self.kind != "poisson-net":
                raise SettingsError("--feature is for --kind poisson-net only. Leave it out.")
        if self.windows is not None and self.boundaries is not None:
            raise SettingsError("Give --windows or --boundaries, not both.")
        if self.prior_rate is not None:
            _check_positive("--prior-rate", self.prior_rate)
        if self.kappa is not None:
            _check_positive("--kappa", self.kappa)
        if self.component_count is not None:
            if not self.component_labels:
                raise SettingsError("--component-count is for --component-labels. Give that too.")
            if self.component_count not in range(2, MAX_GROUPS + 1):
                raise SettingsError(
                    f"--component-count must be from 2 to {MAX_GROUPS}, not {self.component_count}."
                )

    @property
    def asks_regime(self) -> bool:
        return "regime" in (self.given_tests() or ())

    @property
    def as_published(self) -> bool:
        """Whether the user set the windows or the prior, and expects the paper's rates exactly."""
        given = (self.windows, self.boundaries, self.prior_rate, self.prior_time)
        return any(option is not None for option in given)

    @property
    def wants_trial(self) -> bool:
        """Whether trial trees may choose the tests and priors, which is most of a short fit."""
        return not self.as_published

    @property
    def own_windows(self) -> bool:
        return self.windows is not None or self.boundaries is not None

    @property
    def chosen_feature(self) -> str:
        """With the user's windows, the paper's. Else the count, which has no unit of time."""
        return self.feature or ("density" if self.own_windows else "count")

    def given_tests(self) -> list[str] | None:
        return None if self.tests is None else _listed(self.tests, "--tests")

    def given_windows(self, clock: Clock) -> list[Window] | None:
        if self.boundaries is not None:
            listed = _listed(self.boundaries, "--boundaries")
            lags = sorted({clock.duration(lag, "--boundaries") for lag in listed})
            if len(lags) < 2:
                raise SettingsError("--boundaries needs two different durations or more: 0,1h,1d.")
            _check_window_count(math.comb(len(lags), 2))
            return list(combinations(lags, 2))
        if self.windows is not None:
            windows = {_window(window, clock) for window in _listed(self.windows, "--windows")}
            _check_window_count(len(windows))
            return sorted(windows)
        return None

    def given_thresholds(self) -> list[int] | None:
        if self.thresholds is None:
            return None
        listed = [str(threshold) for threshold in _listed(self.thresholds, "--thresholds")]
        for threshold in listed:
            if not (threshold.isdecimal() and 1 <= float(threshold) <= MAX_THRESHOLD):
                raise SettingsError(
                    f"--thresholds: {quoted(threshold)} is not a whole number "
                    f"from 1 to {MAX_THRESHOLD:,}."
                )
        return sorted({int(threshold) for threshold in listed})

    def given_prior_time(self, clock: Clock) -> float | None:
        if self.prior_time is None:
            return None
        return _check_positive("--prior-time", clock.duration(self.prior_time, "--prior-time"))


def _listed(given: Any, option: str) -> list[Any]:
    if isinstance(given, str | Integral):
        return [item.strip() for item in str(given).split(",")]
    if not len(given):
        raise SettingsError(f"{option} is empty. Leave it out to have it chosen from the data.")
    return list(given)


def _window(given: str | tuple[Duration, Duration], clock: Clock) -> Window:
    ends = given.split("..") if isinstance(given, str) else given
    if len(ends) == 2:
        near, far = (clock.duration(end, "--windows") for end in ends)
        if near < far:
            return near, far
    raise SettingsError(
        f"--windows: {quoted(str(given))} is not a window. "
        "Write a shorter duration, two dots and a longer one: 0..1h,1h..1d."
    )


def _check_choice(option: str, given: str, choices: Sequence[str]) -> None:
    if given not in choices:
        raise SettingsError(f"{option}: {quoted(given)} is not one of: {', '.join(choices)}.")


def _check_positive(option: str, value: float) -> float:
    # The bounds keep every product and logarithm of the prior finite.
    if not 1e-100 <= float(value) <= 1e100:
        raise SettingsError(f"{option} must be above 0 (from 1e-100 to 1e100), not {value:g}.")
    return value


def _check_window_count(count: int) -> None:
    if count > MAX_WINDOWS:
        raise LimitError(f"That makes {count:,} windows. Give at most {MAX_WINDOWS:,}.")
