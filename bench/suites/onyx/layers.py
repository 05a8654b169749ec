"""A GCN layer and a masked softmax on the Cora graph, in BFloat16, against SciPy's float64."""

import dataclasses
import math

import numpy as np
import scipy.sparse as sp

import fibril as fb
from bench.harness import data
from bench.harness.run import Run
from bench.harness.table import Table
from bench.suites.onyx import chip, rounding
from bench.suites.onyx.rounding import UNIT, growth

GCN = """
T(j,f) = X(j,k) * W(k,f)
S(i,f) = A(i,j) * T(j,f)
H(i,f) = relu(S(i,f) + b(f))
"""
# A reducer only adds, so no row's maximum is taken out before the exponential.
SOFTMAX = """
S(i,j) = M(i,j) * Q(i,k) * K(j,k)
E(i,j) = M(i,j) * exp(S(i,j))
z(i) = E(i,j)
P(i,j) = E(i,j) / z(i)
"""
HIDDEN = 16
HEAD = 8
EXP_ERROR = 0.009  # The most relative error of the chip's exponential.
LOG_UNIT = -math.log1p(-UNIT)


def load_pattern(run: Run, name: str) -> sp.csr_array:
    path = data.files(dataclasses.replace(run, cases=[name], cases_seen=set()), "matrices")[name]
    return (data.load_matrix(path) != 0).astype(float)


def load_graph(run: Run) -> sp.csr_array:
    """With a loop at every node."""
    edges = load_pattern(run, "cora")
    return sp.csr_array((edges + sp.eye_array(edges.shape[0])) != 0).astype(float)


def row_counts(matrix: sp.csr_array) -> np.ndarray:
    return np.diff(matrix.indptr)


def compressed(**matrices: object) -> dict[str, fb.Tensor]:
    return {name: fb.tensor(matrix, format="ss") for name, matrix in matrices.items()}


def gcn(run: Run) -> dict[str, object]:
    graph, X = load_graph(run), load_pattern(run, "cora_features")
    scale = sp.diags_array(row_counts(graph) ** -0.5)
    A = sp.csr_array(scale @ graph @ scale)
    rng = np.random.default_rng(0)
    # Each channel has one sign: no sum cancels, and the ReLU clears half of the result.
    signs = np.resize([1, -1], HIDDEN)
    W = signs * rng.uniform(0.5, 1.5, (X.shape[1], HIDDEN))
    b = signs * rng.uniform(0.5, 1.5, HIDDEN)
    timed = chip.simulate(GCN, fuse=False, b=b, **compressed(A=A, X=X, W=W))

    # A sum of n products rounds two operands, one product and n - 1 partial sums.
    T = X @ W
    most_T = (1 + growth(row_counts(X) + 2))[:, None] * np.abs(T)
    most_S = (1 + growth(row_counts(A) + 1))[:, None] * (A @ most_T)
    exact = A @ T + b
    bound = (1 + UNIT) * (most_S + (1 + UNIT) * np.abs(b)) - np.abs(exact)
    actual = timed.result.output.astype("float64").to_numpy()
    cells = rounding.compare(run, "gcn", actual, np.maximum(exact, 0), bound * (exact > 0))
    return cells | timed.cells()


def softmax(run: Run) -> dict[str, object]:
    M = load_graph(run)
    rng = np.random.default_rng(0)
    Q, K = rng.uniform(-1, 1, (2, M.shape[0], HEAD))
    timed = chip.simulate(SOFTMAX, fuse=False, **compressed(M=M, Q=Q, K=K))

    rows, columns = M.tocoo().coords
    terms = Q[rows] * K[columns]
    scores = terms.sum(axis=1)
    exact = np.exp(scores) / np.add.reduceat(np.exp(scores), M.indptr[:-1])[rows]
    # These errors are of logarithms.
    of_score = growth(HEAD + 2) * np.abs(terms).sum(axis=1)
    of_power = of_score - math.log1p(-EXP_ERROR)
    of_sum = np.maximum.reduceat(of_power, M.indptr[:-1]) + (row_counts(M) - 1) * LOG_UNIT
    of_division = 2 * LOG_UNIT  # A rounded reciprocal, and a product.
    bound = exact * np.expm1(of_power + of_sum[rows] + of_division)
    places, actual = chip.entries_of(timed.result.output)
    if not np.array_equal(places, np.ravel_multi_index((rows, columns), M.shape)):
        run.fail("softmax: wrong pattern")
        return timed.cells()
    return rounding.compare(run, "softmax", actual, exact, bound) | timed.cells()


LAYERS = {"gcn": gcn, "softmax": softmax}


def measure(run: Run) -> None:
    table = Table(run, "Layers on Cora, in BFloat16", rounding.COLUMNS | chip.COLUMNS)
    for name in run.select(LAYERS):
        table.add(name, LAYERS[name](run))
    chip.judge_compiling(table)
    table.finish()
