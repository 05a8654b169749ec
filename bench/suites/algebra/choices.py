"""Finds the fastest plans that a user can force with `order=` and `fuse=`."""

import itertools
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import fibril as fb
from bench.harness import child, timing

# A plan's first call is stopped after this long, plus twice the default plan's first call.
GRACE_SECONDS = 0.1
FAR_BEHIND = 10  # A plan this many times slower than the best is not tried on larger inputs.

Compile = Callable[..., Callable[[], fb.Tensor]]  # Takes the options of `fb.compile`.


class Choice(NamedTuple):
    order: str | None
    fuse: bool | None

    @property
    def options(self) -> dict[str, Any]:
        order = {"order": list(self.order)} if self.order else {}
        return order | ({} if self.fuse is None else {"fuse": self.fuse})

    def __str__(self) -> str:
        given = (f"{name}={value}" for name, value in self._asdict().items() if value is not None)
        return " ".join(given)


class Screening(NamedTuple):
    ranked: list[Choice]  # The fastest first, without those that are far behind.
    survivors: list[Choice]  # The ranked choices, and those that gave the same plans.
    outcomes: Counter[str]
    crashes: list[str]


def all_choices(indices: str) -> list[Choice]:
    orders = [None, *map("".join, itertools.permutations(indices))]
    pairs = itertools.product(orders, (None, True, False))
    return [Choice(order, fuse) for order, fuse in pairs if (order, fuse) != (None, None)]


def try_plan(kernel: Callable[[], fb.Tensor], limit: float) -> float | None:
    """Seconds for a warm call, or None if the plan is refused."""
    try:
        kernel()
    except fb.Error:
        return None
    child.restart_clock(3 * limit)
    return min(timing.seconds_per_call(kernel) for _ in range(2))


def screen(compile_with: Compile, choices: list[Choice]) -> Screening:
    """Runs each distinct plan in a child process, since some are quadratic or worse."""
    start = time.perf_counter()
    compile_with()()
    limit = GRACE_SECONDS + 2 * (time.perf_counter() - start)

    seconds: dict[Choice, float] = {}
    outcomes: Counter[str] = Counter()
    crashes = []
    by_plan: dict[str, list[Choice]] = {}
    for choice in choices:
        try:
            kernel = compile_with(**choice.options)
            alike = by_plan.setdefault(str(kernel.explain()), [])
            alike.append(choice)
            if len(alike) > 1:
                outcomes["the same as another"] += 1
                continue
            measured = child.in_fork(partial(try_plan, kernel, limit), limit)
        except fb.Error:
            measured = None
        except TimeoutError:
            outcomes[f"stopped after {limit:.2f} s"] += 1
            continue
        except child.ChildError as error:
            crashes.append(f"{choice}: {error}")
            continue
        outcomes["refused" if measured is None else "timed"] += 1
        if measured is not None:
            seconds[choice] = measured

    cutoff = FAR_BEHIND * min(seconds.values(), default=0.0)
    ranked = sorted((c for c in seconds if seconds[c] <= cutoff), key=seconds.__getitem__)
    survivors = [choice for alike in by_plan.values() if alike[0] in ranked for choice in alike]
    return Screening(ranked, survivors, outcomes, crashes)
