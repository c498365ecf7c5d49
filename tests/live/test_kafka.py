"""`watch` on librdkafka's mock cluster, on loopback."""

import signal
import time
from pathlib import Path

import confluent_kafka
import polars as pl
import pytest

from benchmarks.feeds import alarms, mock_cluster
from eventscope.live import engine, first, kafka, pace

SETTINGS = "--attrs host,alarm --window 1m --components 4 --warm-up 5"
WATCH = "--state state --out out.jsonl"


@pytest.fixture(scope="module")
def cluster():
    with mock_cluster() as running:
        yield running


def at(times):
    return pl.DataFrame({"time": list(times), "host": "h"})


def test_partitions_that_lag_each_other_give_the_windows_of_scan(cli, cluster, lines, monkeypatch):
    monkeypatch.setattr(first, "SAMPLE", 40_000)
    monkeypatch.setattr(kafka, "_MESSAGES", 300)
    monkeypatch.setattr(engine, "_CROWDED", 1500)
    (frame := alarms(8000, 3)).write_csv("events.csv")
    cluster.send("lagging", frame)
    assert cli("watch", cluster.url("lagging"), SETTINGS, WATCH, "--flush").status == 0
    assert lines("out.jsonl") == cli("scan events.csv --json", SETTINGS).json["windows"]
    assert lines("state/rejects.jsonl") == []


def test_a_restart_goes_by_the_state_and_commits_after_it(watching, cluster):
    cluster.send("twice", at(range(26)))
    with watching(cluster.url("twice")) as run:
        run.until(lambda: len(run.lines) == 2)
    consumer = confluent_kafka.Consumer(
        {"bootstrap.servers": cluster.address, "group.id": "eventscope"}
    )
    asked = [confluent_kafka.TopicPartition("twice", lane) for lane in range(4)]
    assert [one.offset for one in consumer.committed(asked, timeout=30)] == [7, 7, 6, 6]
    consumer.close()
    cluster.send("twice", at(range(26, 50)))
    with watching(cluster.url("twice"), flush=True) as run:
        run.thread.join()
    assert [line["events"] for line in run.lines] == [10] * 5


def test_an_idle_partition_holds_no_window_open_for_long(watching, cluster, lines, monkeypatch):
    monkeypatch.setattr(pace, "IDLE", 0.5)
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
    monkeypatch.setattr(pace, "IDLE_WHEN_LIVE", 1.0)
    monkeypatch.setattr(kafka, "_WAIT", 0.3)
    with mock_cluster() as own:
        producer, sent = own.producer(), []

        def send_for(seconds):
            for _ in range(round(50 * seconds)):
                sent.append(b'{"time": %.3f, "host": "h"}' % time.time())
                producer.produce("away", sent[-1], partition=len(sent) % 4)
                time.sleep(0.02)

        send_for(0.2)
        producer.flush()
        with watching(own.url("away"), window="250ms") as run:
            while not run.lines and not run.errors:
                send_for(0.1)
            time.sleep(0.5)  # The partitions now seem drained, so only the broker can tell.
            own.process.send_signal(signal.SIGSTOP)
            send_for(2.5)
            own.process.send_signal(signal.SIGCONT)
            producer.flush()
            run.until(lambda: not run.lines[-1]["events"] and "closed_by" in run.lines[-1])
    assert sum(line["events"] for line in run.lines) == len(sent)
    assert ["does not answer" in note for note in run.notes if "answer" in note][:2] == [
        True,
        False,
    ]


def test_events_that_expired_unread_are_not_passed_over(cli, cluster):
    cluster.send("expired", at(range(20)), (0,))
    watch = ("watch", cluster.url("expired"), "--attrs host --window 10 --flush", WATCH)
    cli(*watch)
    producer = cluster.producer()
    for time_ in range(20, 32):  # The mock keeps 5 MB of a partition.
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
