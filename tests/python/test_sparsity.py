"""Unstored entries: their meaning, their fills, and the work and memory that they save."""

import numpy as np
import pytest
import scipy.sparse as sp
from checks import MATRIX_FORMATS, assert_close, assert_equal, entries, refused, sparse, whole

import fibril as fb

inf, nan = np.inf, np.nan
A, B = whole(37, 37, density=0.15), whole(37, 37, density=0.15, seed=1)
UNBLOCKED = ["csr", "csc", "dcsr", "coo"]
HUGE = 2**40


@pytest.mark.parametrize("constant", [[], ["A"]], ids=["plain", "constant"])
@pytest.mark.parametrize("format", UNBLOCKED)
@pytest.mark.parametrize("columns", [(), (17,)], ids=["vector", "matrix"])
def test_unstored_zero_cancels_inf_and_nan(format, constant, columns):
    matrix = sp.csr_array(whole(300, 200, density=0.03))
    matrix.data[::7] = 0
    x = whole(200, *columns)
    x[[0, 50, 199]] = np.reshape([nan, inf, -inf], (3, *[1] * len(columns)))
    program = "y(i,k) = A(i,j) * x(j,k)" if columns else "y(i) = A(i,j) * x(j)"
    kernel = fb.compile(program, A=fb.tensor(matrix, format), x=x, constant=constant)
    assert_equal(kernel(), matrix @ x)


@pytest.mark.parametrize("run", [fb.compute, fb.interpret], ids=["compiled", "interpreted"])
def test_stored_zero_follows_ieee(run):
    a = fb.from_coo([[0, 1]], [0.0, 2.0], (3,))
    assert_equal(run("y(i) = a(i) * b(i)", a=a, b=np.full(3, inf)), [nan, inf, 0])
    assert_equal(run("y(i) = a(i) / b(i)", a=a, b=np.zeros(3)), [nan, inf, 0])
    assert_equal(run("y(i) = a(i) * s", a=a, s=nan), [nan, nan, 0])
    assert_equal(run("y(i) = b(i) / a(i)", a=a, b=np.ones(3)), [inf, 0.5, inf])
    assert_equal(run("y(i) = a(i) * b(i) + 1", a=a, b=np.full(3, nan)), [nan, nan, 1])


@pytest.mark.parametrize("format", UNBLOCKED)
@pytest.mark.parametrize("special", [1.0, inf, -inf, nan])
def test_min_plus(format, special):
    weights = np.where(A != 0, A, inf)
    kernel = fb.compile("e(j) = min(i, d(i) + W(i,j))", W=sparse(weights, format, inf), d=whole(37))
    for distances in (whole(37), np.r_[whole(36), special], whole(37, seed=1)):
        assert_equal(kernel(d=distances), (distances[:, None] + weights).min(0))


def test_min_plus_sees_a_nan_written_in_place():
    distances = np.zeros(37)
    weights = sparse(np.where(A != 0, A, inf), "csr", inf)
    kernel = fb.compile("e(i) = min(j, W(i,j) + d(j))", W=weights, d=distances, constant=["W"])
    assert not np.isnan(kernel().to_numpy()).any()
    distances[3] = nan
    assert_equal(kernel(), np.full(37, nan))


def test_min_plus_matrix_product_stays_sparse():
    weights = np.where(A != 0, A, inf)
    expected = (weights[:, :, None] + weights).min(1)
    W = sparse(weights, "csr", inf)
    result = fb.compute("D(i,k) = min(j, W(i,j) + W(j,k))", W=W, format="csr")
    assert_equal(result, expected)
    assert (result.fill, result.nnz) == (inf, np.isfinite(expected).sum())


@pytest.mark.parametrize("format", MATRIX_FORMATS)
def test_boolean_semiring(format):
    result = fb.compute("R(i,k) = any(j, G(i,j) & G(j,k))", G=sparse(A != 0, format))
    assert result.dtype == bool
    assert_equal(result, (A != 0) @ (A != 0))


@pytest.mark.parametrize("name", ["sum", "prod", "min", "max", "any", "all"])
@pytest.mark.parametrize("fill", [0, 2, nan])
def test_reductions_count_the_fill(name, fill):
    stored = np.array([[1.0, 0, 3], [0, 0, 0], [-1, -2, -4]])
    tensor = fb.from_coo(stored.nonzero(), stored[stored != 0], (3, 3), "csr", fill)
    expected = getattr(np, name)(np.where(stored != 0, stored, fill), axis=0)
    assert_equal(fb.compute(f"y(j) = {name}(i, A(i,j))", A=tensor), expected)


def test_read_outside_gives_the_fill():
    assert_equal(fb.compute("y(i:5) = a(i-1)", a=sparse([1, 7, 2], fill=7)), [7, 1, 7, 2, 7])


@pytest.mark.parametrize("fuse", [None, True, False])
def test_read_outside_an_intermediate_gives_zero_in_every_format(fuse):
    program, a = "p(i) = a(i) + 1; y(i:4) = p(i-1)", np.array([2.0, 0, 5])
    assert_equal(fb.compute(program, a=a, fuse=fuse), [0, 3, 1, 6])
    assert_equal(fb.compute(program, a=sparse(a), fuse=fuse), [0, 3, 1, 6])


