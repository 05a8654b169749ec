"""The kernels that Onyx was measured on, and the primitives in their graphs."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import fibril as fb

SPMV = "x(i) = B(i,j) * c(j)"
SPMSPM = "X(i,j) = B(i,k) * C(k,j)"
SDDMM = "X(i,j) = B(i,j) * C(i,k) * D(j,k)"
INNER = "x = B(i,j,k) * C(i,j,k)"
TTV = "X(i,j) = B(i,j,k) * c(k)"
TTM = "X(i,j,k) = B(i,j,l) * C(k,l)"
MTTKRP = "X(i,j) = B(i,k,l) * C(j,k) * D(j,l)"
PLUS3 = "X(i,j) = B(i,j) + C(i,j) + D(i,j)"

# As in Table 1 of the SAM paper, which has one more dropper in MTTKRP.
KINDS = ("scan", "repeat", "intersect", "union", "alu", "reduce", "write", "array", "drop")
COUNTS = [
    (SPMV, "ij", "B2 c1", (3, 1, 1, 0, 1, 1, 2, 2, 1)),
    (SPMSPM, "ijk", "B2 C2", (4, 2, 1, 0, 1, 1, 3, 2, 2)),
    (SPMSPM, "ikj", "B2 C2", (4, 2, 1, 0, 1, 1, 3, 2, 1)),
    (SPMSPM, "kij", "B2 C2", (4, 2, 1, 0, 1, 1, 3, 2, 0)),
    (SDDMM, "ijk", "B2 C2 D2", (6, 3, 3, 0, 2, 1, 3, 3, 2)),
    (INNER, "ijk", "B3 C3", (6, 0, 3, 0, 1, 3, 1, 2, 0)),
    (TTV, "ijk", "B3 c1", (4, 2, 1, 0, 1, 1, 3, 2, 2)),
    (TTM, "ijkl", "B3 C2", (5, 3, 1, 0, 1, 1, 4, 2, 3)),
    (MTTKRP, "ijkl", "B3 C2 D2", (7, 5, 3, 0, 2, 2, 3, 3, 2)),
    ("x(i) = b(i) - C(i,j) * d(j)", "ij", "b1 C2 d1", (4, 1, 1, 1, 2, 1, 2, 3, 1)),
    ("x(i) = b * C(j,i) * d(j) + e * f(i)", "ij", "b0 C2 d1 e0 f1", (4, 4, 1, 1, 4, 1, 2, 5, 1)),
    ("X(i,j) = B(i,j) + C(i,j)", "ij", "B2 C2", (4, 0, 0, 2, 1, 0, 3, 2, 0)),
    (PLUS3, "ij", "B2 C2 D2", (6, 0, 0, 2, 2, 0, 3, 3, 0)),
    ("X(i,j,k) = B(i,j,k) + C(i,j,k)", "ijk", "B3 C3", (6, 0, 0, 3, 1, 0, 4, 2, 0)),
]


def random_array(rng, *shape):
    """Small whole numbers, so that sums are exact, of which two thirds are zero."""
    return np.asarray(rng.integers(1, 10, shape) * (rng.random(shape) < 0.33 if shape else 1))


def simulate(program, order, **operands):
    """With every level compressed."""
    tensors = {
        name: fb.tensor(value, format="s" * value.ndim or None) for name, value in operands.items()
    }
    return fb.simulate(program, order=order, fuse=True, **tensors)


@pytest.mark.parametrize(("program", "order", "ranks", "counts"), COUNTS)
def test_primitive_counts(program, order, ranks, counts):
    rng = np.random.default_rng(0)
    operands = {name: random_array(rng, *[6] * int(rank)) for name, rank in ranks.split()}
    run = simulate(program, order, **operands)
    assert {kind: run.primitives[kind] for kind in KINDS} == dict(zip(KINDS, counts, strict=True))
    assert_array_equal(run.output.to_numpy(), fb.interpret(program, **operands).to_numpy())


@pytest.mark.parametrize("shape", [(8, 37, 10), (28, 35, 54)])
def test_tensor_kernels(shape):
    rng = np.random.default_rng(1)
    B, other = random_array(rng, *shape), random_array(rng, *shape)
    C, D = random_array(rng, 16, shape[1]), random_array(rng, 16, shape[2])
    for run, expected in [
        (simulate(TTV, "ijk", B=B, c=D[0]), B @ D[0]),
        (simulate(TTM, "ijkl", B=B, C=D), B @ D.T),
        (simulate(INNER, "ijk", B=B, C=other), (B * other).sum()),
        (simulate(MTTKRP, "ijkl", B=B, C=C, D=D), np.einsum("ikl,jk,jl->ij", B, C, D)),
    ]:
        assert_array_equal(run.output.to_numpy(), expected)


@pytest.mark.parametrize(
    "name",
    [
        "bcsstm26",
        "west2021",
        *(
            pytest.param(name, marks=pytest.mark.full)
            for name in ("adder_dcop_05", "G30", "G42", "lp_25fv47", "tols4000", "watt_2")
        ),
    ],
)
def test_matrix_kernels(data_folder, name):
    rng = np.random.default_rng(2)
    B = sp.csr_array(fb.read(data_folder / "data" / "matrices" / f"{name}.mtx.gz").to_scipy())
    B.data = rng.integers(1, 10, B.nnz).astype(float)
    rows, columns = B.shape
    C, D = (B[:, np.roll(np.arange(columns), shift)] for shift in (1, 2))
    for run, expected in [
        (simulate(PLUS3, "ij", B=B, C=C, D=D), B + C + D),
        (simulate("X(i,j) = B(i,j) * C(i,j)", "ij", B=B, C=C), B * C),
        (simulate(SPMSPM, "ikj", B=B, C=C.T), B @ C.T),
    ]:
        assert (run.output.to_scipy() != expected).nnz == 0

    c = random_array(rng, columns)
    assert_array_equal(simulate(SPMV, "ij", B=B, c=c).output.to_numpy(), B @ c)

    U, V = rng.random((rows, 4)), rng.random((columns, 4))
    sampled = fb.simulate(SDDMM, order="ijk", fuse=True, locate=True, B=B, C=U, D=V).output
    assert_allclose(abs(sampled.to_scipy() - B * (U @ V.T)).max(), 0, atol=1e-12)
