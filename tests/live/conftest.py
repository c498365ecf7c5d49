import json
import os
import time
from contextlib import contextmanager
from pathlib import Path
from threading import Event, Thread

import pytest

from eventscope.cubescope.settings import Request
from eventscope.events import ReadOptions
from eventscope.live import first, kafka
from eventscope.live.plan import Plan
from eventscope.live.watch import Audience, Watch

PATIENCE = 120  # seconds: only a test that fails waits so long


class Running:
    """A monitor on a thread of its own."""

    def __init__(self, plan):
        self.notes, self.errors, self.stop = [], [], Event()
        self.plan, self.watch = plan, Watch(plan, Audience(self.notes.append, status=self._count))
        self.thread, self._turns = Thread(target=self._run, daemon=True), 0

    def _count(self, status):
        self._turns += 1

    def _run(self):
        try:
            self.watch.run(self.stop)
        except Exception as error:
            self.errors.append(error)

    @property
    def lines(self):
        return lines_of(self.plan.out)

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert not self.errors
            assert time.monotonic() < deadline, (self.notes, self.lines)
            time.sleep(0.01)

    def turn(self, times=3):
        """Wait until the loop has seen all that is there now."""
        goal = self._turns + times
        self.until(lambda: self._turns >= goal)

    def noted(self, words):
        return any(words in note for note in self.notes)


def lines_of(path):
    text = Path(path).read_text() if Path(path).exists() else ""
    return [json.loads(line) for line in text.split("\n")[:-1]]


@pytest.fixture(autouse=True)
def _quick_and_patient(monkeypatch):
    """No test here cuts the power, and none should fail for a broker that is slow to answer."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    monkeypatch.setattr(kafka, "_FIRST_WAIT", PATIENCE)
    monkeypatch.setattr(kafka, "_LAST_WAIT", PATIENCE)


@pytest.fixture
def lines():
    return lines_of


@pytest.fixture
def watching(tmp_path, monkeypatch):
    monkeypatch.setattr(first, "_GLANCE", 0.05)

    @contextmanager
    def start(source, window=10, attrs="host", **more):
        request, reading = Request(window=window, warm_up=2), ReadOptions(time="time", attrs=attrs)
        out = tmp_path / "out.jsonl"
        running = Running(Plan(str(source), tmp_path / "state", request, reading, out, **more))
        running.thread.start()
        try:
            yield running
        finally:
            running.stop.set()
            running.thread.join()
        for error in running.errors:
            raise error

    return start
