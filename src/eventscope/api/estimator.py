"""scikit-learn's habits, without scikit-learn."""

import functools
import inspect
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar, Self

from eventscope.arguments import check_argument
from eventscope.errors import NotFittedError, SettingsError
from eventscope.events.options import nearest
from eventscope.text import clipped, quoted


class Estimator:
    """The constructor only stores its parameters. What is learned ends in an underscore."""

    _FITTED: ClassVar[tuple[str, ...]]  # the attributes that only a fitted one has
    _NOT_FITTED: ClassVar[str]  # the message until then
    _FURTHER: ClassVar[tuple[str, ...]] = ()  # parameters that the constructor takes as keywords

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """`deep` is for scikit-learn: no parameter is itself an estimator."""
        return {name: getattr(self, name, None) for name in self._defaults()}

    def set_params(self, **params: Any) -> Self:
        """What has been learned stays until the next `fit`."""
        known = self._defaults()
        for name in params.keys() - known:
            raise SettingsError(
                f"{type(self).__name__} has no parameter {quoted(name)}. {nearest(name, known)}"
            )
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        defaults = self._defaults()
        given = (
            f"{name}={clipped(' '.join(repr(value).split()))}"
            for name, value in self.get_params().items()
            if type(value) is not type(defaults[name]) or value != defaults[name]
        )
        return f"{type(self).__name__}({', '.join(given)})"

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, self._FITTED[0])

    def __sklearn_tags__(self) -> Any:
        utils = import_module("sklearn.utils")  # Only scikit-learn calls this.
        return utils.Tags(estimator_type=None, target_tags=utils.TargetTags(required=False))

    if not TYPE_CHECKING:  # A type checker would take it to allow any name.

        def __getattr__(self, name: str) -> Any:
            if name in self._FITTED:
                raise NotFittedError(self._NOT_FITTED)
            return object.__getattribute__(self, name)

    def _check_params(self) -> None:
        for name, value in self.get_params().items():
            if name not in self._FURTHER:
                check_argument(name, value, optional=self._defaults()[name] is None)

    @classmethod
    @functools.cache
    def _defaults(cls) -> dict[str, Any]:
        named = inspect.signature(cls).parameters.values()
        own = {one.name: one.default for one in named if one.kind is not one.VAR_KEYWORD}
        return own | dict.fromkeys(cls._FURTHER)
