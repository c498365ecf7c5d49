from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eventscope.errors import SettingsError
from eventscope.events.clock import Scale
from eventscope.forecast.query import Chain, Episode, Joined, episodes, parse_query
from eventscope.pcim.model import Leaf, Model

LABELS = ["A", "link down", "no", "it's", "(other)", "7", ""]
MODEL = Model(Scale("date"), {label: [Leaf(1)] for label in LABELS})
A, NO_A = Chain((Episode("A", 0, 1),)), Chain((Episode("A", 0, 1),), absent=True)


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("at least 3 7 in 1d..2d", Chain((Episode("7", 86400, 172800, 3),))),
        (
            "'link down' in 0..1m THEN A in .5..1",
            Chain((Episode("link down", 0, 60), Episode("A", 0.5, 1))),
        ),
        ("A in 0..1 or A in 0..1 and no A in 0..1", Joined(False, (A, Joined(True, (A, NO_A))))),
        ("(A in 0..1 or A in 0..1)and no A in 0..1", Joined(True, (Joined(False, (A, A)), NO_A))),
    ],
)
def test_queries(text, query):
    assert parse_query(text, MODEL) == query


@pytest.mark.parametrize("label", LABELS)
@pytest.mark.parametrize("quote", "\"'`")
def test_any_label_can_be_quoted(label, quote):
    (episode,) = episodes(parse_query(f"(no {quote}{label}{quote} in 0..1)", MODEL))
    assert episode.label == label


@pytest.mark.parametrize(
    ("text", "marked"),
    [
        ("link down in 0..1", "down"),
        ("A in 0..inf", "0..inf"),
        ("A in 2..1", "2..1"),
        ("A in 0..1y", "0..1y"),
        ("A in 0-1", "0-1"),
        ("at least x A in 0..1", "x"),
        ("no A in 0..1 then A in 0..1", "then"),
        ("A in 0..1 then no A in 0..1", "no"),
        ("A in 0..1 A in 0..1", "A"),
        ("(A in 0..1", ""),
        ("", ""),
        ("(" * 5000, "("),
        (" or ".join(["A in 0..1"] * 33), "A"),
    ],
    ids=lambda text: text[:30],
)
def test_the_place_of_a_slip_is_marked(text, marked):
    with pytest.raises(SettingsError) as refusal:
        parse_query(text, MODEL)
    _, shown, carets = str(refusal.value).split("\n")
    assert shown[carets.index("^") : len(carets)] == marked


def test_an_unknown_label_gets_the_nearest():
    with pytest.raises(SettingsError, match="nearest are `link down`"):
        parse_query("link_down in 0..1", MODEL)


WORDS = [
    "A",
    "in",
    "0..1",
    "1..1e999",
    "no",
    "then",
    "and",
    "or",
    "at",
    "least",
    "٣",
    "(",
    ")",
    "'",
]


@given(st.lists(st.sampled_from(WORDS) | st.text(max_size=3)))
def test_any_text_is_parsed_or_refused(words):
    with suppress(SettingsError):
        assert all(
            episode.label in LABELS for episode in episodes(parse_query(" ".join(words), MODEL))
        )
