import numpy as np
import pytest

from eventscope.cubescope.vocabulary import Vocabulary
from eventscope.events.bins import as_category
from eventscope.events.views import Quantity
from tests.naive import cubescope as naive


def cut(vocabulary, *columns, ticks=None, **more):
    attributes = [naive.category("", column) for column in columns]
    return naive.cut(
        vocabulary, attributes, [0, len(columns[0])] if ticks is None else ticks, **more
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("attributes", "values"), [(1, 1), (2, 4), (30, 9)])
def test_a_cube_counts_each_distinct_event(seed, weighted, attributes, values):
    random = np.random.default_rng(seed)
    columns = random.integers(0, values, (attributes, 40))[:, random.integers(0, 40, 300)]
    weights = random.integers(1, 5, 300) if weighted else None
    ticks = np.array([[1, 2, 2, 3, 4], [4, 100, 100, 250, 290]])
    vocabulary = Vocabulary(attributes, slots=4, cap=100)
    run = cut(vocabulary, *columns, ticks=ticks, weights=weights)
    for window, bounds in enumerate(ticks):
        cube, names = run.cubes.cube(window), naive.names_in(run, vocabulary, window)
        found = {
            (cell[0], *(names[value] for value in cell[1:])): count
            for cell, count in zip(cube.cells, cube.counts, strict=True)
        }
        rows = slice(bounds[0], bounds[-1])
        slots = np.repeat(np.arange(4), np.diff(bounds))
        sizes = weights[rows] if weighted else np.ones(len(slots))
        assert found == naive.cells(slots, columns[:, rows], sizes)
        assert np.lexsort(cube.cells.T).tolist() == list(range(len(found)))
        assert run.events[window] == sizes.sum()


@pytest.mark.parametrize("cap", [7, 40, 1000])
def test_a_run_is_cut_as_its_windows_are_one_by_one(cap):
    random = np.random.default_rng(0)
    columns = random.integers(0, 6, (2, 600)) + np.arange(600) // [[10], [25]]
    ticks = np.arange(0, 600, 10)[:, None] + [0, 4, 10]
    together, apart, done = Vocabulary(2, 2, cap), Vocabulary(2, 2, cap), 0
    while done < len(ticks):
        run = cut(together, *columns, ticks=ticks[done:])
        assert len(run.events) == 1 or not run.evictions
        alone = [cut(apart, *columns, ticks=line) for line in ticks[done:][: len(run.events)]]
        for name in ("rows", "admitted", "starts"):
            parts = [getattr(one.cubes, name) for one in alone]
            assert np.array_equal(getattr(run.cubes, name), np.concatenate(parts))
        assert np.array_equal(run.backoff, np.concatenate([one.backoff for one in alone]))
        done += len(alone)
    assert list(map(list, together.known)) == list(map(list, apart.known))
    assert any(together.pooled) == (cap < 1000)


def test_the_background_counts_windows_and_keeps_an_escape():
    vocabulary = Vocabulary(1, slots=1, cap=100)
    for column in (["a"] * 50 + ["b"], ["b"]):
        cut(vocabulary, column)
    run = cut(vocabulary, ["y", "b", "a", "x"], learns=False)
    fade = 63 / 64
    escape = (2 * fade**2 + 0.5) / (2 * fade**2 + fade + 1)
    assert list(naive.names_in(run, vocabulary).values()) == ["a", "b", None, None]
    assert run.backoff[1:] == pytest.approx(
        [(1 - escape) / 3, (1 - escape) * 2 / 3, escape / 2, escape / 2]
    )
    assert list(vocabulary.known[0]) == ["a", "b"]


def test_a_full_vocabulary_evicts_the_rarest_and_pools_the_overflow():
    vocabulary = Vocabulary(1, slots=1, cap=3)
    for column in ("abc", "a", "cd"):
        run = cut(vocabulary, list(column))
    assert list(vocabulary.known[0]) == ["a", "c", "d"]
    assert run.evictions[0].rows.tolist() == [vocabulary.known[0].rows[-1]]  # `d` takes `b`'s row
    run = cut(vocabulary, list("awxyz"))
    assert list(vocabulary.known[0]) == ["a", "w", "x"]
    assert run.cubes.admitted[-2:].tolist() == [vocabulary.other(0)] * 2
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
