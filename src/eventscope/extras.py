"""Packages that only some features need."""

from importlib import import_module
from types import ModuleType

from eventscope.errors import SettingsError


def import_extra(module: str, *, extra: str, needed_by: str) -> ModuleType:
    """Import `module`, or say which extra to install for the feature `needed_by`."""
    try:
        return import_module(module)
    except ImportError as error:
        raise SettingsError(
            f"{needed_by} needs the package {module}, which cannot be imported ({error}). "
            f'Run pip install ".[{extra}]" in eventscope\'s folder.'
        ) from error
