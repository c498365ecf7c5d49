"""The exceptions that eventscope raises on purpose."""


class EventscopeError(Exception):
    """Something the user can put right. The message names the cause and the cure."""


class InputError(EventscopeError):
    """A file, frame or stored model cannot be read."""


class SettingsError(EventscopeError):
    """An option is invalid, or does not fit the data."""


class NotFittedError(EventscopeError, AttributeError, ValueError):
    """A model or a monitor has not seen events yet. Its other bases are those of scikit-learn's."""


class LimitError(EventscopeError):
    """The job is past one of the limits that the manual states."""


class ClusterError(EventscopeError):
    """The cluster of `--scheduler` cannot be reached, or cannot do the work."""
