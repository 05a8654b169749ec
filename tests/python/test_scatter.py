"""Subscripts on the left, and conditions on indices."""

import numpy as np
import pytest
import scipy.sparse as sp
from checks import MATRIX_FORMATS, assert_close, assert_equal, refused, sparse, whole

import fibril as fb


def labels(below, *shape, seed=0):
    return np.random.default_rng(seed).integers(0, below, shape)


def both(program, **operands):
    """The compiled result, once it is seen to be the interpreter's."""
    result = fb.compute(program, **operands)
    expected = fb.interpret(program, **operands)
    assert result.dtype == expected.dtype
    assert_equal(result, expected.to_numpy())
    return result


def steps(program, **operands):
    """The most that any loop of the plan is estimated to take."""
    units = {"": 1, "thousand": 1e3, "million": 1e6, "billion": 1e9, "trillion": 1e12}
    counts = fb.compile(program, **operands).explain().split("(about ")[1:]
    words = [own.partition(" steps)")[0].partition(" ") for own in counts]
    return max(float(number) * units[unit] for number, _, unit in words)


@pytest.mark.parametrize("size", [0, 7, 300_000])
@pytest.mark.parametrize("kind", [np.int64, np.int32, np.uint8, np.uint64])
def test_a_scatter_sums_the_terms_that_meet(size, kind, threads):
    g, v = labels(50, size), whole(size)
    result = fb.compute("h(g(e):n) = v(e)", g=g.astype(kind), v=v, n=60)
    assert result.format == "d"
    assert_equal(result, np.bincount(g, v, 60))


def test_the_extent_follows_a_scalar_from_call_to_call():
    kernel = fb.compile("h(g(e):2*n) = 1")
    for n in (2, 5, 2, np.int32(9)):
        assert_equal(kernel(g=[0, 3, 3], n=n), np.bincount([0, 3, 3], minlength=2 * n))


@pytest.mark.parametrize("kind", [np.float32, np.int16, np.bool])
@pytest.mark.parametrize(("name", "ufunc"), [("max", np.maximum), ("min", np.minimum)])
def test_an_entry_that_nothing_hits_is_the_identity(name, ufunc, kind):
    g, v = labels(5, 40), whole(40, density=0.7).astype(kind)
    identity = fb.compute(f"r = {name}(i, v(i))", v=v[:0]).item()
    expected = np.full(7, identity, kind)
    ufunc.at(expected, g, v)
    assert_equal(both(f"m(g(e):7) {name}= v(e)", g=g, v=v), expected)


def test_each_term_is_the_whole_right_side():
    assert_equal(both("Y(d(e):2) = x(e) + b", d=[0, 0, 1], x=[1, 2, 3], b=10), [23, 13])
    A, x = whole(3, 4), whole(4)
    assert_equal(
        both("y(d(i):2) = A(i,j) * x(j)", d=[1, 1, 0], A=A, x=x), [A[2] @ x, A[:2].sum(0) @ x]
    )


def test_terms_are_widened_as_those_of_a_sum():
    large = np.full(3, 2**30, np.int32)
    assert_equal(both("h(g(e):1) = a(e) * a(e)", g=[0, 0, 0], a=large), [3 * 2**60])
    assert both("h(g(e):1) = int8(a(e))", g=[0, 0], a=[100, 100]).to_numpy().tolist() == [-56]


@pytest.mark.parametrize("rows", [30, 20_000])
def test_rows_are_scattered_and_gathered(rows, threads):
    X, w = whole(rows, 24, dtype=np.float32), whole(5 * rows, dtype=np.float32)
    src, dst = labels(rows, 5 * rows), labels(rows, 5 * rows, seed=1)
    result = fb.compute("Y(dst(e):size(X,0), f) = w(e) * X(src(e), f)", X=X, w=w, src=src, dst=dst)
    assert_equal(result, sp.coo_array((w, (dst, src)), (rows, rows)) @ X)