@pytest.mark.parametrize(
    ("formula", "expected", "fill"),
    [
        ("relu(A(i,j))", np.maximum(A, 0), 0),
        ("exp(A(i,j))", np.exp(A), 1),
        ("tanh(A(i,j)) ** 2", np.tanh(A) ** 2, 0),
        ("A(i,j) == 0", A == 0, True),
        ("1 / A(i,j)", 1 / np.where(A == 0, 1, A) + np.where(A == 0, inf, 0), inf),
        ("where(A(i,j) != 0, index(j), -inf)", np.where(A != 0, np.arange(37), -inf), -inf),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_sparsity_passes_through_functions(formula, expected, fill):
    result = fb.compute(f"X(i,j) = {formula}", A=sparse(A, "csr"))
    assert_close(result, expected)
    assert (result.nnz, result.fill) == (np.count_nonzero(A), fill)


@pytest.mark.parametrize(
    ("formula", "function"),
    [("A(i,j) + s", np.add), ("A(i,j) > s", np.greater), ("max(A(i,j), s)", np.maximum)],
)
def test_sparsity_passes_through_run_time_scalars(formula, function):
    kernel = fb.compile(f"X(i,j) = {formula}", A=sparse(A, "csr"), s=1.0)
    for s in (1.0, -2.0, 0.0, nan, 1.0):
        result = kernel(s=s)
        assert_equal(result, function(A, s))
        assert result.nnz == np.count_nonzero(A)
        np.testing.assert_equal(result.fill, function(0, s))


@pytest.mark.parametrize("format", ["csr", "csc", "dcsr", "dcsc", "coo", "sd"])
def test_sparse_results_are_sorted_and_free_of_duplicates(format):
    program = "C(i,k) = A(i,j) * B(j,k) + A(k,i)"
    result = fb.compute(program, A=sparse(A, "csr"), B=sparse(B, "csc"), format=format)
    assert_equal(result, A @ B + A.T)
    coords, _ = result.to_coo()
    major, minor = coords[::-1] if format.endswith("csc") else coords
    assert (np.diff(major * 37 + minor) > 0).all()


def test_dense_operands_give_a_dense_result():
    assert fb.compute("C(i,j) = A(i,j) * B(i,j)", A=A, B=B).format == "dd"


@pytest.mark.parametrize("format", ["coo", "dcsr", "dcsc"])
@pytest.mark.parametrize(
    ("program", "expected"),
    [
        ("X(i,j) = H(j,i)", {(HUGE - 1, 0): 2, (7, HUGE - 1): 3, (7, 7): -1}),
        ("X(i,k) = H(i,j) * H(j,k)", {(0, 7): 6, (HUGE - 1, 7): -3, (7, 7): 1}),
        ("X(i,j) = H(i,j) * H(j,i) + H(i,j)", {(0, HUGE - 1): 2, (HUGE - 1, 7): 3, (7, 7): 0}),
        ("y(j) = H(i,j)", {(7,): 2, (HUGE - 1,): 2}),
        ("y(i) = max(j, H(i,j))", {(0,): 2, (7,): 0, (HUGE - 1,): 3}),
        ("y(i) = H(i,i)", {(7,): -1}),
        ("X(i,j) = H(i+1,j)", {(HUGE - 2, 7): 3, (6, 7): -1}),
        ("t = H(i,j) * H(i,j)", {(): 14}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_shape_whose_product_passes_64_bits(format, program, expected):
    H = fb.from_coo([[0, HUGE - 1, 7], [HUGE - 1, 7, 7]], [2.0, 3.0, -1.0], (HUGE, HUGE), format)
    assert entries(fb.compute(program, H=H)) == expected


def test_result_too_large_names_its_size_and_a_format_that_fits():
    H = fb.from_coo([[1], [2]], [1.0], (HUGE, HUGE), "dcsr")
    for format in ("dense", "csr"):
        with refused(r"needs .*\d.*B.*dcsr", MemoryError):
            fb.compute("X(i,j) = 2 * H(i,j)", H=H, format=format)
    with refused(kind=MemoryError):
        H.to_numpy()


@pytest.mark.parametrize("format", [None, "csr"])
def test_result_too_large_in_any_format(format):
    with refused("no format would fit", MemoryError):
        fb.compute("X(i,j) = x(i) * x(j)", x=np.ones(2_000_000), format=format)


@pytest.mark.parametrize(
    ("program", "total"),
    [
        ("X(i,k) = A(i,j) * A(j,k)", 4e6),
        ("X(i,k) = max(j, A(i,j) * A(j,k))", 4e6),
        ("X(i,j) = A(2*i,2*j)", 1e6),
        ("X(i,j) = A(i//2,j//2)", 8e6),
        ("y(i) = (A(i,j) + 1) * x(j)", 1e12 + 2e6),
        ("y(i) = (A(i,j) + x(i) * x(j)) * x(j)", 1e12 + 2e6),
        ("y(i) = (A(i,j) + U(i,k) * U(j,k)) * x(j)", 2e12 + 2e6),
        ("y(i) = min(j, W(i,j) + sqrt(x(j)))", 3e6),
    ],
)
def test_work_follows_the_stored_entries(python, program, total):
    """Visiting all 10^12 coordinates would take hours, so an alarm ends the process."""
    script = f"""
        import re, signal
        import numpy as np
        import fibril as fb

        n = 10**6
        A = fb.from_coo([np.arange(n)] * 2, np.full(n, 2.0), (n, n), "csr")
        given = dict(A=A, W=fb.tensor(A, fill=np.inf), x=np.ones(n), U=np.ones((n, 2)))
        used = {{name: given[name] for name in re.findall(r"\\b[AWxU]\\b", {program!r})}}
        signal.alarm(120)
        print(fb.compute({program!r}, **used).to_coo()[1].sum())
    """
    assert float(python(script)) == total
