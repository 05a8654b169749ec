"""A contender's way of computing one case."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Job:
    """`call` is timed. `export` turns its result into something that `check` accepts."""

    call: Callable[[], Any]
    export: Callable[[Any], Any] = lambda result: result
    units: float = 1  # The work in one call. A race reports the time for each unit.


# Does a contender's untimed preparation. Of several jobs, all are checked and the fastest is kept.
Setup = Callable[[], Job | list[Job]]


class DeclinedError(Exception):
    """Raised by a setup that does not attempt a case. The message gives the rule."""


def explain_error(error: Exception) -> str:
    if isinstance(error, DeclinedError):
        return f"skipped: {error}"
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line[:200]}"
