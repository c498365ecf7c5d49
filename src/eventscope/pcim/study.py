"""What every kind of model is learned from, and what it gives back."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.events.views import Sequences
from eventscope.pcim.candidates import Candidates
from eventscope.pcim.growth import Charges
from eventscope.pcim.model import Feature, Prior, Sum, Test, Tree
from eventscope.pcim.settings import Settings
from eventscope.pcim.states import States
from eventscope.workers import Executor


class Swept(NamedTuple):
    """The state table of some events. The fields are as in `Study`."""

    states: States
    seen: list[NDArray[np.int32]]
    unit: float


class Study(NamedTuple):
    settings: Settings
    candidates: Candidates
    tests: Sequence[Test]
    states: States
    seen: list[NDArray[np.int32]]  # by label: the state that each of its events saw
    unit: float  # the time in one step of the states' exposures
    exposure: float  # all the time watched
    prior_rates: list[float]  # by label
    prior_time: float | None  # None leaves it to the kind
    kappa: float
    charges: Charges  # for a single tree
    weight: float | None  # the events that its leaves' parents count for; None in the paper's prior
    sequences: Sequences
    validation: Sequences | None  # with the same labels
    sweep: Callable[[Sequences], Swept]  # for the same tests, of other events


class Fitted(NamedTuple):
    """One label's part of a model."""

    tree: Tree
    features: list[Feature]
    prior: Prior
    log_likelihood: float
    ceiling: float | None = None
    sum: Sum | None = None
    common: list[Tree] | None = None


class Kind(NamedTuple):
    tests: Callable[[Candidates, Sequences], Sequence[Test]]  # what the sweep must answer
    fit: Callable[[Study, Executor], Iterator[Fitted]]  # in the order of the labels
    has_thresholds: bool
    is_tried: bool = False  # whether trial trees choose its tests and priors
