"""Runs a function in another process: for a fresh start, or to bound its time."""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from bench.harness.job import explain_error

T = TypeVar("T")


class ChildError(Exception):
    pass


def in_fresh_process(call: Callable[[], T], seconds: float, kernel_cache: str | None = None) -> T:
    """`call` and its result must be picklable. The kernel cache is empty unless one is given."""
    with tempfile.TemporaryDirectory(prefix="fibril-bench-") as folder:
        answer = Path(folder) / "answer"
        answer.touch()
        try:
            finished = subprocess.run(
                [sys.executable, "-m", __name__, str(answer)],
                input=pickle.dumps(call),
                env={**os.environ, "FIBRIL_CACHE_DIR": kernel_cache or f"{folder}/kernels"},
                timeout=seconds,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise TimeoutError(f"stopped after {seconds:.3g} s") from None
        return unpack(finished.returncode, answer.read_bytes())


def in_fork(call: Callable[[], T], seconds: float) -> T:
    """Starts in milliseconds. `call` must not use OpenMP, which can hang after a fork."""
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            restart_clock(seconds)
            with os.fdopen(writer, "wb") as pipe:
                pipe.write(pack(call))
        finally:
            os._exit(0)
    os.close(writer)
    with os.fdopen(reader, "rb") as pipe:
        answer = pipe.read()
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status == -signal.SIGALRM:
        raise TimeoutError(f"stopped after {seconds:.3g} s")
    return unpack(status, answer)


def restart_clock(seconds: float) -> None:
    """Ends the calling process after this long, even if it is inside generated code."""
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_REAL, seconds)


def pack(call: Callable[[], object]) -> bytes:
    try:
        return pickle.dumps((call(), None))
    except Exception as error:
        return pickle.dumps((None, explain_error(error)))


def unpack(status: int, answer: bytes) -> T:
    if status != 0 or not answer:
        raise ChildError(f"the process ended with status {status}")
    result, problem = pickle.loads(answer)
    if problem:
        raise ChildError(problem)
    return result


if __name__ == "__main__":
    Path(sys.argv[1]).write_bytes(pack(pickle.load(sys.stdin.buffer)))
