"""A Kafka topic of JSON messages.

Every partition is assigned by hand at the state's offset, so the consumer joins no group and no
rebalance can move it. Offsets are committed only so that the usual tools can show the lag.
"""

import re
import time
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from threading import Thread
from typing import Any

from eventscope.errors import InputError, SettingsError
from eventscope.events.blocks import Layout
from eventscope.events.saved import Record, Saved
from eventscope.extras import import_extra
from eventscope.live.kafka_settings import SCHEME, ClientSettings, Topic
from eventscope.live.source import PATIENCE, Chunk, Notify, Source

_MESSAGES = 20_000  # read at once
_FIRST_WAIT, _WAIT, _LAST_WAIT = 10.0, 1.0, 5.0  # seconds, for a broker's answer
_SURVEY = 30.0  # seconds between looks for new partitions
_WITHIN_OBJECT = re.compile(rb"(?<![}\r])\r?\n|\n(?!\{)")


def restored_offsets(saved: Saved) -> dict[int, int]:
    return {one.whole("partition"): one.whole("offset") for one in saved.parts("offsets")}


def identity_of(topic: Topic) -> str:
    """The brokers' addresses may change."""
    return f"kafka:{topic.name}"


class Kafka(Source):
    def __init__(
        self,
        topic: Topic,
        settings: ClientSettings,
        offsets: dict[int, int],
        notify: Notify,
        *,
        encoding: str | None = None,
        follow: bool = True,
        skip_lost: bool = False,
    ) -> None:
        """`offsets` has the next of each partition. The others are read from their beginning."""
        self._client = import_extra("confluent_kafka", extra="kafka", needed_by="A Kafka source")
        self.name, self.identity = f"{SCHEME}{topic.servers}/{topic.name}", identity_of(topic)
        self.encoding = encoding
        self.layout = Layout.of(b'{"', self.name, encoding)[0]
        self.lanes: set[int] = set(offsets)
        self._topic, self._settings, self._notify = topic.name, settings, notify
        self._follow, self._skip_lost = follow, skip_lost
        self._offsets, self._committed = dict(offsets), dict(offsets)
        self._assigned: set[int] = set()
        self._held: set[int] = set()
        self._drained: set[int] = set()
        self._complaint = ""
        try:
            self._consumer = self._client.Consumer(
                settings.for_topic(topic) | {"error_cb": self._complain}
            )
        except (self._client.KafkaException, ValueError, TypeError) as error:
            raise SettingsError(f"--kafka-config: {self._words(error)}. Mend the file.") from None
        self._surveyed = time.monotonic()
        if (fault := self._survey(_WAIT if offsets else _FIRST_WAIT)) and not offsets:
            self._consumer.poll(0)  # Serves `_complain`, which knows the cause.
            self._consumer.close()
            raise InputError(
                f"Cannot read {self.name}: {self._complaint or fault}. "
                "Check the address, the topic and --kafka-config."
            )
        self._assign()

    def read(self) -> list[Chunk]:
        if time.monotonic() > self._surveyed + _SURVEY:
            self._surveyed = time.monotonic()
            self._survey(_WAIT)
            self._assign()
        try:
            messages = self._consumer.consume(_MESSAGES, PATIENCE)
        except self._client.KafkaException as error:
            raise self._failure(error) from None
        lanes: dict[int, list[Any]] = defaultdict(list)
        for message in messages:
            lanes[message.partition()].append(message)
        chunks = [Chunk(lane, self._text(lane, own)) for lane, own in lanes.items()]
        self.ended = not self._follow and self._drained >= self.lanes
        return [chunk for chunk in chunks if chunk.data]

    def caught_up(self, lane: int) -> bool:
        return lane in self._drained

    def confirm(self, lanes: Collection[int]) -> bool:
        """Silence looks the same whether no one writes or the broker is away, so ask it."""
        asked = [self._partition(lane, self._client.OFFSET_END) for lane in lanes]
        try:
            ends = self._consumer.offsets_for_times(asked, timeout=_WAIT)
        except self._client.KafkaException as error:
            self._set_reachable(False, self._words(error))
            return False
        self._set_reachable(True)
        return all(
            not end.error and end.offset <= self._offsets.get(end.partition, 0) for end in ends
        )

    def hold(self, lanes: Collection[int]) -> None:
        if set(lanes) != self._held:
            self._held = set(lanes)
            self._assign()

    def position(self) -> Record:
        return {
            "offsets": [{"partition": p, "offset": n} for p, n in sorted(self._offsets.items())]
        }

    def saved(self) -> None:
        if self._offsets != self._committed:
            self._committed = dict(self._offsets)
            offsets = [self._partition(*place) for place in self._committed.items()]
            with suppress(self._client.KafkaException):  # Nothing here depends on it.
                self._consumer.commit(offsets=offsets, asynchronous=True)

    def close(self) -> None:
        """The client waits for its last commit, which takes a minute if the broker is away."""
        closing = Thread(target=self._consumer.close, daemon=True)
        closing.start()
        closing.join(_LAST_WAIT)

    def _partition(self, lane: int, offset: int) -> Any:
        return self._client.TopicPartition(self._topic, lane, offset)

    def _survey(self, wait: float) -> str | None:
        """Learn of the partitions, or return why not. All topics are listed, lest one be made."""
        try:
            topics = self._consumer.list_topics(timeout=wait).topics
            found = topics.get(self._topic)
        except self._client.KafkaException as error:
            return self._words(error)
        if found is None or found.error:
            return "there is no such topic" if found is None else self._words(found.error)
        self.lanes |= set(found.partitions)
        return None

    def _assign(self) -> None:
        """Holding a lane drops what was fetched for it, and it resumes from our own offset."""
        wanted, first = self.lanes - self._held, self._client.OFFSET_BEGINNING
        if gone := self._assigned - wanted:
            self._consumer.incremental_unassign([self._partition(lane, first) for lane in gone])
        if new := wanted - self._assigned:
            starts = [self._partition(lane, self._offsets.get(lane, first)) for lane in new]
            self._consumer.incremental_assign(starts)
        self._assigned = wanted
        self._drained -= gone

    def _text(self, lane: int, messages: list[Any]) -> bytes:
        """A partition's messages, one to a line."""
        values = [message.value() for message in messages if message.error() is None]
        if len(values) == len(messages):
            self._passed(lane, messages[-1])
        else:
            for message in messages:
                self._passed(lane, message)
        values = list(filter(None, values))  # A tombstone is no event.
        text = b"\n".join([*values, b""])
        if text.count(b"\n") > len(values):
            text = b"".join(_WITHIN_OBJECT.sub(b" ", value.strip()) + b"\n" for value in values)
        return text

    def _passed(self, lane: int, message: Any) -> None:
        error, codes = message.error(), self._client.KafkaError
        if error is None:
            self._offsets[lane] = message.offset() + 1
            self._drained.discard(lane)
            self._set_reachable(True)
        elif error.code() == codes._PARTITION_EOF:
            self._offsets[lane] = max(message.offset(), self._offsets.get(lane, 0))
            self._drained.add(lane)
        elif error.code() in (codes._AUTO_OFFSET_RESET, codes.OFFSET_OUT_OF_RANGE):
            self._lost(lane)
        elif error.fatal() or error.code() == codes.TOPIC_AUTHORIZATION_FAILED:
            raise self._failure(error)
        else:
            self._drained.discard(lane)
            self._complain(error)

    def _lost(self, lane: int) -> None:
        if lane in self._offsets:
            gap = f"{self.name} no longer has offset {self._offsets[lane]:,} of partition {lane}"
            if not self._skip_lost:
                raise InputError(
                    f"{gap}, so events were lost: they expired, or the topic was made anew. "
                    "Give --skip-lost to go on from the oldest that it has."
                )
            self._notify(f"{gap}. Going on from the oldest that it has.")
            del self._offsets[lane]
        self._held.add(lane)
        self._assign()
        self._held.discard(lane)
        self._assign()

    def _complain(self, error: Any) -> None:
        """The client retries by itself, so only a fatal error ends the run."""
        if error.fatal():
            raise self._failure(error)
        if error.code() != self._client.KafkaError._ALL_BROKERS_DOWN:
            self._complaint = self._words(error)
        elif self._assigned:
            self._set_reachable(False, self._complaint or "all brokers are down")

    def _set_reachable(self, reachable: bool, why: str = "") -> None:
        if reachable != self.reachable:
            self.reachable = reachable
            away = f"{self.name} does not answer ({why}). Windows stay open until it does."
            self._notify(f"{self.name} answers again." if reachable else away)

    def _failure(self, error: Any) -> InputError:
        return InputError(f"Cannot read {self.name}: {self._words(error)}. Mend that, and restart.")

    def _words(self, error: Any) -> str:
        cause = error.args[0] if isinstance(error, Exception) and error.args else error
        return self._settings.censored(cause.str() if hasattr(cause, "str") else str(cause))
