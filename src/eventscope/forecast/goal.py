"""A query as a state machine that follows a simulated future and says when it is decided.

Intervals are fixed in time, so a chain loses nothing by matching the first event that fits.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import step
from eventscope.events.clock import Clock
from eventscope.forecast.query import Chain, Query, chains_of
from eventscope.forecast.ways import ways_of

# In this order, `and` is the minimum, `or` the maximum, and `not` the mirror image.
FALSE, OPEN, TRUE = range(3)
NO_LABEL = -1
_NOT, _AND, _OR = -1, -2, -3
# A way is false once a rival is true. These differ in which of them takes a tie.
_LOSES_TIE, _WINS_TIE = -4, -5

EPISODE = np.dtype(
    [
        ("label", np.int64),
        ("after", np.int64),
        ("deadline", np.int64),  # its end, or a later episode's if that comes sooner
        ("to_go", np.int64),  # the events that it and the later episodes need
        ("later", np.int64),  # those of them that have a later deadline
    ]
)
CHAIN = np.dtype(
    [
        ("wanted", np.int64),  # 0 under `no`, and in a rival way
        ("at", np.int64),  # the episode that it waits for; a blank one follows its last
        ("to_go", np.int64),
        ("since", np.int64),  # the tick of its last match
        ("awaits", np.int64),  # the label that would match now, or NO_LABEL
        ("would_be", np.int64),  # the verdict, were that label to come
        ("expected", np.float64),  # a guess at the events to come of the episode it waits for
        ("due", np.float64),  # and at the arrivals that it needs by its next deadline
        ("wins", np.int64),  # 1 if steering holds back `awaits`, and counts its rate as won here
    ]
)


class Goal(NamedTuple):
    episodes: NDArray[np.void]
    chains: NDArray[np.void]  # all that changes with time
    program: NDArray[np.int64]  # chains and operators, in postfix order
    edges: NDArray[np.int64]  # where intervals begin and end; the last is the horizon
    stack: NDArray[np.int64]


def compile_goal(query: Query, labels: Sequence[str], clock: Clock, never: Collection[str]) -> Goal:
    """Ticks count from the present. The labels in `never` cannot happen."""
    episodes: list[tuple[int, ...]] = []
    chains: list[tuple[int, ...]] = []
    edges, parts = {0}, chains_of(query)
    for part in parts:
        first = len(episodes)
        edges.update(clock.ticks(end) for each in part.episodes for end in (each.after, each.until))
        for index, episode in enumerate(part.episodes):
            rest = part.episodes[index:]
            label = labels.index(episode.label) if episode.label in labels else NO_LABEL
            deadline = min(later.until for later in rest)
            last_due = max(at for at, later in enumerate(rest) if later.until == deadline)
            due = sum(later.count for later in rest[: last_due + 1])
            to_go = sum(later.count for later in rest)
            episodes.append(
                (label, clock.ticks(episode.after), clock.ticks(deadline), to_go, to_go - due)
            )
        if any(each.label in never for each in part.episodes) or any(
            after >= deadline for _, after, deadline, *_ in episodes[first:]
        ):  # The chain is lost from the start.
            episodes[first] = (episodes[first][0], 0, 0, *episodes[first][3:])
        episodes.append((NO_LABEL, 0, 0, 0, 0))
        chains.append((not part.absent, first, episodes[first][3], 0, NO_LABEL, OPEN, 0, 1, 0))
    program = np.array(_program(query, parts))
    tables = np.array(episodes, EPISODE), np.array(chains, CHAIN)
    return Goal(*tables, program, np.array(sorted(edges)), np.zeros_like(program))


def goals_by_way(query: Query, goal: Goal) -> list[Goal]:
    """For each way of the query, the goal that it comes true before the others."""
    parts, ways, goals = chains_of(query), ways_of(query), []
    programs = [_program(way, parts) for way in ways]
    for own, way in enumerate(ways):
        chains, codes = goal.chains.copy(), programs[own].copy()
        chains["wanted"] &= [part in way.parts for part in parts]  # Not those of an inner `or`.
        for rival, program in enumerate(programs):
            if rival != own:
                codes += [*program, _LOSES_TIE if rival < own else _WINS_TIE]
        stack = np.zeros(len(codes), np.int64)
        goals.append(goal._replace(chains=chains, program=np.array(codes), stack=stack))
    return goals


def _program(query: Query, chains: list[Chain]) -> list[int]:
    if isinstance(query, Chain):
        return [chains.index(query)] + [_NOT] * query.absent
    codes = [code for part in query.parts for code in _program(part, chains)]
    return codes + [_AND if query.every else _OR] * (len(query.parts) - 1)


def has_rivals(goal: Goal) -> bool:
    return bool(goal.program[-1] in (_LOSES_TIE, _WINS_TIE))


def wanted_episodes(goal: Goal) -> NDArray[np.bool_]:
    """Of a goal that no event has moved on."""
    lengths = np.diff(goal.chains["at"], append=len(goal.episodes))
    return goal.chains["wanted"].astype(np.bool_).repeat(lengths)


@step
def match(goal: Goal, label: int, size: int, tick: int) -> bool:
    """Take an arrival of `size` events. Says whether any chain was waiting for it."""
    matched = False
    for chain in goal.chains:
        if chain["awaits"] == label:
            # One arrival may fill an episode, but the next episode needs a later one.
            next_to_go = goal.episodes[chain["at"] + 1]["to_go"]
            chain["to_go"] = max(chain["to_go"] - size, next_to_go)
            chain["at"] += chain["to_go"] == next_to_go
            chain["since"] = tick
            matched = True
    return matched


@step
def tilt_for(goal: Goal, label: int) -> float:
    """The share of draws to tilt, if a larger batch of `label` would take some chain further now.

    Each tilt raises the weight of the usual sizes, so a run should have about one in all.
    """
    tilt = 0.0
    for chain in goal.chains:
        lacking = chain["to_go"] - goal.episodes[chain["at"] + (chain["to_go"] > 0)]["to_go"]
        if chain["awaits"] == label and chain["wanted"] and lacking > 1:
            tilt = max(tilt, 1 / (1 + chain["due"]))
    return tilt


@step
def review(goal: Goal, now: int) -> int:
    """The verdict just after `now`. Call it after every match, and at every edge."""
    for chain in goal.chains:
        episode = goal.episodes[chain["at"]]
        is_open = episode["after"] <= now < episode["deadline"]
        chain["awaits"] = episode["label"] if is_open else NO_LABEL
    for chain in goal.chains:
        if chain["awaits"] != NO_LABEL:
            chain["would_be"] = _verdict(goal, now, chain["awaits"])
    return _verdict(goal, now, NO_LABEL - 1)


@step
def _verdict(goal: Goal, now: int, supposed: int) -> int:
    """With one more event of the label `supposed`."""
    stack, size = goal.stack, 0
    for code in goal.program:
        if code >= 0:
            chain = goal.chains[code]
            if chain["to_go"] <= (chain["awaits"] == supposed):
                stack[size] = TRUE
            else:
                stack[size] = OPEN if now < goal.episodes[chain["at"]]["deadline"] else FALSE
            size += 1
        elif code == _NOT:
            stack[size - 1] = TRUE - stack[size - 1]
        else:
            size -= 1
            left, right = stack[size - 1], stack[size]
            if code >= _OR:
                stack[size - 1] = min(left, right) if code == _AND else max(left, right)
            elif right == TRUE and (left != TRUE or code == _LOSES_TIE):
                stack[size - 1] = FALSE
    return int(stack[0])
