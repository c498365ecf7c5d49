"""Learning without its trial trees, for the fits that a report cannot wait for."""

from typing import Self

from eventscope.api.pcim import PCIM
from eventscope.pcim.settings import Settings


class _Untried(Settings):
    @property
    def wants_trial(self) -> bool:
        return False


class HastyPCIM(PCIM):
    """It takes the usual tests and priors, where `PCIM` would choose them on held-out events."""

    @classmethod
    def like(cls, pcim: PCIM) -> Self:
        return cls(**pcim.get_params())

    @property
    def settings(self) -> Settings:
        return _Untried(**vars(super().settings))
