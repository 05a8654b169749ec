"""What this computer is, and the limits it reaches in this run."""

import ctypes
import functools
import os
import platform
from typing import NamedTuple

import numpy as np
import threadpoolctl

from bench.harness import native, timing
from bench.harness.job import DeclinedError, Job

COPY_BYTES = 128 << 20  # Beyond the last-level cache.
FMA_STEPS = 1 << 20


class Limits(NamedTuple):
    bytes_per_second: float  # Bytes read plus bytes written.
    flops_per_second: float  # In float32; float64 reaches half.


def core_count() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def multiply_add(threads: int) -> Job:
    """Runs at the FMA peak. Its units are float32 operations."""
    function = native.library("limits").multiply_add
    function.restype = ctypes.c_double
    seed, total = ctypes.c_float(0.5), ctypes.byref(ctypes.c_float())
    call = functools.partial(function, threads, FMA_STEPS, seed, total)
    return Job(call, units=call())


@functools.cache
def limits(threads: int) -> Limits | None:
    """None where there is no C compiler."""
    try:
        library = native.library("limits")
    except DeclinedError:
        return None
    source, target = (native.pointer(np.ones(COPY_BYTES, np.uint8)) for _ in range(2))
    peak = multiply_add(threads)
    calls = {
        "copy": lambda: library.copy(threads, ctypes.c_size_t(COPY_BYTES), source, target),
        "fma": peak.call,
    }
    seconds = timing.interleave(calls, budget=0.2)
    return Limits(2 * COPY_BYTES / seconds["copy"], peak.units / seconds["fma"])


def describe_blas() -> str:
    found = {
        f"{pool['internal_api']} {pool['version']} ({pool.get('architecture', 'default')} kernels)"
        for pool in threadpoolctl.threadpool_info()
        if pool["user_api"] == "blas"
    }
    return ", ".join(sorted(found))


def describe(thread_counts: list[int]) -> dict[str, str]:
    model = native.cpu_field("model name") or platform.machine()
    features = " ".join(flag.removeprefix("-m") for flag in native.feature_flags())
    lines = {"cpu": f"{model}, {core_count()} cores; {features}"}
    for threads in thread_counts:
        reached = limits(threads)
        lines[f"threads={threads}"] = (
            f"copy {reached.bytes_per_second / 1e9:.1f} GB/s, "
            f"FMA peak {reached.flops_per_second / 1e9:.0f} GFLOP/s in float32"
            if reached
            else "limits not measured: they need a C compiler with OpenMP"
        )
    lines["numpy"] = f"{np.__version__}, {describe_blas()}"
    return lines
