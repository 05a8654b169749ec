"""Every operation, on inputs of millions of entries."""

from bench.harness.run import Run
from bench.harness.target import Target
from bench.suites.everyday.contest import race_operations
from bench.suites.everyday.inputs import Inputs


def measure(run: Run) -> None:
    race_operations(run, Inputs(4_000_000), Target(2.0, 0.9))
