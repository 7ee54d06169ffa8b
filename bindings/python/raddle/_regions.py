"""Markers, which count under `raddle stat -m` or in a session of regions."""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from ._library import checked, library

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_start, _stop = library.raddle_region_start, library.raddle_region_stop


def regions_are_counted() -> bool:
    return bool(library.raddle_regions_are_counted())


def start_region(name: str) -> None:
    if _start(name.encode()):
        checked(None)


def stop_region(name: str) -> None:
    if _stop(name.encode()):
        checked(None)


class region:
    """Marks a `with` block, or as a decorator a function."""

    __slots__ = ("_name",)

    def __init__(self, name: str) -> None:
        self._name = name.encode()

    # A failure to count is told on standard error, and must not end the work that is counted.
    def __enter__(self) -> None:
        _start(self._name)

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        _stop(self._name)

    def __call__(self, function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        name = self._name

        @functools.wraps(function)
        def marked(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
            _start(name)
            try:
                return function(*arguments, **keywords)
            finally:
                _stop(name)

        return marked
