"""The base of the steps that the engine runs."""

import abc
from typing import Any

NativeStep = tuple[str, dict[str, Any]]
"""The name of a struct in `<headrace/image.h>`, and its members."""


class Transform(abc.ABC):
    """The base of the transforms. They run natively, so it is not for subclassing."""

    def __post_init__(self) -> None:
        self._arguments()

    def _step(self) -> NativeStep:
        """The native step is the struct with the name of this package's class."""
        ours = (it for it in type(self).__mro__ if it.__module__.startswith("headrace.image"))
        return next(ours).__name__, self._arguments()

    @abc.abstractmethod
    def _arguments(self) -> dict[str, Any]: ...
