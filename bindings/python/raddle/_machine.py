"""The machine, and pinning."""

import ctypes
from collections.abc import Callable
from dataclasses import dataclass

from ._library import checked, library


@dataclass(frozen=True)
class Object:
    cpus: list[int]
    bytes: int | None
    """The size of a cache, or the memory that is local to any other object."""


def _cpus(function: Callable[..., int], *arguments: object) -> list[int]:
    cpus = (ctypes.c_int * checked(function(*arguments, None, 0)))()
    function(*arguments, cpus, len(cpus))
    return list(cpus)


def processor_name() -> str:
    return str(library.raddle_processor_name().decode())


def objects(kind: str) -> list[Object]:
    """Those of a kind: socket, numa, die, L3, L2, L1, core or cpu."""
    name = kind.encode()

    def describe(index: int) -> Object:
        size = library.raddle_object_bytes(name, index)
        return Object(_cpus(library.raddle_object_cpus, name, index), size if size >= 0 else None)

    return [describe(index) for index in range(checked(library.raddle_object_count(name)))]


def places(expression: str) -> list[int]:
    """As `raddle places` prints them."""
    return _cpus(library.raddle_places, expression.encode())


def pin_thread(expression: str | int) -> None:
    """Confines the calling thread to a CPU, or to those of an expression."""
    checked(library.raddle_pin_thread(str(expression).encode()))


def current_cpu() -> int:
    return int(library.raddle_current_cpu())
