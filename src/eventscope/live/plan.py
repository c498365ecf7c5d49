"""What the user asks of `watch`, and whether a state can go on under it."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from eventscope.cubescope.settings import Request, Settings
from eventscope.errors import SettingsError
from eventscope.events.clock import Clock, Duration
from eventscope.events.frozen import FrozenReader
from eventscope.events.holidays import holiday_code
from eventscope.events.moments import units_at
from eventscope.events.options import ReadOptions, flag
from eventscope.events.table import folded
from eventscope.live.outlet import STANDARD_OUTPUT

REJECTS = "rejects.jsonl"
_OF_STATE = re.compile(r"state(\.(json|lock|delivered)|-\d+\.npz)")


@dataclass(frozen=True)
class EarlyWarning:
    model: Path
    query: str
    above: float

    def __post_init__(self) -> None:
        if not 0 < self.above < 1:
            raise SettingsError(
                f"--above is a probability, above 0 and below 1, not {self.above:g}. "
                "For one in five, give 0.2."
            )


@dataclass(frozen=True)
class Plan:
    source: str
    state: Path
    request: Request = field(default_factory=Request)
    reading: ReadOptions = field(default_factory=ReadOptions)
    out: Path | None = None
    rejects: Path | None = None  # by default in the state's folder
    report: Path | None = None
    follow: bool = False
    flush: bool = False
    lateness: Duration | None = None
    warning: EarlyWarning | None = None
    kafka_config: Path | None = None
    skip_lost: bool = False

    def __post_init__(self) -> None:
        for name in ("spans", "observed"):
            if getattr(self.reading, name) is not None:
                raise SettingsError(f"{flag(name)} means nothing to a stream. Drop it.")
        model = self.warning and self.warning.model
        inputs = {"the source": Path(self.source), "--model": model}
        inputs |= {"--kafka-config": self.kafka_config}
        taken = {_identity(path): name for name, path in inputs.items() if path}
        outputs = {"--out": self.out, "--rejects": self.rejects_file, "--report": self.report}
        for name, path in outputs.items():
            if path is None or path == STANDARD_OUTPUT or path.is_char_device():
                continue
            if path.resolve().parent == self.state.resolve() and _OF_STATE.fullmatch(path.name):
                taken[_identity(path)] = "a file of the state"
            if (other := taken.setdefault(_identity(path), name)) != name:
                raise SettingsError(f"{name} {path} is also {other}. Choose another name.")

    @property
    def rejects_file(self) -> Path:
        return self.rejects or self.state / REJECTS

    def lateness_on(self, clock: Clock) -> float | None:
        return None if self.lateness is None else clock.duration(self.lateness, "--lateness")

    def check_settings(self, settings: Settings, roles: dict[str, Any], clock: Clock) -> None:
        """Refuse a given option that is not the state's."""
        for name, given in vars(self.request).items():
            if given == getattr(Request, name):
                continue
            stored = shown = getattr(settings, name)
            value: Any
            if name in ("tick", "window"):
                value, shown = clock.duration(given, flag(name)), clock.spoken(stored)
            elif name == "normal_until":
                value = float(units_at(given, flag(name), clock))
                shown = None if stored is None else clock.written(clock.ticks(stored))
            elif name == "holidays":
                value = holiday_code(given, clock)
            else:
                value = given
            if not _same(value, stored):
                raise self._differs(name, given, shown)
        for name, stored in roles.items():
            given = getattr(self.reading, name)
            is_frozen = name != "encoding"  # That is the source's, and the source may change.
            if is_frozen and given is not None and not _fits(name, given, stored, settings.per):
                raise self._differs(name, given, stored)

    def check_period(self, reader: FrozenReader) -> None:
        for name, stored in (("start", reader.start), ("end", reader.end)):
            given = getattr(self.reading, name)
            if given is not None and reader.clock.parse(given, flag(name)) != stored:
                shown = None if stored is None else reader.clock.written(stored)
                raise self._differs(name, given, shown)

    def _differs(self, name: str, given: Any, stored: Any) -> SettingsError:
        given, stored = (",".join(v) if isinstance(v, list | tuple) else v for v in (given, stored))
        return SettingsError(
            f"{flag(name)} is {given}, but the state in {self.state} was made with "
            f"{stored or 'none'}. Drop the option, or name a new --state folder."
        )


def _identity(path: Path) -> object:
    """The same for all the names of one file."""
    with suppress(OSError):
        found = path.stat()
        return found.st_dev, found.st_ino
    return path.resolve()


def _same(one: Any, other: Any) -> bool:
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=1e-12)
    return bool(one == other)


def _fits(name: str, given: Any, stored: Any, per: str | None) -> bool:
    if isinstance(given, str):
        return folded(given) == folded(stored or "none")
    ours, theirs = (
        {folded(part) for one in names or () if one != per for part in one.split(",")}
        for names in (given, stored)
    )
    # Without --attrs, the other two lists need not be whole.
    return ours == theirs if name == "attrs" else ours <= theirs
