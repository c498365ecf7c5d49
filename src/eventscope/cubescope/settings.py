"""The settings of a monitor, and how those that are not given come from the data."""

import math
from dataclasses import dataclass, replace
from numbers import Real
from typing import Literal

import numpy as np

from eventscope.errors import InputError, LimitError, SettingsError
from eventscope.events.bins import as_category
from eventscope.events.clock import DAY, HOUR, ROUND_SECONDS, WEEK, Clock, Duration, Moment
from eventscope.events.flow import Flow
from eventscope.events.holidays import holiday_code
from eventscope.events.moments import units_at
from eventscope.events.views import Stream

Method = Literal["variational", "gibbs"]

MAX_TICKS = 10_000  # in a window
MAX_COMPONENTS = 256
MAX_SPAN = 1_000_000  # windows, in --memory, --warm-up and --settle
MAX_VALUES = 2**17  # of an attribute, by default
DEFAULT_MEMORY = 4
DEFAULT_WARM_UP = 20
DEFAULT_FALSE_ALARMS = 0.001
_CHANCE = 0.05  # of any incident in an ordinary file, at that default
_SETTLING, _SOONEST_SETTLED, _LATEST_SETTLED = 24, 7, 240  # windows

_ROUND_SECONDS = [*ROUND_SECONDS, *(weeks * WEEK for weeks in (1, 2, 4, 13, 52, 260, 520))]
_ROUND_NUMBERS = [float(f"{digit}e{power}") for power in range(-12, 20) for digit in (1, 2, 5)]

# A timeline should have enough windows to show a change, few enough to take in, and each should
# hold enough events to tell one mixture from another.
_FEWEST_WINDOWS, _MOST_WINDOWS, _ENOUGH_EVENTS = 40, 200, 100
_FEWEST_DAYS, _MOST_DAYS = 14, 500  # between which a stream may get daily windows
_MOST_TICKS = 24
_SAMPLE = 20_000


@dataclass(frozen=True)
class Request:
    """What the user asked for. None leaves the choice to the data."""

    tick: Duration | None = None
    window: Duration | None = None
    components: int | None = None
    memory: int | None = None
    seed: int = 0
    method: Method = "variational"
    max_values: int = MAX_VALUES
    warm_up: int | None = None
    normal_until: Moment | None = None
    false_alarms: float | None = None
    settle: int | None = None
    per: str | None = None
    holidays: str | None = None

    def __post_init__(self) -> None:
        for option, given, least in (
            ("--components", self.components, 1),
            ("--memory", self.memory, 1),
            ("--warm-up", self.warm_up, 1),
            ("--settle", self.settle, 2),
            ("--seed", self.seed, 0),
            ("max_values", self.max_values, 1),
        ):
            if given is not None and not (isinstance(given, int | np.integer) and given >= least):
                raise SettingsError(
                    f"{option} must be a whole number, at least {least}, not {given!r}."
                )
        if (self.components or 0) > MAX_COMPONENTS:
            raise LimitError(f"--components may be at most {MAX_COMPONENTS}. Ask for fewer.")
        if max(self.memory or 0, self.warm_up or 0, self.settle or 0) > MAX_SPAN:
            raise LimitError(
                f"--memory, --warm-up and --settle may each be at most {MAX_SPAN:,} windows. "
                "Ask for fewer, and lengthen --window."
            )
        rate = self.false_alarms
        if rate is not None and not (isinstance(rate, Real) and 0 < rate < 1):
            raise SettingsError(
                f"--false-alarms is a share of windows, above 0 and below 1, not {rate!r}. "
                "For one in a thousand, give 0.001."
            )
        if self.method not in ("variational", "gibbs"):
            raise SettingsError(f"The method is 'variational' or 'gibbs', not {self.method!r}.")


