"""The tables of components and regimes, as the model file holds them."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from eventscope.events.limits import MAX_ATTRIBUTES
from eventscope.events.tallies import MAX_GROUPS, MAX_VALUES, Components, Regimes, Tally
from eventscope.pcim.stored_tests import Part

_Counts = list[Annotated[int, Field(ge=0, lt=2**63, strict=True)]]
_Moderate = Annotated[float, Field(ge=1e-18, le=1e18, strict=True)]


class _Tally(Part):
    attribute: Annotated[str, Field(pattern=r"\S")]
    quantity: bool = False
    values: dict[str, _Counts]
    other: _Counts


class _Table(Part):
    names: Annotated[list[str], Field(min_length=1, max_length=MAX_GROUPS)]
    tallies: Annotated[list[_Tally], Field(min_length=1, max_length=MAX_ATTRIBUTES)]

    @model_validator(mode="after")
    def _agrees(self) -> Self:
        if len(set(self.names)) < len(self.names):
            raise ValueError("the names must all differ")
        if len({tally.attribute for tally in self.tallies}) < len(self.tallies):
            raise ValueError("an attribute may have only one tally")
        if sum(len(tally.values) for tally in self.tallies) > MAX_VALUES:
            raise ValueError(f"the tallies may list {MAX_VALUES:,} values at most")
        lines = (line for tally in self.tallies for line in (*tally.values.values(), tally.other))
        if any(len(line) != len(self.names) for line in lines):
            raise ValueError("every list of counts needs one for each of the names")
        return self

    @property
    def _tallies(self) -> list[Tally]:
        return [Tally(**vars(tally)) for tally in self.tallies]


class StoredComponents(_Table):
    @property
    def table(self) -> Components:
        return Components(self.names, self._tallies)


class StoredRegimes(_Table):
    window: _Moderate
    volumes: list[_Moderate]
    spread: _Moderate
    trust: _Moderate
    toll: _Moderate

    @model_validator(mode="after")
    def _has_volumes(self) -> Self:
        if len(self.volumes) != len(self.names):
            raise ValueError("volumes needs a number for each of the names")
        return self

    @property
    def table(self) -> Regimes:
        judging = self.window, self.volumes, self.spread, self.trust, self.toll
        return Regimes(self.names, *judging, self._tallies)
