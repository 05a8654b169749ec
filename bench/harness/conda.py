"""The libraries that install-conda.sh installs."""

import ctypes
from pathlib import Path

LIBRARIES = Path(__file__).resolve().parents[2] / "build" / "bench-peers" / "lib"


def share_openmp() -> ctypes.CDLL | None:
    """Call before loading a peer, which would otherwise mix its OpenMP with the system's."""
    runtime = LIBRARIES / "libgomp.so.1"
    return ctypes.CDLL(str(runtime), ctypes.RTLD_GLOBAL) if runtime.exists() else None
