"""Formulas over blocks, against the reference interpreter. The tasks run in this process."""

import operator

import dask
import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from checks import assert_close, assert_equal, refused, sparse, whole

import fibril as fb
import fibril.dask as fd

SPMV = "y(i) = A(i,j) * x(j)"


@pytest.fixture(autouse=True)
def _in_this_process():
    with dask.config.set(scheduler="sync"):
        yield


def with_holes(seed):
    """6 x 6, with an empty band of rows and an empty corner."""
    array = whole(6, 6, density=0.6, seed=seed)
    array[2:4] = 0
    array[:2, 3:] = 0
    return array


OPERANDS = {
    "A": (sparse(with_holes(0), "csr"), (2, 3)),
    "B": (sparse(with_holes(1).T, "csc"), 3),
    "W": (sparse(np.where(with_holes(2), with_holes(2), np.inf), "csr", np.inf), (2, 3)),
    "F": (sparse(with_holes(3) + 2, "csr", 2), (2, 3)),
    "T": (sparse(whole(6, 6, 6, density=0.1)), 3),
    "D": (whole(6, 6, seed=4), (3, 2)),
    "E": (whole(6, 6, seed=5), None),
    "x": (whole(6, seed=1), 2),
    "b": (whole(6, seed=2), None),
    "p": (np.array([5, 0, 3, 3, 1, 4]), 3),
    "q": (np.array([9, 0, 3, -7, 1, 4]), 3),
    "u": (np.array([100, 120, -128, 90, 77, 127], np.int8), 2),
    "m": (np.array([0, 0, 1, 0, 0, 1], bool), 2),
    "g": (np.array([0.1, 0.7, 0.3, 0.9, 0.2, 0.6], np.float16), 2),
    "z": (whole(6, seed=3) + 1j * whole(6, seed=4), 2),
    "s": (2.5, None),
    "n": (2, None),
}

PROGRAMS = [
    "y(i) = A(i,j) * x(j) + b(i)",
    "y(i) = exp(sum(j, A(i,j)) / 8) - s",
    "C(i,k) = A(i,j) * B(j,k)",
    "C(i,j) = A(i,j) + B(j,i)",
    "C(i,j) = exp(A(i,j)) + s",
    "C(i,j) = A(i,j) * D(i,k) * E(k,j)",
    "C(i,j) = A(i,j) * tanh(sum(k, D(i,k) * E(k,j)))",
    "M(i,j) = T(i,k,l) * E(k,j) * D(l,j)",
    "t = sum(j, x(j)) * sum(j, x(j))",
    "C(i,j) = D(i,j) * -sum(k, A(i,k)) * sum(k, l, T(i,k,l) * E(l,j))",
    "t = A(i,i)",
    "y(i) = max(j, -abs(A(i,j)) - 1)",
    "y(i) = min(j, abs(A(i,j)) * D(i,j))",
    "y(i) = max(j, sum(k, T(i,j,k)))",
    "y(i) = prod(j, A(i,j))",
    "y(i) = sum(j, F(i,j) + 1)",
    "y(i) = all(j, A(i,j) >= 0) | any(j, B(i,j) > 3)",
    "C(i,k) = min(j, W(i,j) + W(j,k))",
    "top(i) = max(j, D(i,j)); e(i,j) = exp(D(i,j) - top(i)); P(i,j) = e(i,j) / sum(k, e(i,k))",
    "r(i) = b(i) - A(i,j) * x(j); norm = sqrt(sum(i, r(i) ** 2))",
    "y(i) = sum(j, A(i,j) * index(j)) / size(A,1) + index(i)",
    "C(i,j) = where(A(i,j) != 0, x(j), -inf)",
    "d(i) = x(i+1) - x(i)",
    "y(i:9) = F(i-1, 0)",
    "y(i:size(x,0)) = sum(r:3, x(i+r-1) * b(r))",
    "y(i:12) = x(i//2) + x(5-i) + x(i%4)",
    "e(i) = sum(j, F(i,j)) + 1; y(i:8) = e(i-1)",
    "e(i) = x(i) + 1; y(i:8) = e(i-1)",
    "y(i) = x(p(i)) + A(p(i), n())",
    "y(i) = where((q(i) >= 0) & (q(i) < 6), sum(j, D(q(i), j)), 0)",
    "y(i:6) = x(max(j:6, min(p(j), index(i))))",
    "y(t) = cumprod(t, int8(u(t)))",
    "t = u(i) * u(i)",
    "t = sum(i, int8(u(i))) + sum(i, int16(u(i) * u(i)))",
    "y(t) = cumsum(t, uint8(u(t)))",
    "y(t) = cumsum(t, u(t) * u(t))",
    "y(i) = u(i) * n + (m(i) + m(i))",
    "t = sum(i, conj(z(i)) * (1 - 2j))",
    "mean(t) = cumsum(t, x(t)) / (index(t) + 1)",
    "C(i,j) = cumsum(i, cummax(j, A(i,j)))",
    "y(t) = cumprod(t, x(t)) + cummin(t, u(t)) + cummax(t, m(t))",
    "y(i) = sum(j, cumsum(j, A(i,j)) * x(j))",
    "h(t,d) = A(t,d) * h(t-1,d) + D(t,d)",
    "h(d,t) = (b(t) - h(d,t-1)) / 2 + sum(k, T(d,t,k))",
    "h(t) = g(t) * h(t-1) + g(t)",
    "h(t,d) = A(t,d) * where(index(t) == 0, b(d), h(t-1,d)) + D(t,d)",
    "h(d,t) = E(d,t) * where(index(t) > 0, h(d,t-1), x(d)) + b(t)",
    "h(p(e):7) = x(e) + s",
    "h(p(e):3*n) max= x(e)",
    "h(p(i):6, j) min= A(i,j)",
    "Y(p(e):size(D,0), f) = x(e) * D(p(5-e), f)",
    "K(i*size(B,0) + k, j*size(B,1) + l) = A(i,j) * B(k,l)",
    "K(i*size(D,1) + j) = D(i,j)",
    "c(i+j) = x(i) * b(j)",
    "C(i,i) = x(i)",
    "L(i,j) = x(i) * (index(i) == index(j)) - A(i,j)",
    "a(i) = argmin(c, sum(k, (D(i,k) - E(c,k)) ** 2))",
    "a(j) = argmax(i, A(i,j))",
    "a = argmax(i, x(i))",
    "C(i,j) = topk(j, 2, sum(k, A(i,k) * A(j,k)))",
    "N(i,r:n) = argtopk(j, r, -D(i,j))",
    "c(j) = mean(i, A(i,j)); v(j) = mean(i, (A(i,j) - c(j)) ** 2)",
    "C(i,j) = A(p(i), p(j))",
    "y(i) = softplus(x(i)) + atan2(x(i), b(i)) * sign(x(i))",
]


