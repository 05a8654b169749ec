"""Loops compiled by Numba."""

from functools import partial

import numba
import numpy as np

from bench.harness import conda, generate, threads
from bench.harness.job import Job

conda.share_openmp()

compiled = partial(numba.njit, fastmath={"contract"})  # Allows fused multiply-adds.


def version() -> str:
    return numba.__version__


@compiled
def by_channel(a: np.ndarray, b: np.ndarray, h: np.ndarray, first: int, last: int) -> None:
    """Keeps the state in a register."""
    for channel in range(first, last):
        state = np.float32(0)
        for t in range(len(a)):
            state = a[t, channel] * state + b[t, channel]
            h[t, channel] = state


@compiled
def by_step(a: np.ndarray, b: np.ndarray, h: np.ndarray, first: int, last: int) -> None:
    """Vectorises over channels. Unsigned indices spare the test for a negative one."""
    h[0, first:last] = b[0, first:last]
    for t in range(1, len(a)):
        for channel in range(np.uint64(first), np.uint64(last)):
            h[t, channel] = a[t, channel] * h[t - 1, channel] + b[t, channel]


@compiled(parallel=True)
def on_threads(a: np.ndarray, b: np.ndarray, h: np.ndarray, parts: int) -> None:
    channels = a.shape[1]
    for part in numba.prange(parts):
        by_step(a, b, h, channels * part // parts, channels * (part + 1) // parts)


def linear(a: np.ndarray, b: np.ndarray) -> list[Job]:
    def job(loop: numba.core.dispatcher.Dispatcher, *arguments: int) -> Job:
        h = generate.output_like(b, len(b))
        return Job(partial(loop, a, b, h, *arguments), lambda _: h)

    channels = a.shape[1]
    jobs = [job(by_channel, 0, channels), job(by_step, 0, channels)]
    if (parts := min(threads.count(), channels, numba.config.NUMBA_NUM_THREADS)) > 1:
        numba.set_num_threads(parts)
        jobs.append(job(on_threads, parts))
    return jobs
