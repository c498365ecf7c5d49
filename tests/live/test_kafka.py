"""`watch` on librdkafka's mock cluster, on loopback."""

import os
import signal
from pathlib import Path
from types import SimpleNamespace

import confluent_kafka
import polars as pl
import pytest

from benchmarks.feeds import alarms, mock_cluster
from eventscope.live import engine, first, intake, kafka, pace

SETTINGS = "--attrs host,alarm --window 1m --components 4 --warm-up 5"
WATCH = "--state state --out out.jsonl"


@pytest.fixture(scope="module")
def cluster():
    with mock_cluster() as running:
        yield running


def at(times):
    return pl.DataFrame({"time": list(times), "host": "h"})


def test_partitions_that_lag_each_other_give_the_windows_of_scan(cli, cluster, lines, monkeypatch):
    monkeypatch.setattr(first, "SAMPLE", 20_000)
    monkeypatch.setattr(kafka, "_MESSAGES", 200)
    monkeypatch.setattr(engine, "_CROWDED", 700)
    (frame := alarms(3000, 3)).write_csv("events.csv")
    cluster.send("lagging", frame)
    assert cli("watch", cluster.url("lagging"), SETTINGS, WATCH, "--flush").status == 0
    assert lines("out.jsonl") == cli("scan events.csv --json", SETTINGS).json["windows"]
    assert lines("state/rejects.jsonl") == []


def test_a_restart_goes_by_the_state_and_commits_after_it(watching, cluster):
    cluster.send("twice", at(range(26)))
    with watching(cluster.url("twice")) as run:
        run.until(lambda: len(run.lines) == 2 and run.watch.status.waiting == 6)
    consumer = confluent_kafka.Consumer(
        {"bootstrap.servers": cluster.address, "group.id": "eventscope"}
    )
    asked = [confluent_kafka.TopicPartition("twice", lane) for lane in range(4)]
    run.until(lambda: [one.offset for one in consumer.committed(asked)] == [7, 7, 6, 6])
    consumer.close()
    cluster.send("twice", at(range(26, 50)))
    with watching(cluster.url("twice"), flush=True) as run:
        run.thread.join()
    assert [line["events"] for line in run.lines] == [10] * 5


def test_an_idle_partition_holds_no_window_open_for_long(watching, cluster, lines, monkeypatch):
    monkeypatch.setattr(pace, "IDLE", 0.1)
    cluster.send("idle", at(range(35)), (0, 1))
    with watching(cluster.url("idle")) as run:
        run.until(lambda: len(run.lines) == 3)
        producer = cluster.producer()
        for value in (
            b'{"time": 5, "host": "h"}',
            None,
            b"junk",
            b'{\n"time": 41,\n"host": "h"\n}',
        ):
            producer.produce("idle", value, partition=3)
        producer.flush()
        run.until(lambda: len(run.lines) == 4)
    assert [line["events"] for line in run.lines] == [10, 10, 10, 5]
    rejects = [(one["reason"], one["partition"]) for one in lines(run.plan.rejects_file)]
    assert rejects == [("late", 3), ("malformed", 3)]


def test_no_window_closes_while_the_broker_is_away(watching, monkeypatch):
    now = [1_700_000_030.0]  # The wall clock moves only when the test says so.
    monkeypatch.setattr(intake, "time", SimpleNamespace(time=lambda: now[0]))
    monkeypatch.setattr(pace, "IDLE_WHEN_LIVE", 0.05)
    monkeypatch.setattr(pace, "_LEAST_GRACE", 0.01)
    monkeypatch.setattr(pace, "_MOST_GRACE", 0.01)
    monkeypatch.setattr(kafka, "_WAIT", 0.3)
    with mock_cluster() as own:
        own.send("away", at(f"{now[0] - 0.2 + n / 100:.2f}" for n in range(21)))
        with watching(own.url("away"), window="100ms") as run:
            run.until(lambda: len(run.lines) == 2 and run.watch.status.live)
            own.process.send_signal(signal.SIGSTOP)
            os.waitpid(own.process.pid, os.WUNTRACED)
            run.turn()
            run.notes.clear()
            now[0] += 0.55
            run.until(lambda: not run.watch.status.reachable)
            run.turn()
            assert len(run.lines) == 2
            now[0] -= 0.55
            run.turn()
            own.process.send_signal(signal.SIGCONT)
            own.send("away", at(f"{now[0] + n / 100:.2f}" for n in range(1, 10)))
            run.until(lambda: run.watch.status.waiting == 10)
            now[0] += 0.55
            run.until(lambda: len(run.lines) == 7)
    assert [line["events"] for line in run.lines] == [10, 10, 10, 0, 0, 0, 0]
    assert (run.lines[-1]["closed_by"], run.noted("answers again")) == ("clock", True)


def test_events_that_expired_unread_are_not_passed_over(cli, cluster):
    cluster.send("expired", at(range(20)), (0,))
    watch = ("watch", cluster.url("expired"), "--attrs host --window 10 --flush", WATCH)
    cli(*watch)
    producer = cluster.producer()
    for time_ in range(20, 28):  # The mock keeps 5 MB of a partition.
        producer.produce(
            "expired", b'{"time": %d, "host": "h"}' % time_ + b" " * 900_000, partition=0
        )
        producer.flush()
    refusal = cli(*watch)
    assert (refusal.status, "--skip-lost" in refusal.err) == (2, True)
    assert "Going on from the oldest" in cli(*watch, "--skip-lost").err


def test_a_topic_that_does_not_exist_is_refused(cli, cluster):
    assert "no such topic" in cli("watch", cluster.url("typo"), WATCH).err


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("# ours\nclient.id = hunter2\nsasl.password=hunter2\ndebug=all", 0),
        ("security.protocol=hunter2", 2),
        ("sasl.password hunter2", 2),
        ("hunter2==", 2),
    ],
)
def test_secrets_reach_nothing(cli, cluster, text, status):
    cluster.send("secret", at(range(25)))
    Path("client.properties").write_text(text)
    options = "--attrs host --window 10 --flush --kafka-config client.properties --report page.html"
    outcome = cli("watch", cluster.url("secret"), options, WATCH)
    Path("client.properties").unlink()
    written = b"".join(path.read_bytes() for path in Path().rglob("*") if path.is_file())
    assert outcome.status == status
    assert b"hunter2" not in written + (outcome.out + outcome.err).encode()