@dataclass(frozen=True)
class Settings:
    """Everything that a monitor's results depend on. Durations are in the clock's units."""

    attributes: tuple[str, ...]
    tick: float
    window: float
    components: int
    memory: int
    seed: int
    method: Method
    max_values: int
    warm_up: int  # windows; `normal_until` overrides it
    normal_until: float | None  # in units, which count from 1970 on a date clock
    false_alarms: float
    settle: int  # the windows after which a change is the new normal
    per: str | None
    holidays: str | None = None  # a code, as `holiday_code` spells it

    @property
    def chance(self) -> float:
        """How many incidents an ordinary file has, on average."""
        return _CHANCE * self.false_alarms / DEFAULT_FALSE_ALARMS


def choose(request: Request, events: Stream | Flow) -> Settings:
    """Complete `request` from the events."""
    if not len(flow := Flow.of(events)):
        raise InputError("There are no events to scan. Check the input, --start and --end.")
    stream = flow.outline
    attributes = [one for one in stream.attributes if one.name != request.per]
    stream = replace(stream, attributes=attributes)
    clock = stream.clock
    tick = _duration(request.tick, "--tick", clock)
    window = _duration(request.window, "--window", clock) or _choose_window(flow, tick)
    tick = tick or _choose_tick(clock, window)
    if tick > window:
        raise SettingsError(
            f"--tick ({clock.spoken(tick)}) is longer than --window ({clock.spoken(window)}). "
            "A window is made of ticks: shorten the tick or lengthen the window."
        )
    if window / tick > MAX_TICKS:
        raise LimitError(
            f"A window of {clock.spoken(window)} would hold over {MAX_TICKS:,} ticks of "
            f"{clock.spoken(tick)}. Lengthen --tick or shorten --window."
        )
    return Settings(
        attributes=tuple(attribute.name for attribute in stream.attributes),
        tick=tick,
        window=window,
        components=int(request.components or _choose_components(flow, stream)),
        memory=int(request.memory or DEFAULT_MEMORY),
        seed=int(request.seed),
        method=request.method,
        max_values=int(request.max_values),
        warm_up=int(request.warm_up or DEFAULT_WARM_UP),
        normal_until=_normal_until(request.normal_until, stream, window),
        false_alarms=float(request.false_alarms or DEFAULT_FALSE_ALARMS),
        settle=int(request.settle or _choose_settle(clock, window)),
        per=request.per,
        holidays=None if request.holidays is None else holiday_code(request.holidays, clock),
    )


def _normal_until(given: Moment | None, stream: Stream, window: float) -> float | None:
    if given is None:
        return None
    clock, first = stream.clock, int(stream.ticks[0])
    until = float(units_at(given, "--normal-until", clock))
    if until < clock.units(first) + 2 * window:
        raise SettingsError(
            f"--normal-until {given} leaves under two windows of {clock.spoken(window)} to learn "
            f"from, as the events begin at {clock.written(first)}. Give a later time, or a "
            "shorter --window."
        )
    return until


def _choose_settle(clock: Clock, window: float) -> int:
    """The usual number of windows, unless they would take under two hours or over a week."""
    if not clock.seconds_per_unit:
        return _SETTLING
    seconds = window * clock.seconds_per_unit
    windows = min(max(_SETTLING * seconds, 2 * HOUR), WEEK) / seconds
    return round(min(max(windows, _SOONEST_SETTLED), _LATEST_SETTLED))


def _duration(given: Duration | None, option: str, clock: Clock) -> float | None:
    if given is None:
        return None
    units = clock.duration(given, option)
    if not 0 < units < math.inf:
        raise SettingsError(f"{option} must be finite and longer than zero, not {given}.")
    return units


def _round_durations(clock: Clock) -> list[float]:
    """Durations that people would choose, none finer than the clock itself."""
    unit = clock.seconds_per_unit
    durations = _ROUND_NUMBERS if unit is None else [step / unit for step in _ROUND_SECONDS]
    finest = clock.units(clock.resolution)
    return [step for step in durations if step >= finest * (1 - 1e-9)] or [finest]


