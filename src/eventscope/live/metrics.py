"""The status as Prometheus metrics. They hold numbers only: no name or value of the events."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from eventscope.errors import SettingsError
from eventscope.extras import import_extra
from eventscope.live.status import Status

_COUNTERS = {
    "events": "Events in closed windows.",
    "windows": "Windows that have closed.",
    "alerts": "Windows that alerted.",
    "warnings": "Forecasts that crossed --above.",
    "closed_by_clock": "Windows that the wall clock closed.",
}


@contextmanager
def serving(status: Status, host: str, port: int) -> Iterator[int]:
    """Yields the port, which the system chooses if it is 0."""
    client = import_extra("prometheus_client", extra="metrics", needed_by="--metrics-port")
    registry = client.CollectorRegistry()
    registry.register(_Collector(status, client.metrics_core))
    client.ProcessCollector(registry=registry)
    try:
        server, _ = client.start_http_server(port, host, registry)
    except OSError as error:
        raise SettingsError(
            f"--metrics-port: cannot listen on {host}:{port}: {error.strerror}. Choose another."
        ) from None
    try:
        yield server.server_port
    finally:
        server.shutdown()
        server.server_close()


class _Collector:
    def __init__(self, status: Status, families: Any) -> None:
        self._status, self._families = status, families

    def collect(self) -> Iterator[Any]:
        status, counter = self._status, self._families.CounterMetricFamily
        for name, meaning in _COUNTERS.items():
            yield counter(f"eventscope_{name}", meaning, status.counts[name])
        rejects = counter("eventscope_rejects", "Rows that were set aside.", labels=["reason"])
        for reason, count in status.rejects.items():
            rejects.add_metric([reason], count)
        yield rejects
        last = status.windows[-1] if status.windows else {}
        for name, value, meaning in (
            ("alerting", last.get("alert"), "Whether the last window alerted."),
            ("window_events", last.get("events"), "Events in the last window."),
            ("window_expected_events", last.get("expected"), "Those that were expected."),
            ("waiting_rows", status.waiting, "Rows in open windows."),
            ("behind_seconds", status.behind, "The age of the latest event."),
            ("source_reachable", status.reachable, "Whether the source answers."),
            ("saved_timestamp_seconds", status.saved_at, "When the state was last saved."),
        ):
            if value is not None:
                yield self._families.GaugeMetricFamily(f"eventscope_{name}", meaning, float(value))
