import itertools
import threading

import pytest

from eventscope.workers import Threads


@pytest.mark.parametrize("count", [1, 2])
def test_items_made_ahead_come_in_order_and_then_their_fault(count):
    def items():
        yield from (0, None, 2)
        raise KeyError

    ahead = Threads(count).ahead(items())
    assert list(itertools.islice(ahead, 3)) == [0, None, 2]
    with pytest.raises(KeyError):
        next(ahead)


def test_only_a_few_items_are_made_ahead_and_their_thread_ends():
    numbers, before = itertools.count(), set(threading.enumerate())
    ahead = Threads(2).ahead(numbers)
    assert next(ahead) == 0
    (helper,) = set(threading.enumerate()) - before
    ahead.close()
    assert not helper.is_alive()
    assert next(numbers) <= 5
