"""CubeScope: components, regimes and segments of a stream of events with attributes."""

from eventscope.cubescope.monitor import Monitor
from eventscope.cubescope.results import Scan
from eventscope.cubescope.settings import Request, Settings

__all__ = ["Monitor", "Request", "Scan", "Settings"]
