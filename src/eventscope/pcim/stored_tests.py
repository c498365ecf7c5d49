"""The tests as the model file holds them."""

import math
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from eventscope.pcim.context_tests import (
    CalendarTest,
    CovariateTest,
    ElapsedTest,
    LastTest,
    NeighbourTest,
    RegimeTest,
)
from eventscope.pcim.model import CountTest, Test
from eventscope.pcim.settings import MAX_THRESHOLD

Amount = Annotated[float, Field(ge=0, le=1e200, strict=True)]
PositiveAmount = Annotated[Amount, Field(gt=0)]
_Threshold = Annotated[int, Field(ge=1, le=MAX_THRESHOLD, strict=True)]


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Window(Part):
    label: str
    near: Amount = 0
    far: Amount | None

    @model_validator(mode="after")
    def _has_width(self) -> Self:
        if self.far is not None and self.far <= self.near:
            raise ValueError("far must be greater than near")
        return self

    @property
    def ends(self) -> tuple[float, float]:
        return self.near, self.far or math.inf


class _Count(Window):
    kind: Literal["count"]
    at_least: _Threshold = 1

    @property
    def test(self) -> Test:
        return CountTest(self.label, *self.ends, self.at_least)


class _Last(Part):
    kind: Literal["last"]
    label: str
    back: Literal[1, 2] = 1

    @property
    def test(self) -> Test:
        return LastTest(self.label, self.back)


class _Elapsed(Part):
    kind: Literal["elapsed"]
    far: PositiveAmount | None
    at_least: _Threshold = 1

    @property
    def test(self) -> Test:
        return ElapsedTest(self.far or math.inf, self.at_least)


class _Neighbour(Part):
    kind: Literal["neighbour"]
    label: str
    far: PositiveAmount | None

    @property
    def test(self) -> Test:
        return NeighbourTest(self.label, self.far or math.inf)


class _Calendar(Part):
    kind: Literal["calendar"]
    part: Literal["hour", "day"]
    start: int
    end: int

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if not 0 <= self.start < self.end <= (24 if self.part == "hour" else 7):
            raise ValueError("start must be less than end, within 0 to 24 hours or 0 to 7 days")
        return self

    @property
    def test(self) -> Test:
        return CalendarTest(self.part, self.start, self.end)


class _Covariate(Part):
    kind: Literal["covariate"]
    column: str
    equals: str | None = None
    at_least: float | None = None

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        if (self.equals is None) == (self.at_least is None):
            raise ValueError("a covariate test holds either equals or at_least")
        return self

    @property
    def test(self) -> Test:
        return CovariateTest(self.column, self.equals, self.at_least)


class _Regime(Part):
    kind: Literal["regime"]
    regime: str

    @property
    def test(self) -> Test:
        return RegimeTest(self.regime)


StoredTest = Annotated[
    _Count | _Last | _Elapsed | _Neighbour | _Calendar | _Covariate | _Regime,
    Field(discriminator="kind"),
]
