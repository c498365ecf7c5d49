"""The ways in which a query with `or` can come true.

Steering toward one side starves the others of samples. So each way has its own samples, which count
only the futures in which it comes true first, and the ways' probabilities add up to the query's.
"""

from eventscope.forecast.query import Chain, Joined, Query

_MOST_COMBINED = 32  # Each `or` below an `and` multiplies the ways.


def ways_of(query: Query) -> list[Joined]:
    """Those that one event completes are one way together, as that event is never drawn."""
    terms = list(dict.fromkeys(_terms(query)))
    single = tuple(part for part, *rest in terms if not rest and _takes_one_event(part))
    ways = [Joined(False, single)] if single else []
    return ways + [Joined(True, term) for term in terms if len(term) > 1 or term[0] not in single]


def _terms(query: Query) -> list[tuple[Query, ...]]:
    """It holds when all the parts of some term do. Past the limit, an `or` stays one part."""
    if isinstance(query, Chain):
        return [(query,)]
    if not query.every:
        return [term for part in query.parts for term in _terms(part)]
    terms: list[tuple[Query, ...]] = [()]
    for part in query.parts:
        own = _terms(part)
        own = own if len(terms) * len(own) <= _MOST_COMBINED else [(part,)]
        terms = [term + more for term in terms for more in own]
    return terms


def _takes_one_event(part: Query) -> bool:
    return isinstance(part, Chain) and not part.absent and sum(e.count for e in part.episodes) == 1
