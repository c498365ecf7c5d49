import numpy as np
import polars as pl
import pytest

from eventscope.errors import SettingsError
from eventscope.events import read

ROWS = 3000


class Maker:
    """Seeded columns for invented logs."""

    def __init__(self, rows=ROWS):
        self.rng, self.rows = np.random.default_rng(0), rows
        self.seconds = 1_700_000_000 + np.sort(self.rng.integers(0, 30 * 86400, rows))
        self.dates = self.seconds.astype("datetime64[s]").astype("datetime64[ms]")

    def pick(self, values):
        return self.rng.choice(values, self.rows)

    def named(self, stem, count):
        return self.pick([f"{stem}{number}" for number in range(count)])

    def amounts(self):
        return self.rng.lognormal(6, 1.5, self.rows).astype(int)


def syslog(make):
    level = make.pick(4)
    return {
        "ReceivedAt": make.dates + 5,
        "timestamp": make.dates,
        "hostname": make.named("web", 12),
        "program": make.pick(["sshd", "cron", "kernel", "nginx", "sudo", "systemd"]),
        "priority": level,
        "severity": np.array(["err", "warn", "info", "debug"])[level],
        "message": [f"Connection closed by peer {peer}" for peer in make.amounts()],
        "site": ["main"] * make.rows,
    }


def web(make):
    return {
        "event_id": [f"{key:x}" for key in make.rng.integers(2**60, size=make.rows)],
        "ts": make.seconds * 1000,
        "userId": make.pick(np.arange(70_000, 90_000, 50)),
        "eventType": make.pick(["view", "click", "cart", "buy"]),
        "page": make.named("/p/", 40),
        "status": make.pick([200, 200, 200, 404, 500]),
        "response_time": make.amounts(),
    }


def netflow(make):
    return {
        "stime": make.seconds + 0.25,
        "ltime": make.seconds + make.pick(9),
        "dst_ip": make.named("10.1.0.", 90),
        "src_ip": make.named("10.0.0.", 30),
        "src_port": make.pick(np.arange(1024, 65536)),
        "dst_port": make.pick([22, 53, 80, 443, *range(8000, 50000, 1000)]),
        "proto": make.pick([6, 17]),
        "bytes": make.amounts(),
    }


def orders(make):
    order = np.arange(make.rows) // 3
    return {
        "order_id": order + 5000,
        "ship_date": make.dates[order * 3] + 10**8,
        "order_date": make.dates[order * 3],
        "customer_id": make.pick(200)[order],
        "country": np.array(["FR", "DE", "UK"])[make.pick(3)],
        "sku": make.named("00", 300),
        "category": make.pick(["toys", "food", "tools"]),
        "qty": make.pick([1, 2, 3]),
        "unit_price": make.amounts() / 100,
    }


def unhelpful_names(make):
    return {
        "x": make.dates,
        "who": make.named("node-", 20),
        "what": make.named("k", 80),
        "y": make.amounts(),
    }


def zeek(make):
    return {
        "ts": make.dates,
        "id.orig_h": make.named("10.0.0.", 30),
        "id.orig_p": make.pick(np.arange(1024, 65536)),
        "id.resp_p": make.pick(np.arange(1000, 50000, 1000)),
        "x": make.pick([*[443] * 60, *range(8000, 50000, 1000)]),
        "proto": make.pick(["tcp", "udp"]),
    }


def plant(make):
    return {
        "Zeit": make.dates,
        "Maschine": make.named("Presse ", 8),
        "Störung": make.pick(["Stau", "Hitze"]),
    }


def sensors(make):
    return {"time": make.dates, "tag": make.named("T", 9), "unit": make.pick(["bar", "degC"])}


def benchmark(make):
    return {"time": make.dates, "sequence": make.pick(300), "label": make.pick(4)}


LOGS = {
    zeek: ("ts", "proto", "id.orig_h", "id.orig_h,id.resp_p,x,proto", ""),
    plant: ("Zeit", "Störung", "Maschine", "Maschine,Störung", ""),
    sensors: ("time", "tag", "none", "tag,unit", ""),
    benchmark: ("time", "label", "sequence", "label", ""),
    syslog: ("timestamp", "program", "hostname", "hostname,program,severity", ""),
    web: (
        "ts",
        "eventType",
        "userId",
        "userId,eventType,page,status,response_time",
        "response_time",
    ),
    netflow: ("stime", "proto", "src_ip", "dst_ip,src_ip,dst_port,proto,bytes", "bytes"),
    orders: (
        "order_date",
        "category",
        "customer_id",
        "customer_id,country,sku,category,qty,unit_price",
        "qty,unit_price",
    ),
    unhelpful_names: ("x", "what", "who", "who,what,y", "y"),
}


