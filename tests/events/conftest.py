import pytest


@pytest.fixture
def file(tmp_path):
    """Writes text or bytes to a file, and returns its path."""

    def write(content, name="events.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def arrivals():
    """The (sequence, time, label, size) of each arrival of some events."""

    def listed(events):
        view = events.sequences()
        return [
            (name, view.clock.moment(view.ticks[row]), view.label_names[view.labels[row]], size)
            for name, low, high in zip(
                view.sequence_names, view.offsets, view.offsets[1:], strict=False
            )
            for row, size in enumerate(view.sizes[low:high].tolist(), low)
        ]

    return listed
