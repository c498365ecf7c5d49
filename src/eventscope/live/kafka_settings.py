"""A topic's address and the client's settings, whose secrets must never be shown."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from eventscope.errors import SettingsError

SCHEME = "kafka://"

_ADDRESS = re.compile(r"kafka://([\w.:,\[\]-]+)/([\w.-]+)/?", re.ASCII)
_SETTING = re.compile(r"([a-z][a-z0-9._]*)\s*=\s*(.*)")
_DEFAULTS = {"group.id": "eventscope", "fetch.wait.max.ms": 100, "fetch.queue.backoff.ms": 10}
# The state alone says where reading goes on, and a gap must not pass unseen.
_FIXED = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "enable.partition.eof": True,
    "auto.offset.reset": "error",
    "log_level": 0,
}


class Topic(NamedTuple):
    servers: str
    name: str

    @classmethod
    def of(cls, address: str) -> "Topic":
        if not (match := _ADDRESS.fullmatch(address)):
            raise SettingsError(  # The address is not repeated, as it may hold a password.
                "A topic is written kafka://HOST:PORT/TOPIC, with commas between several hosts. "
                "A user and a password go in the file of --kafka-config."
            )
        return cls(match[1], match[2])


class ClientSettings:
    def __init__(self, path: Path | None) -> None:
        """`path` has a line `name=value` for each of librdkafka's settings."""
        self._own: dict[str, str] = {}
        try:
            text = "" if path is None else path.read_text("utf-8-sig", "replace")
        except OSError as error:
            raise SettingsError(f"--kafka-config: cannot read {path}: {error.strerror}.") from None
        for number, line in enumerate(map(str.strip, text.splitlines()), 1):
            if match := _SETTING.fullmatch(line):
                self._own[match[1]] = match[2]
            elif line and not line.startswith("#"):
                raise SettingsError(
                    f"--kafka-config: line {number} of {path} is not a setting. "
                    "Write one on each line, such as security.protocol=SASL_SSL."
                )

    def for_topic(self, topic: Topic) -> dict[str, Any]:
        settings = _DEFAULTS | self._own | _FIXED | {"bootstrap.servers": topic.servers}
        return {name: value for name, value in settings.items() if name != "debug"}

    def censored(self, message: str) -> str:
        """The client's message, without any value of the file."""
        # A name with no dot may be a stray piece of a key.
        secrets = [*filter(None, self._own.values()), *(n for n in self._own if "." not in n)]
        for value in sorted(secrets, key=len, reverse=True):
            message = re.sub(rf"(?<![^\W_]){re.escape(value)}(?![^\W_])", "***", message)
            # The client cuts a long value short.
            message = (
                re.sub(rf"{re.escape(value[:8])}\S*", "***", message) if value[8:] else message
            )
        return message
