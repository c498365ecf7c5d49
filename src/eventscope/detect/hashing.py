"""A table from 64-bit keys to the numbers 1, 2, 3 and so on, by open addressing."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel, step
from eventscope.detect.unsigned import unsigned

GOLDEN = 0x9E3779B97F4A7C15 - 2**64  # 2^64 over the golden ratio, as a signed integer


class Table(NamedTuple):
    """Number 0 stands for a key that is not held."""

    keys: NDArray[np.int64]  # by number
    places: NDArray[np.int32]
    size: NDArray[np.int64]  # one item: the next number

    @classmethod
    def of(cls, keys: NDArray[np.int64], room: int) -> "Table":
        """`keys` are distinct, and take the numbers from 1. There is `room` for further ones."""
        capacity = 1 << (len(keys) + room).bit_length()
        places = np.zeros(4 * capacity, np.int32)
        table = cls(np.zeros(capacity, np.int64), places, np.ones(1, np.int64))
        number_keys(table, keys.copy(), True)
        return table

    @property
    def held(self) -> NDArray[np.int64]:
        return self.keys[1 : self.size[0]]

    @property
    def room(self) -> int:
        return len(self.keys) - int(self.size[0])


@step
def scatter(key: int, mask: int) -> int:
    """Where a table of `mask + 1` places first tries to put `key`."""
    return (key * GOLDEN >> 34) & mask


@step
def number_of(table: Table, key: int, adds: bool) -> int:
    """A table that `adds` a key must have room for it."""
    mask = len(table.places) - 1
    place = scatter(key, mask)
    number = table.places[unsigned(place)]
    while number and table.keys[unsigned(number)] != key:
        place = (place + 1) & mask
        number = table.places[unsigned(place)]
    if adds and not number:
        number = table.places[place] = table.size[0]
        table.keys[number] = key
        table.size[0] += 1
    return int(number)


@kernel
def number_keys(table: Table, keys: NDArray[np.int64], adds: bool) -> None:
    """Replace each key by its number."""
    for at in range(len(keys)):
        keys[at] = number_of(table, keys[at], adds)
