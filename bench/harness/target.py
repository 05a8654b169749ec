"""Summarises ratios beside their target."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass

from bench.harness.table import Table


@dataclass(frozen=True)
class Target:
    """The least acceptable ratios. With neither, the ratios are only reported."""

    geomean: float | None = None
    worst: float | None = None


def summarise(table: Table, label: str, ratios: Mapping[str, float | None], target: Target) -> None:
    """A case whose ratio is None could not be measured, which leaves the target open."""
    known = {case: ratio for case, ratio in ratios.items() if ratio is not None}
    if not known:
        if ratios:
            table.conclude(f"{label}: not measured")
        return
    geomean = statistics.geometric_mean(known.values())
    worst_case = min(known, key=known.__getitem__)
    worst = known[worst_case]
    text = f"{label}: geomean {geomean:.2f} / worst {worst:.2f} ({worst_case})"
    met = None
    if target != Target():
        met = geomean >= (target.geomean or 0) and worst >= (target.worst or 0)
        bounds = (f"{bound:.3g}" if bound else "-" for bound in (target.geomean, target.worst))
        text += f"; target {' / '.join(bounds)}: {'met' if met else 'MISSED'}"
    if len(known) < len(ratios):
        met = None
        text += f" on ONLY {len(known)} of {len(ratios)} cases"
    table.conclude(text, label=label, geomean=geomean, worst=worst, met=met)
