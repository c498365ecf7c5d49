import numpy as np
import pytest

from eventscope.cubescope.batch import Batch
from eventscope.cubescope.bins import as_category
from eventscope.cubescope.vocabulary import Vocabulary
from eventscope.events.views import Quantity
from tests.naive import cubescope as naive


def cut(vocabulary, *columns, bounds=None, weights=None):
    attributes = [naive.category("", column) for column in columns]
    bounds = np.array([0, len(columns[0])]) if bounds is None else bounds
    return Batch(attributes, weights).cube(bounds, vocabulary)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("attributes", "values"), [(1, 1), (2, 4), (30, 9)])  # 30 need two words
def test_a_cube_counts_each_distinct_event(seed, weighted, attributes, values):
    random = np.random.default_rng(seed)
    columns = random.integers(0, values, (attributes, 40))[:, random.integers(0, 40, 300)]
    weights = random.integers(1, 5, 300) if weighted else None
    vocabulary = Vocabulary(attributes, slots=4, cap=100)
    for bounds in np.array([[0, 1, 1, 2, 3], [3, 100, 100, 250, 290]]):
        cube, new = cut(vocabulary, *columns, bounds=bounds, weights=weights)
        vocabulary.admit(cube, new)
        names = {
            row: name
            for known in vocabulary.known
            for name, row in zip(known, known.rows, strict=True)
        }
        found = {
            (cell[0], *(names[row] for row in cube.rows[cell[1:]])): count
            for cell, count in zip(cube.cells, cube.counts, strict=True)
        }
        rows = slice(bounds[0], bounds[-1])
        slots = np.repeat(np.arange(4), np.diff(bounds))
        sizes = weights[rows] if weighted else np.ones(len(slots))
        assert found == naive.cells(slots, columns[:, rows], sizes)
        assert len(found) == len(cube.cells)


def test_the_background_counts_windows_and_keeps_an_escape():
    vocabulary = Vocabulary(1, slots=1, cap=100)
    for column in (["a"] * 50 + ["b"], ["b"]):
        vocabulary.admit(*cut(vocabulary, column))
    cube, new = cut(vocabulary, ["y", "b", "a", "x"])
    fade = 63 / 64
    escape = (2 * fade**2 + 0.5) / (2 * fade**2 + fade + 1)
    assert [vocabulary.name_in(cube, new, 0, value) for value in range(1, 5)] == list("abxy")
    assert vocabulary.backoff(cube)[1:] == pytest.approx(
        [(1 - escape) / 3, (1 - escape) * 2 / 3, escape / 2, escape / 2]
    )


def test_a_full_vocabulary_evicts_the_rarest_and_pools_the_overflow():
    vocabulary = Vocabulary(1, slots=1, cap=3)
    for column in ("abc", "a", "cd"):
        vocabulary.admit(*cut(vocabulary, list(column)))
    assert list(vocabulary.known[0]) == ["a", "c", "d"]
    cube, new = cut(vocabulary, list("awxyz"))
    vocabulary.admit(cube, new)
    assert list(vocabulary.known[0]) == ["a", "w", "x"]
    assert cube.rows[-2:].tolist() == [vocabulary.other(0)] * 2
    assert (vocabulary.size, vocabulary.pooled) == (5, [5])


@pytest.mark.parametrize(
    ("amount", "name"),
    [
        (np.nan, ""),
        (0.0, "0"),
        (-0.0, "0"),
        (1, "1 to 2"),
        (4.99, "2 to 5"),
        (0.05, "0.05 to 0.1"),
        (1500, "1,000 to 2,000"),
        (-7, "-10 to -5"),
        (1e-30, "0 to 1e-18"),
        (np.inf, "5e+18 or more"),
        (-np.inf, "-5e+18 or less"),
    ],
)
def test_quantities_are_shown_as_ranges(amount, name):
    binned = as_category(Quantity("fare", np.array([amount], float)))
    assert binned.values[int(binned.codes[0])] == name
    assert binned.values.is_unique().all()