def operands_of(program):
    names = fb.compile(program).inputs
    plain = {name: OPERANDS[name][0] for name in names}
    chunks = {name: OPERANDS[name][1] for name in names}
    return plain, {n: fd.split(own, chunks[n]) if chunks[n] else own for n, own in plain.items()}


@pytest.mark.parametrize("program", PROGRAMS)
def test_blocks_give_what_the_whole_gives(program):
    plain, blocked = operands_of(program)
    expected = fb.interpret(program, **plain)
    lazy = fd.compute(program, **blocked)
    result = lazy.compute()
    assert lazy.shape == expected.shape
    assert lazy.dtype == result.dtype == expected.dtype
    assert_close(result, expected.to_numpy())


def test_empty_blocks_have_no_tasks():
    A = fd.split(sparse(np.eye(8), "csr"), 2)
    square = fd.compute("C(i,k) = A(i,j) * A(j,k)", A=A)
    assert square.positions == A.positions == [(n, n) for n in range(4)]
    assert len(dask.optimize(square)[0].__dask_graph__()) == 8
    assert square.compute().nnz == 8
    upper = fd.compute("C(i,j) = A(i,j) * (index(i) < 3)", A=A, format="csr")
    assert upper.compute().format == "ds"
    meeting = fd.compute(
        "C(i,j) = A(i,j) * B(i,j)", A=A, B=sparse(np.eye(8, k=1) + np.diag([1] + [0] * 7))
    )
    assert len(meeting.positions) == 4
    assert meeting.drop_empty().positions == [(0, 0)]


@pytest.mark.parametrize("body", ["exp(A(i,j)) - 1", "2 * (A(i,j) > 1)", "min(A(i,j), 3) ** 2"])
def test_a_block_is_empty_by_the_rules_of_the_language(body):
    program, A = f"C(i,j) = {body}", sparse(2 * np.eye(4), "csr")
    lazy = fd.compute(program, A=fd.split(A, 2))
    assert lazy.positions == [(0, 0), (1, 1)]
    assert_close(lazy.compute(), fb.interpret(program, A=A).to_numpy())


