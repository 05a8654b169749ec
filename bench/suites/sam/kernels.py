"""The cycles of the eight kernels that Onyx was measured on."""

import numpy as np

import fibril as fb
from bench.harness import data
from bench.harness.run import Run
from bench.harness.table import Table
from bench.suites.sam import operands

DENSITY = 0.33
FACTOR_ROWS = 16
SHAPES = {"8x37x10": (8, 37, 10), "28x35x54": (28, 35, 54)}


def cycles(run: Run, program: str, order: str, **tensors: fb.Tensor) -> int:
    result = fb.simulate(program, order=order, fuse=True, **tensors)
    if not operands.is_right(result, program, tensors):
        run.fail(f"{program}: wrong values")
    return result.cycles


def measure_tensors(run: Run) -> None:
    columns = dict.fromkeys(("TTV", "TTM", "InnerProd", "MTTKRP"), str)
    table = Table(run, "Cycles on random tensors, 67% sparse", columns)
    for name in run.select(SHAPES):
        shape = SHAPES[name]
        B, other = (operands.random(*shape, density=DENSITY, seed=seed) for seed in (0, 1))
        C, D = (operands.random(FACTOR_ROWS, size, density=DENSITY) for size in shape[1:])
        c = operands.random(shape[2], density=DENSITY)
        cells = {
            "TTV": cycles(run, "X(i,j) = B(i,j,k) * c(k)", "ijk", B=B, c=c),
            "TTM": cycles(run, "X(i,j,k) = B(i,j,l) * D(k,l)", "ijkl", B=B, D=D),
            "InnerProd": cycles(run, "x = B(i,j,k) * C(i,j,k)", "ijk", B=B, C=other),
            "MTTKRP": cycles(run, "X(i,j) = B(i,k,l) * C(j,k) * D(j,l)", "ijkl", B=B, C=C, D=D),
        }
        table.add(name, cells)
    table.finish()


def measure_matrices(run: Run) -> None:
    columns = dict.fromkeys(("ElemAdd3", "SpMV", "SpM*SpM", "ElemMult"), str)
    title = "Cycles on real matrices, and copies with shifted columns; SpM*SpM is in order ikj"
    table = Table(run, title, columns)
    for name, matrix in data.matrices(run, "onyx"):
        matrix.data = np.ceil(4 * matrix.data)
        shifted = [matrix[:, np.roll(np.arange(matrix.shape[1]), shift)] for shift in range(3)]
        B, C, D = (fb.tensor(each, format="ss") for each in shifted)
        c = operands.random(matrix.shape[1], density=DENSITY)
        cells = {
            "ElemAdd3": cycles(run, "X(i,j) = B(i,j) + C(i,j) + D(i,j)", "ij", B=B, C=C, D=D),
            "SpMV": cycles(run, "x(i) = B(i,j) * c(j)", "ij", B=B, c=c),
            "SpM*SpM": cycles(run, "X(i,j) = B(i,k) * C(j,k)", "ikj", B=B, C=C),
            "ElemMult": cycles(run, "X(i,j) = B(i,j) * C(i,j)", "ij", B=B, C=C),
        }
        table.add(name, cells)
    table.finish()


def measure(run: Run) -> None:
    measure_tensors(run)
    measure_matrices(run)
