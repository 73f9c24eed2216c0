"""The errors that Headrace raises. Each message names the cause and the remedy."""


class Error(Exception):
    """The base of them all."""


class ArgumentError(Error, ValueError):
    """An argument or option is wrong, whatever the files hold."""


class DataError(Error, ValueError):
    """A file's content is damaged, or does not fit what was asked of it."""


class CursorError(Error, ValueError):
    """A saved state is malformed, or belongs to other data or another order."""


class BudgetError(Error, ValueError):
    """The work does not fit the memory or disk that it was given."""


class StateError(Error, RuntimeError):
    """An object was used when it cannot be: after `close`, or in a forked child."""


class IoError(Error, OSError):
    """Storage failed to list, read or write."""


class NotFoundError(IoError, FileNotFoundError):
    """A path does not exist, or holds no file to read."""


class TrainingError(Error, RuntimeError):
    """A run has failed for good. If a worker raised, that exception is the `__cause__`."""

    def __init__(self, message: str, pickled_cause: bytes = b"") -> None:
        super().__init__(message)
        self._pickled_cause = pickled_cause


class Regroup(BaseException):
    """Unwinds the training function when the group of workers changes. Let it pass."""
