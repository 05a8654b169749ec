"""The default plan against the best forced plan, and against SciPy one step at a time."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import scipy.sparse as sp

import fibril as fb
from bench.harness import data, generate, ours, threads
from bench.harness.check import Result
from bench.harness.generate import sorted_csr
from bench.harness.job import Job
from bench.harness.race import Comparison, Race
from bench.harness.run import Run
from bench.harness.target import Target
from bench.suites.algebra import choices

FINALISTS = ("forced 1", "forced 2", "forced 3")
ALLOWED_SLOWDOWN = 1.6


class Formula(NamedTuple):
    program: str
    indices: str
    operands: dict[str, Any]
    stepwise: Callable[[], Result]


def formulas(a: sp.csr_array) -> dict[str, Formula]:
    b = generate.perturbed_matrix(a, seed=1)
    b_by_columns = b.tocsc()
    mask = generate.perturbed_matrix(a, seed=2)
    x = generate.dense((a.shape[1],))

    def four_cycles() -> float:
        paths = a @ a
        return paths.multiply(paths.T).sum()

    return {
        "A*B*x": Formula(
            "y(i) = A(i,j) * B(j,k) * x(k)", "ijk", {"A": a, "B": b, "x": x}, lambda: a @ (b @ x)
        ),
        "CSR*CSC": Formula(
            "C(i,k) = A(i,j) * B(j,k)",
            "ijk",
            {"A": a, "B": b_by_columns},
            lambda: sorted_csr(a @ b_by_columns),
        ),
        "A^T*A": Formula("C(i,k) = A(j,i) * A(j,k)", "ijk", {"A": a}, lambda: sorted_csr(a.T @ a)),
        "masked": Formula(
            "C(i,k) = M(i,k) * A(i,j) * B(j,k)",
            "ijk",
            {"M": mask, "A": a, "B": b},
            lambda: sorted_csr(mask.multiply(a @ b)),
        ),
        "4-cycles": Formula("t = A(i,j) * A(j,k) * A(k,l) * A(l,i)", "ijkl", {"A": a}, four_cycles),
    }


def race_formula(
    race: Race, case: str, formula: Formula, candidates: list[choices.Choice]
) -> list[choices.Choice]:
    """Returns the choices that are worth trying on a larger input."""
    expected = formula.stepwise()
    arguments = {name: fb.tensor(operand) for name, operand in formula.operands.items()}
    arguments |= {"format": "csr"} if sp.issparse(expected) else {}

    threads.use(race.run.threads[0])
    screening = choices.screen(partial(fb.compile, formula.program, **arguments), candidates)
    finalists = dict(zip(FINALISTS, screening.ranked, strict=False))
    counts = ", ".join(f"{count} {outcome}" for outcome, count in screening.outcomes.items())
    race.table.note(case, f"{counts}; best: {'; '.join(map(str, finalists.values()))}")
    for crash in screening.crashes:
        race.run.fail(f"{case}: {crash}")

    default = partial(ours.job, formula.program, expected, **arguments)
    forced = {name: partial(default, **choice.options) for name, choice in finalists.items()}
    race.case(
        case, expected, {"default": default, **forced, "scipy": lambda: Job(formula.stepwise)}
    )
    return screening.survivors


def measure(run: Run) -> None:
    title = (
        "Cliffs: every order= and fuse= is screened, and the best three race. A choice that is "
        f"stopped,\nrefused or {choices.FAR_BEHIND} times behind on one input is not tried on "
        "the larger ones."
    )
    comparison = Comparison("default", Target(worst=1 / ALLOWED_SLOWDOWN))
    race = Race(run, title, (*FINALISTS, "scipy"), [comparison], own=FINALISTS)
    candidates: dict[str, list[choices.Choice]] = {}
    for name, a in data.matrices(run, "gnn"):
        if a.shape[0] != a.shape[1]:
            race.table.note(name, "left out: not square")
            continue
        for label, formula in formulas(a).items():
            remaining = candidates.get(label) or choices.all_choices(formula.indices)
            candidates[label] = race_formula(race, f"{name} {label}", formula, remaining)
    race.finish()
