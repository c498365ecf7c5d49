"""What changed, what is odd and what triggers what, in any table of time-stamped events."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from eventscope.errors import EventscopeError, InputError, LimitError, SettingsError
from eventscope.report import report  # Bound now, or the package of that name would hide it.

if TYPE_CHECKING:
    from eventscope.api.backtest import backtest
    from eventscope.api.cubescope import CubeScope
    from eventscope.api.loading import load
    from eventscope.api.pcim import PCIM
    from eventscope.events import Events, read

__all__ = [
    "PCIM",
    "CubeScope",
    "Events",
    "EventscopeError",
    "InputError",
    "LimitError",
    "SettingsError",
    "backtest",
    "load",
    "read",
    "report",
]

# Imported on first use, so that the command's --help does not wait for numba and polars.
_HOMES = {
    "CubeScope": "api.cubescope",
    "Events": "events",
    "PCIM": "api.pcim",
    "backtest": "api.backtest",
    "load": "api.loading",
    "read": "events",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
