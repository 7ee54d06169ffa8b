"""Named regions, counter sessions, the machine and pinning, through raddle's library."""

from ._library import Error
from ._machine import Object, current_cpu, objects, pin_thread, places, processor_name
from ._regions import region, regions_are_counted, start_region, stop_region
from ._sessions import Counts, Session, Table

__all__ = [
    "Counts",
    "Error",
    "Object",
    "Session",
    "Table",
    "current_cpu",
    "objects",
    "pin_thread",
    "places",
    "processor_name",
    "region",
    "regions_are_counted",
    "start_region",
    "stop_region",
]
