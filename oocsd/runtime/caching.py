"""Before Python 3.12, functools' `cached_property` has one lock for all instances, so threads would take turns."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class cached_property(Generic[Value]):
    def __init__(self, function: Callable[[Any], Value]) -> None:
        self._function, self.__doc__ = function, function.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> Value:
        instance.__dict__[self._function.__name__] = value = self._function(instance)
        return value
