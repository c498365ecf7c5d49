import numpy as np
import polars as pl
import pytest

from eventscope.cubescope.lexicon import Lexicon, Picked, Spellings


@pytest.mark.parametrize("seed", range(3))
def test_a_lexicon_agrees_with_a_dict(seed):
    random = np.random.default_rng(seed)
    letters = ["a", "b", "\0", "é", "\uffff", "😀", "long" * 100]
    drawn = (random.integers(0, 7, size) for size in random.integers(0, 6, 3000))
    names = list(dict.fromkeys("".join(letters[at] for at in word) for word in drawn))
    spellings, lexicon, naive = Spellings.of(pl.Series(names)), Lexicon(), {}
    for turn in range(40):
        numbers = random.choice(len(names), random.integers(0, 150), replace=False)
        found = lexicon.find(Picked(spellings, numbers))
        assert found.tolist() == [naive.get(names[number], -1) for number in numbers]
        fresh = numbers[found < 0]
        rows = 1000 * turn + np.arange(len(fresh))
        lexicon.add(Picked(spellings, fresh), rows)
        naive.update(zip((names[number] for number in fresh), rows.tolist(), strict=True))
        if turn % 7 == 6:
            gone = random.choice(len(naive), len(naive) // 2, replace=False)
            lexicon.remove(gone)
            naive = dict(pair for at, pair in enumerate(naive.items()) if at not in gone)
        assert list(zip(lexicon, lexicon.rows, strict=True)) == list(naive.items())