def roles(events):
    found = events.options
    return found.time, found.label, found.by, ",".join(found.attrs), ",".join(found.quantities)


@pytest.mark.parametrize("log", LOGS)
@pytest.mark.parametrize("kind", ["csv", "parquet", "ndjson"])
def test_typical_logs(log, kind, tmp_path):
    getattr(pl.DataFrame(log(Maker())), f"write_{kind}")(tmp_path / "log")
    events = read(tmp_path / "log")
    assert roles(events) == LOGS[log]
    assert events.options.observed == "shared"


@pytest.mark.parametrize("log", [netflow, orders])
def test_guesses_on_a_sample_ignore_order_and_splits(log):
    frame = pl.DataFrame(log(Maker(60_000)))
    shuffled = frame.sample(fraction=1, shuffle=True, seed=0)
    events, again = read(frame), read([shuffled[:999], shuffled[999:]])
    assert events.options == again.options == read(frame, **events.options.as_dict()).options
    assert events.options.by == LOGS[log][2]
    assert "src_port" not in events.options.attrs
    for field in ("ticks", "labels", "sizes", "offsets"):
        np.testing.assert_array_equal(
            getattr(events.sequences(), field), getattr(again.sequences(), field)
        )


def test_ignored_columns_take_no_role():
    events = read(pl.DataFrame(syslog(Maker())), ignore="timestamp,hostname,program,priority")
    assert roles(events) == ("ReceivedAt", "severity", "none", "severity", "")


def test_sequences_that_open_at_different_times():
    make = Maker()
    tickets = pl.DataFrame({"time": make.dates, "ticket": np.arange(ROWS) // 4 + make.pick(3)})
    assert read(tickets).options.observed == "since-first"
    assert read(tickets, start="2023-11-01").options.observed == "shared"
    installed = tickets.with_columns(ticket=make.rng.integers(0, 1 + np.arange(ROWS) // 300))
    assert read(installed).options.observed == "since-first"
    quiet = tickets.with_columns(ticket=make.pick(1500))
    assert read(quiet).options.observed == "shared"


def test_a_row_number_or_a_duration_is_not_guessed_as_the_clock():
    frame = pl.DataFrame({"row": range(50), "response_time": range(50), "duration": range(50)})
    with pytest.raises(SettingsError, match="--time"):
        read(frame)


@pytest.mark.parametrize(
    ("path", "time", "label", "by", "observed", "quantities"),
    [
        (
            "sequences/helpdesk.csv.gz",
            "Complete Timestamp",
            "Activity",
            "Case ID",
            "since-first",
            "",
        ),
        ("sequences/alarms_18", "start_timestamp", "alarm_id", "device_id", "shared", ""),
        ("sequences/movie_ratings.csv.gz", "time", "genre", "user", "shared", ""),
        ("sequences/mira_fatal.csv.gz", "time", "message_id", "rack", "shared", ""),
        ("streams/alerts_santos.parquet", "time", "short", "host", "shared", ""),
        ("streams/online_retail.parquet", "time", "none", "customer", "shared", "price,quantity"),
        ("streams/cubescope_12321.csv.gz", "Time", "none", "none", "shared", ""),
        (
            "streams/green_taxi_2020.parquet",
            "time",
            "payment_type",
            "none",
            "shared",
            "trip_distance,fare_amount",
        ),
        (
            "as-saved/citibike_2020-0?.csv.gz",
            "starttime",
            "usertype",
            "bikeid",
            "shared",
            "tripduration",
        ),
    ],
)
def test_real_files(path, time, label, by, observed, quantities, shared):
    found = read(shared / "data" / path).options
    assert (found.time, found.label, found.by, found.observed) == (time, label, by, observed)
    assert ",".join(found.quantities) == quantities
    assert not {"end_timestamp", "stoptime", "column_1", "description", "ip", "name"} & set(
        found.attrs
    )


def test_connections_need_their_clock_named(shared):
    path = shared / "data/streams/kdd99.parquet"
    with pytest.raises(SettingsError, match="--time"):
        read(path)
    found = read(path, time="row", ignore="attack").options
    assert (len(found.attrs), found.quantities) == (9, ("duration", "src_bytes", "dst_bytes"))


def test_taxi_trips_begin_at_the_pickup(shared):
    events = read(shared / "data/as-saved/green_tripdata_2020-03.csv.gz")
    assert events.options.time == "lpep_pickup_datetime"


def test_a_row_counter_named_sequence_is_pointed_out():
    assert "--by none" in read(pl.DataFrame({"time": [1, 2], "sequence": [1, 2]})).notes[0]
