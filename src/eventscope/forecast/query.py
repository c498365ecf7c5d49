"""The query language: text to a tree of episodes joined by `and`, `or` and `no`."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, NoReturn

from eventscope.errors import LimitError, SettingsError
from eventscope.pcim.model import Model
from eventscope.pcim.rules import known_label
from eventscope.text import printable

MAX_CHARACTERS = 10_000
MAX_EPISODES = 32
MAX_BRACKETS = 16
MAX_COUNT = 1_000_000

_TOKEN = re.compile(
    r"""(?P<quote>["'`])(?P<quoted>.*?)(?P=quote)(?=[\s()]|$)|[()]|[^\s()]+""", re.DOTALL
)
_KEYWORDS = {"in", "then", "and", "or", "no", "at", "least"}


@dataclass(frozen=True)
class Episode:
    """At least `count` events of `label`, later than `after` and no later than `until`."""

    label: str | None  # None matches no event
    after: float
    until: float
    count: int = 1


@dataclass(frozen=True)
class Chain:
    """Episodes in this order, or with `absent`, that they do not all happen."""

    episodes: tuple[Episode, ...]
    absent: bool = False


@dataclass(frozen=True)
class Joined:
    every: bool  # `and`; otherwise `or`
    parts: tuple["Query", ...]


Query = Chain | Joined


def parse_query(text: str, model: Model) -> Query:
    if len(text) > MAX_CHARACTERS:
        raise LimitError(f"--query may have {MAX_CHARACTERS:,} characters at most. Shorten it.")
    return _Parser(text, model).whole()


def chains_of(query: Query) -> list[Chain]:
    """Each once."""
    if isinstance(query, Chain):
        return [query]
    return list(dict.fromkeys(chain for part in query.parts for chain in chains_of(part)))


def episodes(query: Query) -> Iterator[Episode]:
    return (episode for chain in chains_of(query) for episode in chain.episodes)


class _Token(NamedTuple):
    text: str
    is_quoted: bool
    start: int
    end: int


class _Parser:
    """`or` binds loosest, then `and`, then `then`."""

    def __init__(self, text: str, model: Model) -> None:
        self.text, self.model = text, model
        self.tokens = [
            _Token(
                found["quoted"] if found["quote"] else found[0], bool(found["quote"]), *found.span()
            )
            for found in _TOKEN.finditer(text)
        ]
        self.tokens.append(_Token("", False, len(text), len(text) + 1))
        self.place = self.episodes = 0

    def whole(self) -> Query:
        query = self._joined("or", 0)
        if self.place < len(self.tokens) - 1:
            self._fail("expected `then`, `and`, `or` or the end")
        return query

    def _joined(self, word: str, depth: int) -> Query:
        parts: list[Query] = []
        while not parts or self._skip(word):
            parts.append(self._joined("and", depth) if word == "or" else self._term(depth))
        return parts[0] if len(parts) == 1 else Joined(word == "and", tuple(parts))

    def _term(self, depth: int) -> Query:
        if self._skip("("):
            if depth == MAX_BRACKETS:
                self._fail(f"brackets may be {MAX_BRACKETS} deep at most")
            inner = self._joined("or", depth + 1)
            self._expect(")", "expected `)`")
            return inner
        if self._skip("no"):
            if self._sees("(") or self._sees("at"):
                self._fail("`no` takes one label and its interval")
            chain = Chain((Episode(self._label(), *self._interval()),), absent=True)
            if self._sees("then"):
                self._fail("an absence has no time, so nothing follows it; use `and`")
            return chain
        found = [self._episode()]
        while self._skip("then"):
            found.append(self._episode())
        return Chain(tuple(found))

    def _episode(self) -> Episode:
        count = 1
        if self._skip("at"):
            self._expect("least", "expected `least`")
            written = self.tokens[self.place].text
            if not (written.isdecimal() and 1 <= float(written) <= MAX_COUNT):
                self._fail(f"expected a whole number from 1 to {MAX_COUNT:,}")
            count, self.place = int(float(written)), self.place + 1
        return Episode(self._label(), *self._interval(), count)

    def _label(self) -> str:
        token = self.tokens[self.place]
        if not token.is_quoted and token.text.lower() in {*_KEYWORDS, "(", ")", ""}:
            self._fail("expected a label (put it in quotes if it is one of the query's words)")
        if (episodes := self.episodes + 1) > MAX_EPISODES:
            self._fail(f"a query may have {MAX_EPISODES} intervals at most")
        self.place, self.episodes = self.place + 1, episodes
        self._expect("in", "expected `in` (put quotes around a label with spaces or brackets)")
        return known_label(self.model, token.text, "--query")

    def _interval(self) -> tuple[float, float]:
        ends = self.tokens[self.place].text.split("..")
        if len(ends) != 2:
            self._fail("expected an interval with no spaces, such as 0..1h")
        try:
            after, until = (self.model.scale.duration(end, "the interval") for end in ends)
        except SettingsError as error:
            self._fail(str(error).removesuffix("."))
        if not after < until < math.inf:
            self._fail("an interval must end later than it begins, and not at inf")
        self.place += 1
        return after, until

    def _sees(self, word: str) -> bool:
        token = self.tokens[self.place]
        return not token.is_quoted and token.text.lower() == word

    def _skip(self, word: str) -> bool:
        seen = self._sees(word)
        self.place += seen
        return seen

    def _expect(self, word: str, complaint: str) -> None:
        if not self._skip(word):
            self._fail(complaint)

    def _fail(self, complaint: str) -> NoReturn:
        token = self.tokens[self.place]
        before = printable(self.text[max(token.start - 60, 0) : token.start])
        marked = printable(self.text[token.start : token.end][:60])
        after = printable(self.text[token.end :][:40])
        raise SettingsError(
            f"--query: {complaint}.\n  {before}{marked}{after}\n"
            f"  {' ' * len(before)}{'^' * max(len(marked), 1)}"
        ) from None