def test_partial_results_meet_in_a_tree():
    total = fd.compute("t = x(i)", x=fd.split(np.arange(64), 1))
    tasks = total.__dask_graph__().values()
    assert max(len(task.dependencies) for task in tasks) == 4
    assert total.compute().item() == 2016


def test_only_the_scan_that_is_cut_takes_a_carry():
    A = whole(4, 4)
    result = fd.compute("C(i,j) = cumsum(i, cummax(j, A(i,j)))", A=fd.split(A, (2, -1)))
    assert_equal(result.compute(), np.maximum.accumulate(A, 1).cumsum(0))


def test_a_carry_survives_factors_whose_product_overflows():
    a, b = np.full(8, 1e200), np.array([0.0] * 7 + [1.0])
    h = fd.compute("h(t) = a(t) * h(t-1) + b(t)", a=fd.split(a, 4), b=b)
    assert_equal(h.compute(), b)
    x = np.array([1, 0, 1e200, 1e200])
    assert_equal(fd.compute("y(t) = cumprod(t, x(t))", x=fd.split(x, 2)).compute(), [1, 0, 0, 0])


def test_a_float32_carry_does_not_drift_over_many_blocks():
    x = np.full(400, 2**-24, np.float32)  # each is lost when added to 1
    x[0] = 1
    y = fd.compute("y(t) = cumsum(t, x(t))", x=fd.split(x, 1)).compute()
    assert y.dtype == np.float32
    assert_close(y, np.cumsum(x, dtype=np.float64), 1e-7)


@pytest.mark.parametrize("program", ["t = a(i) * b(i)", "t = where(s, sum(i, a(i) * b(i)), 0)"])
def test_only_the_whole_total_of_bytes_must_fit_int32(program):
    a = np.full(400_000, 127, np.int8)
    b = np.where(np.arange(400_000) < 200_001, a, -a)
    extra = {"s": True} if "where" in program else {}
    total = fd.compute(program, a=fd.split(a, 200_000), b=b, **extra).compute()
    assert (total.item(), total.dtype) == (2 * 127**2, np.int32)
    with refused("int32|division"):
        fd.compute(program, a=fd.split(a, 100_000), b=a, **extra).compute()


@pytest.mark.parametrize("make", [np.array, sp.csr_array, fb.tensor])
@pytest.mark.parametrize("chunks", [2, -1])
def test_a_graph_holds_a_snapshot(make, chunks):
    A = with_holes(0)
    source = make(A.copy())
    split, copied = fd.split(source, chunks), fd.compute("B(i,j) = A(i,j)", A=source)
    blocks = fd.from_blocks({(0, 0): source}, -1, A.shape, format="dense")
    (source.data if sp.issparse(source) else np.asarray(source))[...] = 7
    for lazy in (split, copied, blocks):
        first = lazy.compute()
        assert_equal(first, A)
        fb.compute("B(i,j) = 2 * A(i,j)", A=first, out=first)
        assert_equal(lazy.compute(), A)


@pytest.mark.parametrize("name", ["eq", "ne", "lt", "le", "gt", "ge"])
@pytest.mark.parametrize("format", ["dense", "csr"])
def test_comparisons_are_lazy_masks(name, format):
    compare, A, row = getattr(operator, name), with_holes(0), whole(6)
    lazy = fd.split(fb.tensor(A, format), (2, 3))
    for other, plain in [(0, 0), (row, row), (fd.split(A.T, 4), A.T), (da.from_array(row, 4), row)]:
        for mask, expected in [
            (compare(lazy, other), compare(A, plain)),
            (compare(other, lazy), compare(plain, A)),
        ]:
            assert isinstance(mask, fd.BlockTensor)
            np.testing.assert_array_equal(A[mask], A[expected], strict=True)
            assert_equal(mask.compute(), expected)


def test_masks_combine_and_scalars_have_a_truth():
    x = fd.split(np.arange(6), 2)
    assert_equal((~(x < 1) & (x != 3) | (x == 0)).compute(), np.arange(6) != 3)
    total = fd.compute("t = x(i)", x=x)
    assert total == 15
    assert not total > 15
    with refused(r"any\(\)", TypeError):
        bool(x == x)
    with pytest.raises(TypeError, match="unhashable"):
        hash(x)


