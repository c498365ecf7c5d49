"""Arguments of the wrong type, refused in our own words. A name means the same in every call."""

import functools
import inspect
import os
import reprlib
from collections.abc import Callable, Hashable
from datetime import date, timedelta
from numbers import Integral, Real
from pathlib import PurePath
from typing import Any, NamedTuple, ParamSpec, TypeVar

from eventscope.errors import SettingsError

_LONGEST_NAME = 255  # bytes, of a file or folder

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


class _Kind(NamedTuple):
    words: str
    fits: Callable[[Any], bool]


def _is(*types: type) -> Callable[[Any], bool]:
    """A truth value passes for a whole number, and so does numpy's length of time."""
    posers = ("bool", "timedelta64")
    return lambda value: isinstance(value, types) and type(value).__name__ not in posers


def plain_time(value: Any) -> Any:
    """numpy's date or length of time as Python's, or as text where that would lose digits."""
    kind = type(value).__name__
    if kind not in ("datetime64", "timedelta64"):
        return value
    own = value.item()
    if kind == "datetime64":
        return own if isinstance(own, date) else str(value)
    if isinstance(own, int) and value.dtype.name.endswith("[ns]"):
        return f"{own}e-9s"
    return own if isinstance(own, timedelta) else value  # Months have no one length.


def _some(fits: Callable[[Any], bool]) -> Callable[[Any], bool]:
    """One, or a list of them."""
    return lambda value: fits(value) or (_is_list(value) and all(map(fits, value)))


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | range) or len(getattr(value, "shape", ())) == 1


def _is_path(value: Any) -> bool:
    path = os.fspath(value) if isinstance(value, str | os.PathLike) else None
    if not (isinstance(path, str) and path) or "\0" in path:
        return False
    return all(len(os.fsencode(name)) <= _LONGEST_NAME for name in PurePath(path).parts)


def _time(*types: type) -> Callable[[Any], bool]:
    return lambda value: _is(str, Real, *types)(plain_time(value))


_duration = _time(timedelta)
_NAMES = {
    _Kind("text", _is(str)): "kind feature query method per holidays scheduler",
    _Kind("a label", _is(str, Integral)): "target",
    _Kind("text, or a list of texts", _some(_is(str))): "tests attrs files",
    _Kind("a whole number", _is(Integral)): (
        "threads samples sequences origins components component_count memory warm_up settle "
        "max_values segment top incident"
    ),
    _Kind("a whole number, 0 or more", lambda seed: _is(Integral)(seed) and seed >= 0): "seed",
    _Kind("whole numbers", _some(_is(str, Integral))): "thresholds",
    _Kind("a number", _is(Real)): "prior_rate kappa false_alarms",
    _Kind(
        "True or False", lambda value: isinstance(value, Hashable) and value in (True, False)
    ): "fit component_labels",
    _Kind('a duration, such as "1h"', _duration): (
        "horizon duration prior_time regime_window tick window"
    ),
    _Kind(
        'durations, such as "0,1h,1d"',
        lambda value: isinstance(value, str) or (_is_list(value) and all(map(_duration, value))),
    ): "boundaries",
    _Kind(
        'windows, such as "0..1h,1h..1d" or [(0, "1h")]',
        _some(lambda one: isinstance(one, str) or _is_pair(one)),
    ): "windows",
    _Kind("a date or a number", _time(date)): "at normal_until",
    _Kind("a path", _is_path): "path folder state",
    _Kind("a function of (stage, done, total)", callable): "progress",
}
_KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}


def _is_pair(ends: Any) -> bool:
    return _is_list(ends) and len(ends) == 2 and all(map(_duration, ends))


def check_argument(name: str, value: Any, *, optional: bool = False) -> None:
    kind = _KINDS.get(name)
    if kind and not (optional and value is None) and not kind.fits(value):
        shown = " ".join(reprlib.repr(value).split())
        raise SettingsError(f"{name} takes {kind.words}, not {shown}.")


def checked(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Check each argument by its name. None is allowed where it is the default."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def call(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        try:
            given = signature.bind(*arguments, **keywords).arguments
        except TypeError as error:
            raise SettingsError(f"{function.__qualname__}: {error}.") from None
        for name, value in given.items():
            check_argument(name, value, optional=signature.parameters[name].default is None)
        return function(*arguments, **keywords)

    return call
