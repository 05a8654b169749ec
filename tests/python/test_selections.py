"""argmin, argmax, topk, argtopk, mean and pruning."""

import numpy as np
import pytest
import scipy.sparse as sp
from checks import MATRIX_FORMATS, assert_close, assert_equal, refused, sparse, whole

import fibril as fb

TYPES = [np.bool, np.int8, np.uint32, np.int64, np.uint64, np.float16, np.float32, np.float64]


def ranks(A, count):
    """NaN first, and then from the greatest down. Equal values keep their order."""
    return np.lexsort((-A.astype(np.float64), ~np.isnan(A)))[..., :count]


def top(A, count):
    kept = np.zeros_like(A)
    np.put_along_axis(kept, ranks(A, count), np.take_along_axis(A, ranks(A, count), -1), -1)
    return kept


@pytest.mark.parametrize("shape", [(1, 1), (5, 3), (700, 37), (3, 5000)])
@pytest.mark.parametrize("kind", TYPES)
def test_the_first_best_coordinate_is_numpys(kind, shape, threads):
    A = whole(*shape, density=0.8, dtype=np.int64).astype(kind)
    for name in ("argmin", "argmax"):
        assert_equal(fb.compute(f"a(i) = {name}(j, A(i,j))", A=A), getattr(A, name)(1))
        assert_equal(fb.compute(f"a(j) = {name}(i, A(i,j))", A=A), getattr(A, name)(0))
        assert_equal(
            fb.compute(f"a(i) = {name}(j, A(i,j))", A=A[::-1, ::2]), getattr(A[::-1, ::2], name)(1)
        )


@pytest.mark.parametrize("run", [fb.compute, fb.interpret])
@pytest.mark.parametrize("format", MATRIX_FORMATS)
@pytest.mark.parametrize("fill", [0, 2, -np.inf])
def test_unstored_entries_and_special_values_compete(fill, format, run):
    A = whole(12, 90, density=0.2)
    A[A == 0] = fill
    A[1, [5, 60]], A[2, 7], A[3, 9], A[4], A[5], A[6, :2] = (
        np.nan,
        np.inf,
        -np.inf,
        fill,
        -1,
        [-0.0, 0],
    )
    T = sparse(A, format, fill)
    assert_equal(run("a(i) = argmin(j, A(i,j))", A=T), A.argmin(1))
    assert_equal(run("a(j) = argmax(i, A(i,j))", A=T), A.argmax(0))
    for count in (0, 1, 4, 90):
        assert_equal(run("N(i,r:k) = argtopk(j, r, A(i,j))", A=T, k=count), ranks(A, count))
        assert_equal(run("T(i,j) = topk(j, k, A(i,j))", A=T, k=count), top(A, count))


@pytest.mark.parametrize("count", [2, 10, 300])
@pytest.mark.parametrize("order", ["random", "rising", "equal"])
def test_long_rows(order, count, threads):
    A = np.random.default_rng(0).standard_normal((9, 20_000), np.float32)
    A = {"random": A, "rising": np.sort(A), "equal": A.round()}[order]
    assert_equal(fb.compute("N(i,r:k) = argtopk(j, r, A(i,j))", A=A, k=count), ranks(A, count))
    result = fb.compute("T(i,j) = topk(j, k, A(i,j))", A=A, k=count)
    assert (result.format, result.nnz) == ("ds", 9 * count)
    assert_equal(result, top(A, count))


@pytest.mark.parametrize("format", ["dense", "csr", "csc", "dcsr"])
@pytest.mark.parametrize(
    "program",
    [
        "T(i,j) = topk(j, 5, sum(k, A(i,k) * A(j,k)) * (index(i) != index(j)))",
        "S(i,j) = A(i,k) * A(j,k); T(i,j) = topk(j, 5, where(index(i) == index(j), 0, S(i,j)))",
    ],
)
def test_a_product_is_ranked_a_batch_of_rows_at_a_time(program, format, threads):
    A = whole(1500, 40, density=0.15)
    kernel = fb.compile(program, A=sparse(A, format))
    assert "is never stored whole" in kernel.explain()
    assert_equal(kernel(), top(A @ A.T * (1 - np.eye(1500)), 5))


@pytest.mark.parametrize(
    "program",
    [
        "a(i) = argmin(j, sum(k, (X(i,k) - X(j,k))**2) + 1e9 * (index(i) == index(j)))",
        "T(i,j) = topk(j, 3, X(i,k) * X(j,k))",
        "T(i,j) = topk(j, 3, A(i,k) * A(j,k))",
    ],
)
def test_a_ranked_product_takes_a_small_part_of_its_own_size(program, python):
    """Stored, it would take 1.6 GB or more."""
    script = f"""
        import numpy as np, fibril as fb
        X = np.random.default_rng(0).random((20_000, 4), np.float32)
        operands = {{"X": X}} if "X" in {program!r} else {{"A": fb.tensor(X, "csr")}}
        fb.compute({program!r}, **operands)
        print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
    """
    assert int(python(script, FIBRIL_NUM_THREADS=2)) < 500_000


@pytest.mark.parametrize("format", ["dense", "csr"])
@pytest.mark.parametrize("centres", [3, 100])
def test_the_nearest_centre(centres, format, threads):
    X, C = whole(6000, 12, density=0.3), whole(centres, 12)
    nearest = fb.compute("a(i) = argmin(c, sum(k, (X(i,k) - C(c,k))**2))", X=sparse(X, format), C=C)
    assert_equal(nearest, ((X[:, None] - C) ** 2).sum(2).argmin(1))