@pytest.mark.parametrize("program", ["h(g(e):2) = x(e)", "h(g(e):2, f:16) = x(e)"])
def test_a_long_scatter_in_float32_does_not_drift_and_repeats(program, threads):
    x = np.random.default_rng(0).uniform(0.1, 0.11, 3_000_000).astype(np.float32)
    g = np.zeros(len(x), np.int32)
    results = [fb.compute(program, g=g, x=x).to_numpy() for _ in range(2)]
    np.testing.assert_allclose(results[0][0], x.sum(dtype=np.float64), rtol=1e-4)
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize("format", MATRIX_FORMATS)
def test_a_kronecker_product(format):
    A, B = whole(6, 4, density=0.3), whole(4, 6, density=0.3)
    program = "K(i*size(B,0) + k, j*size(B,1) + l) = A(i,j) * B(k,l)"
    result = both(program, A=sparse(A, format), B=sparse(B, format))
    assert_equal(result, np.kron(A, B))
    assert ("s" in result.format) == (format != "dense")


def test_affine_subscripts_give_the_extent():
    x = whole(5)
    assert_equal(both("y(i+j) = x(i) * x(j)", x=x), np.convolve(x, x))
    assert_equal(both("y(i//2) = x(i)", x=x), np.add.reduceat(x, [0, 2, 4]))
    assert_equal(both("y(4-i) = x(i)", x=x), x[::-1])
    assert_equal(both("D(i,i) = x(i)", x=x), np.diag(x))
    assert fb.compute("y(2*i) = x(i)", x=x[:0]).shape == (0,)


@pytest.mark.parametrize("format", [None, "csr", "csc", "dcsr", "coo", "bsr(2,2)"])
def test_a_scatter_onto_far_more_coordinates_than_terms_is_sparse(format, threads):
    n, t, K = 100_000, labels(100_000, 30_000, 3), whole(30_000, 3, 3)
    t[:, 1] = t[:, 0] // 2
    result = fb.compute("S(t(e,a):n, t(e,b):n) = K(e,a,b)", t=t, K=K, n=n, format=format)
    coords = np.repeat(t, 3, 1).ravel(), np.tile(t, 3).ravel()
    assert (result.to_scipy() != sp.coo_array((K.ravel(), coords), (n, n))).nnz == 0


def test_a_sparse_scatter_of_maxima_has_the_identity_as_its_fill():
    result = fb.compute("M(r(e):n, c(e):n) max= v(e)", r=[1, 1], c=[2, 2], v=[-3.0, -1], n=10**6)
    assert (result.fill, result.nnz, result[1, 2]) == (-np.inf, 1, -1)


def test_a_vector_is_dense_unless_it_would_not_fit():
    assert fb.compute("h(g(e):n) = 1", g=[5], n=10**6).format == "d"
    assert fb.compute("h(g(e):n) = 1", g=[5, 2**50, 5], n=2**60).to_coo()[1].tolist() == [2, 1]
    A = fb.from_coo([[0, 7], [1, 2]], [1.0, 2], (10**5, 10**5), "csr")
    for program in ("y(i) = sum(j, A(i,j))", "y(j) = sum(i, A(i,j))", "y(j) = A(7,j)"):
        assert fb.compute(program, A=A).format == "d"


@pytest.mark.parametrize(
    ("program", "message"),
    [
        ("h(g(e):2) = v(e)", r"scatter is out of range.*\n.*\n {4}\^"),
        ("h(g(e) - 1:9) = v(e)", "scatter is out of range"),
        ("h(g(e):0) = v(e)", "scatter is out of range"),
        ("H(g(e):2, g(e):1000000) = v(e)", "scatter is out of range"),
        ("h(e + 1:3) = v(e)", "scatter is out of range"),
        ("h(g(e)) = v(e)", r"needs the extent of its axis; write g\(e\):n"),
        ("h(e - 1) = v(e) * g(e)", r"falls to -1, outside the result; write e - 1 \+ 1"),
        ("h(g(e):3) max= v(e) * v(k)", r"max= sums nothing; write max\(k, ...\)"),
        ("h(g(e):g) = v(e)", "an extent must be an integer scalar, and g is"),
        ("h(v(e):3) = g(e)", "a subscript must be an integer"),
        ("h(g(e):3) = sum(e, v(e))", "already bound"),
        ("s = sum(e, g(e)); h(g(e):s) = v(e)", "scalar operands"),
    ],
)
def test_refusals(program, message):
    operands = {"g": [0, 2, 1], "v": [1.0, 2, 3]}
    with refused(message, (ValueError, TypeError)):
        fb.compute(program, **{name: operands[name] for name in operands if name + "(" in program})


