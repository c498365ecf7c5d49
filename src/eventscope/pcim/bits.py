"""Sets of small integers, packed 64 to a word."""

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import step

Words = NDArray[np.uint64]

_ONE = np.uint64(1)


def words_for(members: int) -> int:
    return (members + 63) // 64


def packed(members: NDArray[np.bool_]) -> Words:
    words = np.zeros(words_for(len(members)), np.uint64)
    words.view(np.uint8)[: (len(members) + 7) // 8] = np.packbits(members, bitorder="little")
    return words


@step
def has(words: Words, member: int) -> bool:
    at = np.uint64(member)
    return bool((words[at >> np.uint64(6)] >> (at & np.uint64(63))) & _ONE)


@step
def toggle(words: Words, member: int) -> None:
    at = np.uint64(member)
    words[at >> np.uint64(6)] ^= _ONE << (at & np.uint64(63))


@step
def toggle_if(words: Words, member: int, wanted: bool) -> None:
    """Without a branch, which the processor would often guess wrong."""
    at = np.uint64(member)
    words[at >> np.uint64(6)] ^= np.uint64(wanted) << (at & np.uint64(63))


@step
def add(words: Words, member: int) -> None:
    at = np.uint64(member)
    words[at >> np.uint64(6)] |= _ONE << (at & np.uint64(63))


@step
def population(word: np.uint64) -> np.int64:
    """The number of set bits. LLVM knows this form, and emits one instruction for it."""
    word -= (word >> _ONE) & np.uint64(0x5555555555555555)
    pairs = np.uint64(0x3333333333333333)
    word = (word & pairs) + ((word >> np.uint64(2)) & pairs)
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64((word * np.uint64(0x0101010101010101)) >> np.uint64(56))


@step
def lowest(word: np.uint64) -> np.int64:
    """The place of the lowest set bit."""
    return population(~word & (word - _ONE))


@step
def next_member(words: Words, least: int | np.uint64) -> np.uint64:
    """The first member from `least` on. There must be one."""
    at = np.uint64(least)
    rest = words[at >> np.uint64(6)] >> (at & np.uint64(63))
    while not rest:
        at = (at | np.uint64(63)) + _ONE
        rest = words[at >> np.uint64(6)]
    return np.uint64(at + np.uint64(lowest(rest)))


@step
def without_lowest(word: np.uint64) -> np.uint64:
    return word & (word - _ONE)