def _divides(part: float, whole: float) -> bool:
    return math.isclose(whole / part, round(whole / part))


def _choose_window(flow: Flow, tick: float | None) -> float:
    """The shortest round window that holds enough events, among those of a fitting length."""
    shortest, longest = _window_range(flow)
    ladders = [_round_durations(flow.outline.clock)]
    if tick is not None:
        whole = [step for step in ladders[0] if _divides(tick, step)]
        multiples = [tick * count for count in _ROUND_NUMBERS if 2 <= count <= MAX_TICKS]
        ladders = [[step for step in whole if 2 <= step / tick <= MAX_TICKS], multiples]
    for ladder in ladders:
        if options := [step for step in ladder if shortest <= step <= longest]:
            enough = (step for step in options if _typical_events(flow, step) >= _ENOUGH_EVENTS)
            return next(enough, options[-1])
    return next((step for step in ladders[-1] if step >= shortest), ladders[-1][-1])


def _window_range(flow: Flow) -> tuple[float, float]:
    stream = flow.outline
    clock = stream.clock
    span = clock.units(int(stream.ticks[-1]) - int(stream.ticks[0]))
    if span == 0:
        return 1, 0  # No length fits, and one unit will do.
    shortest, longest = span / _MOST_WINDOWS, span / _FEWEST_WINDOWS
    if clock.seconds_per_unit:
        day = DAY / clock.seconds_per_unit
        if _FEWEST_DAYS <= span / day <= _MOST_DAYS and (longest >= day or _has_cycle(flow, day)):
            # Whole days keep the daily cycle inside a window, so that night is not a regime.
            return day, max(longest, day)
    return shortest, longest


def _has_cycle(flow: Flow, day: float) -> bool:
    """Whether the hour of the day explains a good part of how busy an hour is."""
    stream = flow.outline
    hour = stream.clock.ticks(day / 24)
    if hour < stream.clock.resolution:
        return True
    edges = np.arange(stream.ticks[0], stream.ticks[-1], hour)
    counts = np.sqrt(np.diff(flow.events_before(edges)))
    days = counts[: len(counts) // 24 * 24].reshape(-1, 24)
    days -= days.mean(axis=1, keepdims=True)
    # By chance alone, the hour explains 1 / days of the variance.
    return bool(days.mean(axis=0).var() > 3 / len(days) * days.var())


def _typical_events(flow: Flow, window: float) -> float:
    """The median size of the windows that hold any: a mean would be all bursts."""
    stream = flow.outline
    length = max(stream.clock.ticks(window), 1)
    edges = np.arange(stream.ticks[0], int(stream.ticks[-1]) + length + 1, length)
    counts = np.diff(flow.events_before(edges))
    return float(np.median(counts[counts > 0])) if counts.any() else 0.0


def _choose_tick(clock: Clock, window: float) -> float:
    unit = clock.seconds_per_unit
    shortest = window / (_MOST_TICKS if unit else 10)
    if unit and window * unit > DAY and _divides(DAY, window * unit):
        shortest = max(shortest, DAY / unit)
    fitting = (step for step in _round_durations(clock) if _divides(step, window))
    return next((step for step in fitting if shortest * (1 - 1e-9) <= step <= window), window)


def _choose_components(flow: Flow, outline: Stream) -> int:
    """About one component for each trebling of the number of distinct kinds of event."""
    if not outline.attributes:
        return 1
    # Cut between timestamps, so that the order of tied rows cannot change the sample.
    last = flow[:_SAMPLE].outline.ticks[-1:]
    sample = flow[: int(flow.rows_before(last + 1)[0])].load()
    kinds, names = np.zeros(len(sample.ticks), np.int64), [one.name for one in outline.attributes]
    for attribute in (as_category(one) for one in sample.attributes if one.name in names):
        combined = kinds * len(attribute.values) + attribute.codes
        kinds = np.unique(combined, return_inverse=True)[1]
    return max(4, round(math.log(kinds.max() + 1, 3)))
