"""CubeScope: components, regimes and alerts of a stream of events with attributes."""

from eventscope.cubescope.keyed_results import KeyedScan
from eventscope.cubescope.monitor import Monitor
from eventscope.cubescope.results import Scan
from eventscope.cubescope.settings import Request, Settings

__all__ = ["KeyedScan", "Monitor", "Request", "Scan", "Settings"]
