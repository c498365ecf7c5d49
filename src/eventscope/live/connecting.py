"""From SOURCE, and the position that a state holds, to an open source."""

import os
import sys
from pathlib import Path
from typing import NamedTuple

from eventscope.errors import InputError, SettingsError
from eventscope.events.saved import Saved
from eventscope.live.kafka import Kafka, identity_of, restored_offsets
from eventscope.live.kafka_settings import SCHEME, ClientSettings, Topic
from eventscope.live.pipe import Pipe
from eventscope.live.plan import Plan
from eventscope.live.source import Notify, Source
from eventscope.live.tail import Place, Tail
from eventscope.text import printable


class Position(NamedTuple):
    identity: str = ""
    place: Place | None = None
    offsets: dict[int, int] | None = None

    @classmethod
    def restored(cls, saved: Saved) -> "Position":
        place = Place.restored(saved) if saved.has("path") else None
        offsets = restored_offsets(saved) if saved.has("offsets") else None
        return cls(saved.text("identity"), place, offsets)


def connect(plan: Plan, position: Position, encoding: str | None, notify: Notify) -> Source:
    if plan.source.startswith(SCHEME):
        topic = Topic.of(plan.source)
        offsets = position.offsets if position.identity == identity_of(topic) else None
        return Kafka(
            topic,
            ClientSettings(plan.kafka_config),
            offsets or {},
            notify,
            encoding=encoding,
            follow=plan.follow or not plan.flush,
            skip_lost=plan.skip_lost,
        )
    if plan.kafka_config is not None:
        raise SettingsError("--kafka-config is for a source such as kafka://HOST:PORT/TOPIC.")
    if plan.source == "-":
        return Pipe(os.dup(sys.stdin.fileno()), "standard input", encoding)
    path, name = Path(plan.source), printable(plan.source)
    try:
        if path.is_fifo():
            # With a writer's end of our own, the pipe does not end when another writer leaves.
            mode = os.O_RDWR if plan.follow else os.O_RDONLY
            return Pipe(os.open(path, mode), name, encoding)
        if not path.is_file():
            raise InputError(
                f"There is no file {name}. Name one file, -, or {SCHEME}HOST:PORT/TOPIC."
            )
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}. Check the file.") from None
    return Tail(path, plan.follow, encoding, position.place, notify)