def test_the_spellings_that_refusals_show_work():
    h = both("h(k:n) = sum(e, where(g(e) == index(k), v(e), 0))", g=[-1, 1, 7], v=[1, 2, 3], n=2)
    assert_equal(h, [0, 2])
    assert_equal(both("y(i) = where(p(i) >= 0, x(p(i)), 0)", p=[-1, 1], x=[5, 6]), [0, 6])
    Y = whole(2, 3)
    with refused("ambiguous") as caught:
        fb.compute("s = Y(i,j)**2", Y=Y)
    outer, inner = (line.split(maxsplit=1)[1] for line in str(caught.value).splitlines()[-2:])
    assert fb.compute(f"s = {outer}", Y=Y).item() == (Y**2).sum()
    assert fb.compute(f"s = {inner}", Y=Y).item() == Y.sum() ** 2


def test_a_failed_scatter_leaves_out_alone():
    out = np.ones(2)
    with refused("out of range"):
        fb.compute("h(g(e):2) = v(e)", g=[0, 5], v=[3.0, 4], out=out)
    assert out.tolist() == [1, 1]


N = 200_000
BOUNDED = {
    "L(i,j) = d(i) * (index(i) == index(j)) - A(i,j)": lambda A, d: sp.diags_array(d) - A,
    "D(i,j:size(d,0)) = where(index(i) == index(j), d(i), 0); L(i,j) = D(i,j) - A(i,j)":
        lambda A, d: sp.diags_array(d) - A,
    "L(i,j) = A(i,j) + d(j) * (abs(index(i) - index(j)) <= 1)":
        lambda A, d: A + sp.diags_array([d[:-1], d, d[1:]], offsets=[-1, 0, 1]),
    "L(i,j) = A(i,j) + d(i) * ((index(j) == index(i) + 900) | (index(j) == index(i)))":
        lambda A, d: A + sp.diags_array([d, d[:-900]], offsets=[0, 900]),
    "L(i,j) = where(index(j) > index(i), 0, A(i,j) * d(i))": lambda A, d: sp.tril(A * d[:, None]),
}  # fmt: skip


@pytest.mark.parametrize("program", BOUNDED)
def test_a_condition_on_indices_is_as_sparse_as_a_tensor(program, threads):
    A = sp.coo_array((whole(N), labels(N, 2, N)), (N, N)).tocsr()
    d = whole(N, seed=1)
    assert steps(program, A=A, d=d) < 20 * N
    assert (fb.compute(program, A=A, d=d).to_scipy() != BOUNDED[program](A, d)).nnz == 0


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("abs(index(i) - index(j)) <= w", lambda x: np.convolve(x, np.ones(7), "same")),
        (
            "(index(j) <= index(i)) & (index(j) > index(i) - w)",
            lambda x: np.convolve(x, np.ones(3))[:N],
        ),
        ("index(i) // 4 == index(j) // 4 + 0 * w", lambda x: np.repeat(x.reshape(-1, 4).sum(1), 4)),
    ],
)
def test_a_band_bounds_a_sum(condition, expected):
    program, x = f"y(i:size(x,0)) = sum(j, where({condition}, x(j), 0))", whole(N)
    assert steps(program, x=x, w=3) < 100 * N
    assert_equal(fb.compute(program, x=x, w=3), expected(x))


def test_limits_at_the_ends_of_int64_do_not_wrap():
    ends = np.array([-(2**63), 2**63 - 1, 0, 3] * 500)
    for test in ("index(j) - 1 <= q(i)", "index(j) // 2 > q(i)", "2 * index(j) + 1 == q(i)"):
        both(f"y(i) = sum(j, where({test}, x(j), 0))", q=ends, x=whole(40))


