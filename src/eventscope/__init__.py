"""What changed, what is odd and what triggers what, in any table of time-stamped events."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from eventscope.errors import EventscopeError, InputError, LimitError, NotFittedError, SettingsError
from eventscope.report import report  # Bound now, or the package of that name would hide it.

if TYPE_CHECKING:
    from eventscope.api.backtest import backtest
    from eventscope.api.cubescope import CubeScope
    from eventscope.api.loading import load
    from eventscope.api.pcim import PCIM
    from eventscope.charts.picture import Chart
    from eventscope.cubescope import KeyedScan, Scan
    from eventscope.events import Events, read
    from eventscope.forecast.track_record import Backtest
    from eventscope.pcim.likelihood import Score
    from eventscope.report.document import Report

__all__ = [
    "PCIM",
    "Backtest",
    "Chart",
    "CubeScope",
    "Events",
    "EventscopeError",
    "InputError",
    "KeyedScan",
    "LimitError",
    "NotFittedError",
    "Report",
    "Scan",
    "Score",
    "SettingsError",
    "backtest",
    "load",
    "read",
    "report",
]

# Imported on first use, so that the command's --help does not wait for numba and polars.
_HOMES = {
    "Backtest": "forecast.track_record",
    "Chart": "charts.picture",
    "CubeScope": "api.cubescope",
    "Events": "events",
    "KeyedScan": "cubescope",
    "PCIM": "api.pcim",
    "Report": "report.document",
    "Scan": "cubescope",
    "Score": "pcim.likelihood",
    "backtest": "api.backtest",
    "load": "api.loading",
    "read": "events",
}


if not TYPE_CHECKING:  # A type checker would take it to allow any name.

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
