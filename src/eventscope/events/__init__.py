"""Files and frames to `Events`. Names load on first use, so a clock alone does not cost polars."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from eventscope.events.clock import FOREVER, Clock, Duration, Scale
    from eventscope.events.events import Events, read
    from eventscope.events.options import ReadOptions
    from eventscope.events.views import Category, Quantity, Sequences, Stream

__all__ = [
    "FOREVER",
    "Category",
    "Clock",
    "Duration",
    "Events",
    "Quantity",
    "ReadOptions",
    "Scale",
    "Sequences",
    "Stream",
    "read",
]


def __getattr__(name: str) -> Any:
    if name in __all__:
        for home in ("clock", "options", "views", "events"):  # lightest first
            module = import_module(f"{__name__}.{home}")
            if hasattr(module, name):
                return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
