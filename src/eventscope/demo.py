"""Eight weeks of a made-up network's alarms, with the truth about what was planted in them."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from eventscope.events.clock import DAY, HOUR, MINUTE

_START = datetime(2025, 3, 3, tzinfo=UTC)
_DAYS = 56
_SITES = ("amsterdam", "dublin", "frankfurt", "lisbon", "milan", "oslo")
_DEVICES = [
    (site, f"{site[:3]}-{role}-{number}")
    for site in _SITES
    for role, count in (("core", 2), ("edge", 4))
    for number in range(1, count + 1)
]
_OLD_FIRMWARE, _NEW_FIRMWARE = "v7.4", "v8.0"
_SEVERITIES = ("info", "minor", "major", "critical")


class _Alarm(NamedTuple):
    daily: float  # unprovoked, on an average device
    severity: str  # the usual one
    office_hours: bool = False


_ALARMS = {
    "config_changed": _Alarm(2.0, "info", office_hours=True),
    "login_failed": _Alarm(1.0, "minor", office_hours=True),
    "cpu_high": _Alarm(1.8, "minor", office_hours=True),
    "crc_errors": _Alarm(2.2, "minor"),
    "ntp_drift": _Alarm(1.4, "info"),
    "optical_power_low": _Alarm(0.9, "minor"),
    "memory_high": _Alarm(0.4, "major"),
    "link_down": _Alarm(0.9, "major"),
    "bgp_peer_lost": _Alarm(0.2, "critical"),
    "fan_failure": _Alarm(0.3, "major"),
    "temperature_high": _Alarm(0.2, "major"),
    "mains_power_lost": _Alarm(0.2, "major"),
    "battery_low": _Alarm(0.05, "critical"),
}


class Trigger(NamedTuple):
    """With this chance, `cause` brings `effect` on the same device, so many seconds later."""

    cause: str
    effect: str
    chance: float
    soonest: float
    latest: float


_TRIGGERS = (
    Trigger("link_down", "bgp_peer_lost", 0.7, 2, 30),
    Trigger("fan_failure", "temperature_high", 0.8, 2 * MINUTE, 10 * MINUTE),
    Trigger("mains_power_lost", "battery_low", 0.6, 30 * MINUTE, HOUR),
)


class Rollout(NamedTuple):
    """New firmware reaches every device within three hours, and makes one alarm frequent."""

    start: datetime
    firmware: str
    alarm: str


class Incident(NamedTuple):
    """A flood of one alarm at one site."""

    start: datetime
    end: datetime
    site: str
    alarm: str


@dataclass(frozen=True)
class Fleet:
    events: pl.DataFrame  # time, device, site, alarm, severity, firmware
    triggers: tuple[Trigger, ...]
    rollout: Rollout
    incident: Incident


def fleet(seed: int = 0) -> Fleet:
    random = np.random.default_rng(seed)
    rollout = Rollout(_moment(random.integers(32, 40), 1), _NEW_FIRMWARE, "memory_high")
    began = _moment(random.integers(22, 30), random.integers(9, 19))
    site = _SITES[random.integers(len(_SITES))]
    incident = Incident(began, began + timedelta(hours=2), site, "login_failed")

    upgraded = _second(rollout.start) + random.uniform(0, 3 * HOUR, len(_DEVICES))
    leaks = _background(random, rollout.alarm, _Alarm(3.0, "major"))
    alarms = pl.concat(
        [
            *(_background(random, name, alarm) for name, alarm in _ALARMS.items()),
            leaks.filter(leaks["second"].to_numpy() > upgraded[leaks["device"]]),
            _flood(random, incident),
        ]
    )
    alarms = pl.concat([alarms, *(_provoked(random, alarms, rule) for rule in _TRIGGERS)])
    alarms = alarms.filter(pl.col("second") < _DAYS * DAY).sort("second")
    return Fleet(_as_logged(random, alarms, upgraded), _TRIGGERS, rollout, incident)


def _moment(day: int | np.integer, hour: int | np.integer) -> datetime:
    return _START + timedelta(days=int(day), hours=int(hour))


def _second(moment: datetime) -> float:
    return (moment - _START).total_seconds()


def _alarms(name: str, seconds: np.ndarray, devices: np.ndarray) -> pl.DataFrame:
    return pl.DataFrame({"second": seconds, "device": devices}).with_columns(alarm=pl.lit(name))


def _background(random: np.random.Generator, name: str, alarm: _Alarm) -> pl.DataFrame:
    count = random.poisson(alarm.daily * _DAYS * len(_DEVICES))
    seconds = random.uniform(0, _DAYS * DAY, count)
    if alarm.office_hours:
        afternoon = np.cos(2 * np.pi * (seconds / DAY - 14 / 24))
        seconds = seconds[random.random(count) < 0.75 + 0.25 * afternoon]
    return _alarms(name, seconds, random.integers(len(_DEVICES), size=len(seconds)))


def _flood(random: np.random.Generator, incident: Incident) -> pl.DataFrame:
    devices = [number for number, (site, _) in enumerate(_DEVICES) if site == incident.site]
    count = random.poisson(700)
    seconds = random.uniform(_second(incident.start), _second(incident.end), count)
    return _alarms(incident.alarm, seconds, random.choice(devices, count))


def _provoked(random: np.random.Generator, alarms: pl.DataFrame, rule: Trigger) -> pl.DataFrame:
    causes = alarms.filter(pl.col("alarm") == rule.cause)
    causes = causes.filter(random.random(len(causes)) < rule.chance)
    seconds = causes["second"].to_numpy() + random.uniform(rule.soonest, rule.latest, len(causes))
    return _alarms(rule.effect, seconds, causes["device"].to_numpy())


def _as_logged(
    random: np.random.Generator, alarms: pl.DataFrame, upgraded: np.ndarray
) -> pl.DataFrame:
    seconds, devices = alarms["second"].to_numpy(), alarms["device"].to_numpy()
    sites, names = np.array(_DEVICES).T
    usual = np.array([_SEVERITIES.index(_ALARMS[name].severity) for name in alarms["alarm"]])
    levels = usual + random.choice([-1, 0, 1], len(alarms), p=[0.15, 0.7, 0.15])
    times = pl.Series(seconds.astype(np.int64) + int(_START.timestamp()))
    return pl.DataFrame(
        {
            "time": pl.from_epoch(times).dt.replace_time_zone("UTC"),
            "device": names[devices],
            "site": sites[devices],
            "alarm": alarms["alarm"],
            "severity": np.take(_SEVERITIES, levels, mode="clip"),
            "firmware": np.where(seconds > upgraded[devices], _NEW_FIRMWARE, _OLD_FIRMWARE),
        }
    )
