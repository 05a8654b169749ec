"""Checks, times and compares contenders, case by case and at each thread count."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bench.harness import machine, threads, timing
from bench.harness.check import Result, check
from bench.harness.job import DeclinedError, Job, Setup, explain_error
from bench.harness.run import Run
from bench.harness.table import Format, Table, as_percent, as_ratio, as_time
from bench.harness.target import Target, summarise

MAX_WAITING_SHARE = 0.2  # Of a row's time, spent by runnable threads waiting for a core.
CHOICE_SECONDS = 0.015  # To choose among one contender's jobs. A single sample often chooses wrong.


@dataclass(frozen=True)
class Comparison:
    """One column of ratios: the time of `against`, or of the fastest peer, over that of `ours`."""

    ours: str
    target: Target
    against: str | None = None

    @property
    def label(self) -> str:
        return f"{self.against or 'peer'}/{self.ours}"


@dataclass(frozen=True)
class Work:
    """The least that a case must do, for the share of the machine's limits that it reaches."""

    bytes_moved: int
    flops: int  # In float32 units: a float64 operation counts twice.


def prepare(setup: Setup, expected: Result, floor: float) -> Job:
    """Checks each of a contender's jobs, which also warms it up, and returns the fastest."""
    made = setup()
    jobs = made if isinstance(made, list) else [made]
    for job in jobs:
        check(job.export(job.call()), expected, floor)
    if len(jobs) == 1:
        return jobs[0]
    seconds = timing.interleave({str(at): job.call for at, job in enumerate(jobs)}, CHOICE_SECONDS)
    return jobs[int(min(seconds, key=seconds.__getitem__))]


class Race:
    """One table. Call `case` for each input, then `finish`."""

    def __init__(
        self,
        run: Run,
        title: str,
        peers: Sequence[str],
        comparisons: Sequence[Comparison],
        show_limits: bool = False,
        own: Sequence[str] = (),
        time_format: Format = as_time,
        worst_first: bool = False,
    ) -> None:
        """`own` names the peers that are Fibril too, so that their errors fail the run."""
        self.own = own
        self.run = run
        self.peers = peers
        self.comparisons = comparisons
        self.ours = [comparison.ours for comparison in comparisons]
        references = [comparison.against for comparison in comparisons if comparison.against]
        columns: dict[str, Format] = {"threads": str}
        columns |= dict.fromkeys([*self.ours, *references, *peers], time_format)
        columns |= {"fastest": str} if peers else {}
        columns |= {comparison.label: as_ratio for comparison in comparisons}
        columns |= {"of copy": as_percent, "of FMA": as_percent} if show_limits else {}
        self.table = Table(run, title, columns, comparisons[0].label if worst_first else "")

    def case(
        self,
        name: str,
        expected: Result,
        setups: Mapping[str, Setup],
        work: Work | None = None,
        floor: float = 0.0,
    ) -> None:
        for count in self.run.threads:
            threads.use(count)
            jobs = self.prepare_all(name, expected, setups, floor)
            seconds = self.time_all(name, jobs)
            self.table.add(name, {"threads": count} | self.cells(seconds, count, work))
            if count != self.run.threads[-1]:
                setups = self.without_hopeless(name, setups, seconds, self.run.threads[-1] / count)

    def prepare_all(
        self, case: str, expected: Result, setups: Mapping[str, Setup], floor: float
    ) -> dict[str, Job]:
        jobs = {}
        for contender, setup in setups.items():
            try:
                jobs[contender] = prepare(setup, expected, floor)
            except Exception as error:
                problem = f"{contender}: {explain_error(error)}"
                self.table.note(case, problem)
                if contender in (*self.ours, *self.own) and not isinstance(error, DeclinedError):
                    self.run.fail(f"{case}, threads={threads.count()}: {problem}")
        return jobs

    def time_all(self, case: str, jobs: Mapping[str, Job]) -> dict[str, float]:
        calls = {contender: job.call for contender, job in jobs.items()}
        start, waited_before = time.perf_counter(), timing.seconds_spent_waiting()
        seconds = timing.interleave(calls, self.run.budget, rivals=self.peers)
        waited = timing.seconds_spent_waiting() - waited_before
        if waited > MAX_WAITING_SHARE * (time.perf_counter() - start):
            self.table.note(case, f"UNRELIABLE at threads={threads.count()}: the cores were busy")
        return {contender: seconds[contender] / job.units for contender, job in jobs.items()}

    def without_hopeless(
        self, case: str, setups: Mapping[str, Setup], seconds: Mapping[str, float], growth: float
    ) -> dict[str, Setup]:
        """Drops the slow peers that would lose even if they alone sped up `growth` times."""
        timed = [peer for peer in self.peers if peer in seconds]
        best = min((seconds[peer] for peer in timed), default=0.0)
        cutoff = max(timing.SLOW_SECONDS, timing.HOPELESS_FACTOR * growth * best)
        hopeless = [peer for peer in timed if seconds[peer] > cutoff]
        for peer in hopeless:
            self.table.note(case, f"{peer}: too far behind to win with more threads, so not rerun")
        return {name: setup for name, setup in setups.items() if name not in hopeless}

    def cells(self, seconds: Mapping[str, float], count: int, work: Work | None) -> dict[str, Any]:
        cells: dict[str, Any] = dict(seconds)
        if timed := [peer for peer in self.peers if peer in seconds]:
            cells["fastest"] = min(timed, key=seconds.__getitem__)
        for comparison in self.comparisons:
            other = comparison.against or cells.get("fastest")
            if other in seconds and comparison.ours in seconds:
                cells[comparison.label] = seconds[other] / seconds[comparison.ours]
        if work and self.ours[0] in seconds and (limits := machine.limits(count)):
            cells["of copy"] = work.bytes_moved / seconds[self.ours[0]] / limits.bytes_per_second
            cells["of FMA"] = work.flops / seconds[self.ours[0]] / limits.flops_per_second
        return cells

    def finish(self) -> None:
        for comparison in self.comparisons:
            for count in self.run.threads:
                rows = [row for row in self.table.rows if row["threads"] == count]
                ratios = {row["case"]: row.get(comparison.label) for row in rows}
                label = f"{comparison.label}, threads={count}"
                summarise(self.table, label, ratios, comparison.target)
        self.table.finish()
