"""Peak resident memory, as Linux counts it."""

import ctypes
import gc
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")


def status_bytes(field: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(f"{field}:"))


def peak_growth(call: Callable[[], T]) -> tuple[T, int]:
    """Returns the call's result, and how far resident memory rose above its starting level."""
    gc.collect()
    # Freed pages that the allocator still holds would be reused without being counted.
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # Resets this process's high-water mark.
    before = status_bytes("VmRSS")
    result = call()
    return result, max(0, status_bytes("VmHWM") - before)
