"""Counting from within a program."""

import math
import weakref
from dataclasses import dataclass
from typing import Self

from ._library import Error, checked, library

TOTAL = -1


@dataclass(frozen=True)
class Counts:
    """Of one thread, or of all. What could not be counted is None."""

    seconds: float | None
    calls: int | None
    events: dict[str, float | None]
    metrics: dict[str, float | None]

    def __getitem__(self, name: str) -> float | None:
        return self.metrics[name] if name in self.metrics else self.events[name]


@dataclass(frozen=True)
class Table:
    total: Counts
    threads: dict[int, Counts]
    """By their native ids."""
    remarks: dict[str, str]
    """Which rows are unavailable, estimates, scaled, partial or shared, and why."""

    def __getitem__(self, name: str) -> float | None:
        return self.total[name]


def _known(value: float) -> float | None:
    return None if math.isnan(value) else value


def _table(*table: int) -> Table:
    rows = range(library.raddle_session_rows(*table))
    names = [library.raddle_session_row_name(*table, row).decode() for row in rows]
    remarks = [library.raddle_session_row_remarks(*table, row).decode() for row in rows]

    def counts(thread: int) -> Counts:
        values: list[dict[str, float | None]] = [{}, {}]
        for row, name in enumerate(names):
            kind = values[library.raddle_session_row_is_metric(*table, row)]
            kind[name] = _known(library.raddle_session_value(*table, row, thread))
        seconds = _known(library.raddle_session_seconds(*table, thread))
        calls = library.raddle_session_calls(*table, thread)
        return Counts(seconds, calls if calls >= 0 else None, *values)

    threads = range(library.raddle_session_threads(*table))
    return Table(
        counts(TOTAL),
        {library.raddle_session_thread_id(*table, thread): counts(thread) for thread in threads},
        {name: remark for name, remark in zip(names, remarks, strict=True) if remark},
    )


class Session:
    """Counts all threads of the process, or their regions, in each `with` block that it has.

    The group is what `raddle stat -g` takes.
    """

    def __init__(self, group: str = "", *, regions: bool = False) -> None:
        opener = library.raddle_session_open_regions if regions else library.raddle_session_open
        self._handle: int = checked(opener(group.encode()))
        self._is_of_regions = regions
        self._tables: dict[str, Table] = {}
        self._closer = weakref.finalize(self, library.raddle_session_close, self._handle)

    def _open_handle(self) -> int:
        if not self._closer.alive:
            raise Error("the session is closed")
        return self._handle

    def start(self) -> None:
        checked(library.raddle_session_start(self._open_handle()))

    def stop(self) -> None:
        handle = self._open_handle()
        checked(library.raddle_session_stop(handle))
        self._tables = {
            library.raddle_session_table_name(handle, table).decode(): _table(handle, table)
            for table in range(library.raddle_session_tables(handle))
        }

    def close(self) -> None:
        """Frees the counters at once. The results stay."""
        self._closer()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def result(self) -> Table:
        if self._is_of_regions or not self._tables:
            raise Error("the session has not stopped yet, or it counts regions")
        return self._tables[""]

    @property
    def regions(self) -> dict[str, Table]:
        return dict(self._tables) if self._is_of_regions else {}
