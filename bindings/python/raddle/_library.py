"""Finding libraddle, and making sure that it is one that this package can use."""

import ctypes
import os
import shutil
import subprocess
from ctypes import c_char_p, c_double, c_int, c_int64, c_void_p
from importlib import metadata
from typing import Any, TypeVar

MAJOR, MINOR = 1, 0
NEEDED = f"the Python package needs interface {MAJOR}.{MINOR} or a later {MAJOR}.x"

Result = TypeVar("Result")


class Error(RuntimeError):
    """What the library could not do, and why."""


def _program() -> str | None:
    """The one that was installed with this package comes before any on PATH."""
    try:
        files = metadata.files("raddle") or []
    except metadata.PackageNotFoundError:
        files = []
    ours = (str(file.locate()) for file in files if file.name == "raddle")
    return next(ours, None) or shutil.which("raddle")


def _path() -> str:
    if path := os.environ.get("RADDLE_LIBRARY"):
        return path
    if not (program := _program()):
        raise ImportError(f"found no libraddle, as there is no raddle on PATH; {NEEDED}")
    answer = subprocess.run([program, "library"], capture_output=True)
    if answer.returncode != 0:
        raise ImportError(f"{program} has no library: {os.fsdecode(answer.stderr)}; {NEEDED}")
    return os.fsdecode(answer.stdout).removesuffix("\n")


def _load() -> ctypes.CDLL:
    path = _path()
    try:
        # The calls are short, so keeping the interpreter's lock is quicker than letting it go.
        loaded = ctypes.PyDLL(path)
        major, minor = divmod(loaded.raddle_interface_version(), 1000)
    except (OSError, AttributeError) as error:
        raise ImportError(f"found no libraddle at {path} ({error}); {NEEDED}") from None
    if major != MAJOR or minor < MINOR:
        raise ImportError(f"{path} has interface {major}.{minor}, and {NEEDED}")
    return loaded


def _declare(result: Any, arguments: list[Any], *names: str) -> None:
    for name in names:
        function = getattr(library, f"raddle_{name}")
        function.restype, function.argtypes = result, arguments


def checked(result: Result | None) -> Result:
    if result is None or result == -1:
        raise Error(library.raddle_error().decode())
    return result


library = _load()
_TABLE = [c_void_p, c_int]
_declare(c_char_p, [], "error", "processor_name")
_declare(c_void_p, [c_char_p], "session_open", "session_open_regions")
_declare(c_int, [c_void_p], "session_start", "session_stop", "session_tables")
_declare(None, [c_void_p], "session_close")
_declare(c_char_p, _TABLE, "session_table_name")
_declare(c_int, _TABLE, "session_threads", "session_rows")
_declare(c_int, [*_TABLE, c_int], "session_thread_id", "session_row_is_metric")
_declare(c_char_p, [*_TABLE, c_int], "session_row_name", "session_row_remarks")
_declare(c_double, [*_TABLE, c_int], "session_seconds")
_declare(c_int64, [*_TABLE, c_int], "session_calls")
_declare(c_double, [*_TABLE, c_int, c_int], "session_value")
_declare(c_int64, [c_char_p, c_int], "object_bytes")