def test_selections_stand_anywhere():
    A, x = whole(4, 5, 6), whole(6)
    assert_equal(fb.compute("a(k,i) = argmax(j, A(i,j,k)) + 1", A=A), A.argmax(1).T + 1)
    assert_equal(fb.compute("y(i,j) = x(argmin(k, A(i,j,k)))", A=A, x=x), x[A.argmin(2)])
    assert fb.compute("s = sum(k, topk(k, 2, x(k)))", x=x).item() == np.sort(x)[-2:].sum()
    assert fb.compute("b = argmax(j, argmin(k, A(0,j,k)))", A=A).item() == A[0].argmin(1).argmax()
    counts = fb.compute("h(argmax(k, A(0,j,k)):6) = 1", A=A)
    assert_equal(counts, np.bincount(A[0].argmax(1), minlength=6))


@pytest.mark.parametrize(
    ("program", "message"),
    [
        ("a(i) = argmin(j:0, A(i,j))", r"argmin of nothing: the extent of j is 0.*\n.*\n {9}\^"),
        ("T(i,j) = topk(j, 4, A(i,j))", "cannot take 4 of the 3 values of j; ask for at most 3"),
        ("N(i,r:4) = argtopk(j, r, A(i,j))", "cannot take 4 of the 3 values"),
        ("T(i) = topk(j, 2, A(i,j))", "that index must be on the left"),
        ("N(i,r) = argtopk(j, r, A(i,j))", "nothing gives index r an extent"),
        ("N(r) = argtopk(j, r, A(r,j))", "what is ranked cannot depend on it"),
        ("a = argmax(i, j, A(i,j))", "takes one index and a body"),
        ("a(i) = argmax(j, A(i,j) * 1j)", "complex numbers have no order"),
    ],
)
def test_refusals(program, message):
    with refused(message, (ValueError, TypeError)):
        fb.compute(program, A=whole(2, 3))


def test_the_spellings_that_refusals_show_work():
    assert fb.compute("a = argmin(j:max(size(A,0), 1), A(j))", A=np.zeros(0)).item() == 0
    assert_equal(
        fb.compute("T(i,j) = topk(j, min(4, size(A,1)), A(i,j))", A=whole(2, 3)), whole(2, 3)
    )


@pytest.mark.parametrize("format", MATRIX_FORMATS)
def test_means(format):
    A = whole(6, 8, density=0.4, dtype=np.int16)
    assert_close(fb.compute("m(j) = mean(i, A(i,j))", A=sparse(A, format)), A.mean(0))
    assert_close(fb.compute("m = mean(i, j, A(i,j) > 0)", A=sparse(A, format)), (A > 0).mean())
    assert fb.compute("m = mean(i, j, A(i,j))", A=A.astype(np.float32)).dtype == np.float32


def test_a_tensor_keeps_the_name_of_a_newer_function():
    x, y = whole(4), whole(4, seed=1)
    program = "mean(i) = x(i) * sign(i); r(i) = mean(i) + round(i+0)"
    assert_equal(fb.compute(program, x=x, sign=y, round=y), x * y + y)
    assert_equal(fb.compile(program)(x=x, sign=y, round=y), x * y + y)
    assert_equal(fb.compute("mean(t) = mean(t-1) + x(t)", x=x), x.cumsum())
    gradients = fb.gradient(program, x=x, sign=y, round=y)(np.ones(4), x=x, sign=y, round=y)
    assert_equal(gradients["sign"], x)


@pytest.mark.parametrize("format", MATRIX_FORMATS)
@pytest.mark.parametrize("size", [6, 900])
def test_pruning_drops_the_entries_that_equal_the_fill(size, format, threads):
    A = whole(size, size, density=0.5)
    result = fb.compute("B(i,j) = A(i,j) * (A(i,j) > 2)", A=sparse(A, format), prune=True)
    assert result.nnz == (A > 2).sum()
    assert_equal(result, A * (A > 2))


def test_a_pruned_result_is_never_stored_whole():
    X = whole(3000, 6)
    kernel = fb.compile("G(i,j) = sum(k, (X(i,k) - X(j,k))**2) < 2", X=X, prune=True, format="csc")
    assert "is never stored whole" in kernel.explain()
    result = kernel()
    assert result.format == "ds:1,0"
    squares = (X**2).sum(1)
    assert (
        result.to_scipy() != sp.csc_array(squares[:, None] - 2 * X @ X.T + squares < 2)
    ).nnz == 0


@pytest.mark.parametrize("count", [1, 7, 100])
def test_long_rows_of_a_product_are_ranked_a_window_at_a_time(count, threads):
    Q, P = whole(300, 4), whole(5000, 4, seed=1)
    P[4000] = np.nan
    kernel = fb.compile("N(i,r:k) = argtopk(j, r, Q(i,d) * P(j,d))", Q=Q, P=P, k=count)
    assert " of j at a time" in kernel.explain()
    scores = np.nan_to_num(Q @ P.T, nan=np.inf)
    assert_equal(kernel(), np.argsort(-scores, axis=1, kind="stable")[:, :count])
