"""Cycles beside those of the reference simulator, on its own inputs."""

import csv

import fibril as fb
from bench.harness import data
from bench.harness.run import Run
from bench.harness.table import Table
from bench.suites.sam import operands

MOST_OVER = 0.10  # For our own graphs.
MOST_APART = 0.05  # For Custard's.


def parse_formats(text: str) -> dict[str, str]:
    """The reference writes `ss:1,0` as `ss10`."""
    codes = dict(item.split("=") for item in text.split(","))
    return {
        name: f"{code[: len(code) // 2]}:{','.join(code[len(code) // 2 :])}"
        for name, code in codes.items()
    }


def measure(run: Run) -> None:
    sam = data.root() / "sam"
    listing = sam / "cases" / "cycles.tsv"
    if not listing.is_file():
        raise data.MissingDataError(f"{listing} is missing; set FIBRIL_DATA")
    with listing.open(newline="") as lines:
        rows = {row["case"]: row for row in csv.DictReader(lines, delimiter="\t")}
    change = "{:+.1%}".format
    columns = {"reference": str, "ours": str, "over": change, "imported": str, "apart": change}
    table = Table(run, "Cycles of our graph, and of Custard's, with unbounded queues", columns)
    for name in run.select(rows):
        row = rows[name]
        program, reference = row["program"], int(row["cycles"])
        formats = parse_formats(row["formats"])
        result = formats.pop(program[0])
        tensors = {
            tensor: fb.read(next((listing.parent / name).glob(f"{tensor}.*")), format=levels)
            for tensor, levels in formats.items()
        }
        runs = [fb.simulate(program, order=row["order"], format=result, fuse=True, **tensors)]
        cells = {"ours": runs[0].cycles, "over": runs[0].cycles / reference - 1}
        if row["graph"]:
            runs.append(fb.simulate_graph(sam / "graphs" / row["graph"], **tensors))
            cells |= {"imported": runs[1].cycles, "apart": runs[1].cycles / reference - 1}
        if not all(operands.is_right(each, program, tensors) for each in runs):
            run.fail(f"{name}: wrong values")
        table.add(name, {"reference": reference, **cells})
    if table.rows:
        over = max(row["over"] for row in table.rows)
        apart = max(abs(row.get("apart", 0)) for row in table.rows)
        for label, worst, most in (("over", over, MOST_OVER), ("apart", apart, MOST_APART)):
            verdict = f"allowed {most:.0%}: {'met' if worst <= most else 'MISSED'}"
            table.conclude(f"at most {worst:.1%} {label}; {verdict}", met=worst <= most)
    table.finish()
