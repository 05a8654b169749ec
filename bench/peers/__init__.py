"""The other implementations, one module each.

A module has `version()`, and one function for each operation that it offers. The function does
the conversions and returns the job to time, or several to choose the fastest from.
"""

import functools
import importlib
from collections.abc import Iterable
from types import ModuleType

from bench.harness.job import DeclinedError, Setup, explain_error


@functools.cache
def load(name: str) -> ModuleType | str:
    """The peer's module, or why it cannot be used."""
    try:
        return importlib.import_module(f"{__name__}.{name}")
    except (ImportError, OSError, DeclinedError) as error:
        return f"MISSING, so skipped ({explain_error(error)})"


def versions(names: Iterable[str]) -> dict[str, str]:
    loaded = {name: load(name) for name in names}
    return {
        name: peer if isinstance(peer, str) else peer.version() for name, peer in loaded.items()
    }


def setups(names: Iterable[str], operation: str, *operands: object) -> dict[str, Setup]:
    """Binds the operands to the operation of each named peer that is installed."""
    return {
        name: functools.partial(getattr(peer, operation), *operands)
        for name in names
        if not isinstance(peer := load(name), str)
    }
