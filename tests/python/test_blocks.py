"""Results that are written as BSR, in place."""

import numpy as np
import pytest
import scipy.sparse as sp

import fibril as fb

SIZE = 96


def blocks(sides, seed):
    random = np.random.default_rng(seed)
    kept = random.random((SIZE // sides[0], SIZE // sides[1])) < 0.2
    np.fill_diagonal(kept, True)
    return np.kron(kept, np.ones(sides)) * random.integers(1, 9, (SIZE, SIZE))


PROGRAMS = {
    "B(i,j) = 2 * A(i,j) + 1": lambda a, c: 2 * a + 1,
    "B(i,j) = A(i,j) * (index(i) - index(j))": lambda a, c: a * np.subtract(*np.indices(a.shape)),
    "B(i,j) = A(i,j) - C(i,j)": lambda a, c: a - c,
    "B(i,j) = A(i,j) * C(i,j)": lambda a, c: a * c,
    "B(j,i) = A(i,j)": lambda a, c: a.T,
    "B(i,j) = A(i,j) + C(j,i)": lambda a, c: a + c.T,
    "B(i,j) = A(i,j) * sum(k, A(i,k))": lambda a, c: a * a.sum(1, keepdims=True),
    "T(i,j) = A(i,j) + C(i,j); B(i,j) = T(i,j) * sum(k, T(i,k))": lambda a, c: (
        (a + c) * (a + c).sum(1, keepdims=True)
    ),
}


@pytest.mark.parametrize("format", [None, "bsr(8,8)", "csr", "bsr(4,2)"])
@pytest.mark.parametrize("program", PROGRAMS)
def test_blocks_are_written_in_place(program, format):
    a, c = blocks((8, 8), 1), blocks((8, 8), 2)
    operands = {"A": sp.bsr_array(a, blocksize=(8, 8)), "C": fb.tensor(c, "bsr(8,8)")}
    operands = {name: own for name, own in operands.items() if f"{name}(" in program}
    kernel = fb.compile(program, format=format, **operands)
    B = kernel()
    assert np.array_equal(B.to_numpy(), PROGRAMS[program](a, c))
    assert B.format == {None: "bsr(8,8)", "csr": "ds"}.get(format, format)
    assert format not in (None, "bsr(8,8)") or "convert" not in kernel.explain()


@pytest.mark.parametrize("sides", [(3, 16), (4, 1), (1, 1)])
def test_a_transpose_turns_the_blocks(sides):
    a = blocks(sides, 3)
    B = fb.compute("B(j,i) = -A(i,j)", A=sp.bsr_array(a, blocksize=sides))
    assert np.array_equal(B.to_numpy(), -a.T)
    assert sides != (3, 16) or B.format == "bsr(16,3)"


def test_a_mask_of_blocks_stores_only_its_entries():
    a = blocks((4, 4), 4)
    assert (fb.tensor(a, "bsr(4,4)") > 5).nnz == (a > 5).sum()


@pytest.mark.parametrize("format", ["bsr(4,4)", "csr"])
def test_out_may_hold_the_zeros_of_the_blocks(format):
    A = fb.tensor(np.eye(8), "bsr(4,4)")
    out = fb.compute("B(i,j) = A(i,j)", A=A, format=format).copy()
    fb.compute("B(i,j) = 2 * A(i,j)", A=A, out=out)
    assert out.nnz == 32
    assert np.array_equal(out.to_numpy(), 2 * np.eye(8))