@pytest.mark.parametrize("format", ["dense", "csr"])
def test_a_group_by_written_with_a_comparison_is_a_scatter(format):
    X, groups = whole(5000, 8, density=0.3), labels(3000, 5000)
    program = "M(g:3000,j) = sum(i, X(i,j) * (l(i) == index(g)))"
    assert steps(program, X=sparse(X, format), l=groups) < 1e6
    expected = np.zeros((3000, 8))
    np.add.at(expected, groups, X)
    assert_equal(fb.compute(program, X=sparse(X, format), l=groups), expected)


def test_dense_operands_still_give_a_dense_result():
    assert fb.compute("E(i:500,j:500) = index(i) == index(j)").format == "dd"
    assert fb.compute("E(i:500,j:500) = index(i) == index(j)", format="csr").nnz == 500
    masked = fb.compute(
        "M(i,j) = where(index(i) == index(j), X(i,j), -inf)", X=whole(99, 99), format="csr"
    )
    assert masked.fill == 0


@pytest.mark.parametrize("fill", [0, np.inf])
@pytest.mark.parametrize("format", ["csr", "csc", "dcsr"])
def test_a_lookup_into_a_sparse_tensor_visits_its_entries(format, fill, threads):
    n = 50_000
    A = sp.coo_array((np.arange(1.0, 3 * n + 1), labels(n, 2, 3 * n)), (n, n)).tocsr()
    p, q = labels(n, n, seed=1), labels(n, n // 2, seed=2)
    operands = {"A": fb.tensor(A, format, fill=fill), "p": p, "q": q}
    assert steps("B(i,j) = A(p(i),q(j))", **operands) < 30 * n
    result = fb.compute("B(i,j) = A(p(i),q(j))", **operands)
    coords, values = result.to_coo()
    assert result.fill == fill
    assert (sp.coo_array((values, coords), result.shape) != A[p][:, q]).nnz == 0
    q[7] = n
    with refused(r"lookup is out of range: .* outside A\b"):
        fb.compute("B(i,j) = A(p(i),q(j))", **operands)


def test_a_sum_under_a_lookup_is_taken_once_for_each_row():
    X, W, src = whole(50, 64), whole(64, 32), labels(50, 20_000)
    kernel = fb.compile("Y(e,g) = X(src(e),f) * W(f,g)", X=X, W=W, src=src)
    assert "BRGEMM" in kernel.explain()
    assert_close(kernel(), X[src] @ W)
    src[3] = -1
    with refused(r"lookup is out of range: .* outside X\b"):
        kernel()


def test_a_scatter_that_joins_indices_is_a_view_of_a_plain_result():
    T = whole(5, 6, 7)
    kernel = fb.compile("Y(k, i*size(T,1) + j) = T(i,j,k)", T=T)
    assert "checked_subscript" not in kernel.explain()
    assert_equal(kernel(), T.reshape(30, 7).T)
    for width in (3, 2, 4):  # The rows are joined, spread apart, and overlapped.
        expected = np.zeros(3 * 4 + width)
        np.add.at(expected, 3 * np.arange(5)[:, None] + np.arange(width), whole(5, width))
        assert_equal(fb.compute("y(3*i + j) = A(i,j)", A=whole(5, width)), expected)


def test_a_dense_affine_scatter_runs_in_vectors(threads):
    a, b = whole(3000), whole(500)
    kernel = fb.compile("c(i+j) = a(i) * b(j)", a=a, b=b)
    assert "in vectors" in kernel.explain()
    assert_equal(kernel(), np.convolve(a, b))
    X = whole(300, 400)
    assert_equal(fb.compute("Y(i+1:302, j+2:404) = X(i,j)", X=X), np.pad(X, [(1, 1), (2, 2)]))


@pytest.mark.parametrize("target", ["sam", "onyx"])
@pytest.mark.parametrize(
    "program",
    ["h(g(i):4) = x(i)", "a = argmax(i, x(i) * g(i))", "y(i) = topk(i, 2, x(i) * g(i))"],
)
def test_the_simulators_refuse_what_they_lack(program, target):
    x, g = sparse(whole(4, dtype=np.int16)), sparse(np.array([1, 3, 3, 2], np.int16))
    with refused("no primitive ranks" if "(i, " in program else "cannot"):
        fb.simulate(program, target=target, x=x, g=g)