def test_an_unstored_factor_meets_an_infinite_carry():
    a, b = sparse([1.0, 1, 0, 1]), np.array([1, np.inf, 1, 1])
    h = fd.compute("h(t) = a(t) * h(t-1) + b(t)", a=fd.split(a, 2), b=b)
    assert_equal(h.compute(), [1, np.inf, np.nan, np.nan])


def test_results_are_operands_and_arrays():
    A, x = with_holes(0), whole(6)
    y = fd.compute(SPMV, A=fd.split(sparse(A), 2), x=da.from_array(x, 4)).persist()
    assert_equal(fd.compute(SPMV, A=A, x=y).compute(), A @ A @ x)
    np.testing.assert_array_equal((y.to_dask_array() + 1).compute(), A @ x + 1)
    total = fd.compute("t = y(i)", y=y)
    assert_equal(fd.compute("z(i) = x(i) * t", x=x, t=total).compute(), x * (A @ x).sum())
    assert (
        fd.compute("z = t + 1", t=da.from_array(x, 4).sum()).to_dask_array().compute()
        == x.sum() + 1
    )
    again = fd.split(fd.split(sparse(A), 2), ([1, 5], -1))
    assert again.chunks == ((1, 5), (6,))
    assert_equal(again.compute(), A)


def test_options():
    x = fd.split(np.arange(5), 2)
    program = "d(i) = x(i-1); t = sum(i, d(i))"
    d, t = fd.compute(program, x=x, extents={"i": 7}, outputs=["d", "t"], dtype="float32")
    d, t = dask.compute(d, t)
    assert_equal(d, [0, 0, 1, 2, 3, 4, 0])
    assert (t.item(), t.dtype) == (10, np.float32)
    assert_equal(fd.compute("y(i) = out(i) + sum(i)", out=x, sum=x).compute(), [0, 2, 4, 6, 8])


def test_tensors_with_nothing_in_them():
    assert fd.compute("t = max(i, x(i))", x=fd.split(np.zeros(0), 3)).compute().item() == -np.inf
    nothing = fd.from_blocks({}, 2, (4, 4))
    assert fd.compute("C(i,j) = 2 * A(i,j)", A=nothing).compute().nnz == 0
    assert fd.compute("t = A(i,j)", A=nothing).compute().item() == 0


def test_refusals(tmp_path):
    A, x = fd.split(sparse(with_holes(0)), 2), fd.split(np.ones(5), 2)
    with refused("index j has two sizes: 6 in A"):
        fd.compute(SPMV, A=A, x=x)
    with refused("out is not an option"):
        fd.compute("t = x(i)", x=x, out=np.zeros(()))
    with refused("its fill depends on values"):
        fd.compute("C(i,j) = A(i,j) + t; y(i:8) = C(i-1,0)", A=A, t=fd.compute("t = x(i)", x=x))
    with refused("outside|range"):
        fd.compute("y(i) = x(p(i))", x=x, p=fd.split(np.array([0, 5]), 1)).compute()
    with refused("add up to 4"):
        fd.split(np.ones(5), [[2, 2]])
    with refused("not a position"):
        fd.from_blocks({(2,): np.ones(2)}, 2, (4,))
    with refused(r"block \(1,\) has the shape \(3,\)"):
        fd.from_blocks({(1,): dask.delayed(np.ones)(3)}, 2, (4,)).compute()
    with refused("is dense; give format"):
        fd.from_blocks({(1,): np.ones(2)}, 2, (4,)).compute()
    with refused("no file matches", OSError):
        fd.read(tmp_path / "*.tns", (4, 4), 2)
    (tmp_path / "a.tns").write_text("0 1 2.0\n")
    with refused("must number alike"):
        fd.read(tmp_path / "*.tns", (4, 4), 2).compute()


def test_fibril_alone_does_not_import_dask(python):
    assert python("import sys, fibril; print('dask' in sys.modules)") == "False"


@pytest.mark.parametrize(
    "program",
    [
        "C(i,j) = D(i,j) * (D(i,j) > 1)",
        "C(i,k) = A(i,j) * B(j,k) * 0",
        "C(i,j) = cumsum(j, A(i,j))",
        "y(i) = relu(sum(j, D(i,j)))",
    ],
)
def test_pruning(program):
    plain, split = operands_of(program)
    expected = fb.interpret(program, **plain).to_numpy()
    result = fd.compute(program, **split, prune=True).compute()
    assert_equal(result, expected)
    assert result.nnz == np.count_nonzero(expected)
