"""What the tests and trials of `watch` feed it with: made-up events, and a mock Kafka cluster."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import polars as pl

ORIGIN = 1_700_006_400  # a midnight, in Unix time

# In a process of its own, so that it can be halted, and outlives a killed consumer.
_CLUSTER = """
import sys, confluent_kafka
producer = confluent_kafka.Producer({"test.mock.num.brokers": 1, "log_level": 0})
(broker,) = producer.list_topics(timeout=10).brokers.values()
print(f"{broker.host}:{broker.port}", flush=True)
sys.stdin.read()
"""


def alarms(size: int, rate: float, first: int = 0, ids: bool = False) -> pl.DataFrame:
    """Events from number `first` on, `rate` a second. With `ids`, each has a new one."""
    random, numbers = np.random.default_rng(first), np.arange(first, first + size)
    hosts = random.zipf(1.5, size) % 200
    frame = pl.DataFrame(
        {
            "time": ((ORIGIN + numbers / rate) * 1000).astype(np.int64),
            "host": hosts,
            "alarm": (hosts + random.zipf(2, size)) % 30,
            "bytes": random.lognormal(6, 1.5, size).astype(np.int64),
        }
    ).with_columns(
        pl.col("time").cast(pl.Datetime("ms")).dt.to_string("%Y-%m-%dT%H:%M:%S%.3fZ"),
        pl.format("host-{}", "host").alias("host"),
        pl.format("alarm_{}", "alarm").alias("alarm"),
    )
    return frame.with_columns(id=pl.format("request-{}", pl.Series(numbers))) if ids else frame


class Cluster(NamedTuple):
    """librdkafka's mock on loopback. A topic has four partitions, each of a few megabytes."""

    address: str
    process: subprocess.Popen[str]

    def url(self, topic: str) -> str:
        return f"kafka://{self.address}/{topic}"

    def producer(self, **settings: object):  # noqa: ANN201
        import confluent_kafka

        own = {"bootstrap.servers": self.address, "log_level": 0, "enable.idempotence": True}
        return confluent_kafka.Producer(own | settings)

    def send(
        self, topic: str, frame: pl.DataFrame, partitions: tuple[int, ...] = (0, 1, 2, 3)
    ) -> None:
        """Rows go to the `partitions` in turn, packed so that the mock keeps more of them."""
        packing = {"compression.type": "zstd", "linger.ms": 100, "queue.buffering.max.messages": 0}
        producer = self.producer(**packing)
        for row, line in enumerate(frame.write_ndjson().encode().splitlines()):
            producer.produce(topic, line, partition=partitions[row % len(partitions)])
        assert producer.flush(60) == 0


@contextmanager
def mock_cluster() -> Iterator[Cluster]:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", _CLUSTER], **pipes) as process:
        try:
            yield Cluster(process.stdout.readline().strip(), process)
        finally:
            process.kill()
