"""Interleaved timing."""

import contextlib
import gc
import math
import statistics
import threading
import time
from collections.abc import Callable, Collection, Mapping
from pathlib import Path

Call = Callable[[], object]

BATCH_SECONDS = 0.002  # Shorter calls are repeated, to hide the clock and the waking of threads.
SLOW_SECONDS = 0.02  # Longer calls gain nothing from a warm-up call in each round.
HOPELESS_FACTOR = 2.0  # No noise turns a slow call this far behind into the fastest.
MIN_ROUNDS = 3
MAX_ROUNDS = 101
MAX_OVERRUN = 8  # Calls so long that they use this many budgets get fewer than MIN_ROUNDS.
MAX_REST_SECONDS = 0.25


def other_threads_are_running() -> bool:
    own = str(threading.get_native_id())
    for task in Path("/proc/self/task").iterdir():
        with contextlib.suppress(OSError):  # The thread has just ended.
            if task.name != own and (task / "stat").read_text().rpartition(") ")[2][0] == "R":
                return True
    return False


def seconds_spent_waiting() -> float:
    """How long this process's threads have been ready to run but without a core."""
    nanoseconds = 0
    for path in Path("/proc/self/task").glob("*/schedstat"):
        with contextlib.suppress(OSError):
            nanoseconds += int(path.read_text().split()[1])
    return nanoseconds / 1e9


def let_threads_sleep() -> None:
    """Waits until the last contender's workers have stopped spinning."""
    if not Path("/proc/self/task").is_dir():
        time.sleep(0.01)
        return
    deadline = time.perf_counter() + MAX_REST_SECONDS
    while other_threads_are_running() and time.perf_counter() < deadline:
        time.sleep(0.0005)


def seconds_per_call(call: Call, repeats: int = 1) -> float:
    """Each result is freed inside the timed region, for every contender alike."""
    gc.disable()
    try:
        start = time.perf_counter()
        for _ in range(repeats):
            call()
        return (time.perf_counter() - start) / repeats
    finally:
        gc.enable()


def sample(call: Call) -> float:
    let_threads_sleep()
    first = seconds_per_call(call)
    if first > SLOW_SECONDS:
        return first
    second = seconds_per_call(call)
    if second > BATCH_SECONDS:
        return second
    return seconds_per_call(call, math.ceil(BATCH_SECONDS / second))


def interleave(
    calls: Mapping[str, Call], budget: float, rivals: Collection[str] = ()
) -> dict[str, float]:
    """Returns the median seconds of each call, all of which must have run once already.

    Only the fastest of `rivals` matters, so one that is slow and far behind is timed just once.
    """
    start = time.perf_counter()
    samples = {name: [sample(call)] for name, call in calls.items()}
    best = min((samples[name][0] for name in calls if name in rivals), default=math.inf)
    cutoff = max(SLOW_SECONDS, HOPELESS_FACTOR * best)
    active = [name for name in calls if name not in rivals or samples[name][0] <= cutoff]
    for finished in range(1, MAX_ROUNDS):
        allowed = budget if finished >= MIN_ROUNDS else MAX_OVERRUN * budget
        if time.perf_counter() - start > allowed:
            break
        for name in active:
            samples[name].append(sample(calls[name]))
    return {name: statistics.median(seconds) for name, seconds in samples.items()}
