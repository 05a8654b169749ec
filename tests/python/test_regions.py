"""Programs that mix kinds of step, at sizes where the default planner forms regions."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.special import softmax

import fibril as fb

LENGTH = 1100
ATTENTION = """
S(i,j) = where({}, sum(d, Q(i,d) * K(j,d)), -inf)
m(i) = max(j, S(i,j))
E(i,j) = exp(S(i,j) - m(i))
l(i) = sum(j, E(i,j))
O(i,e) = sum(j, E(i,j) * V(j,e)) / l(i)
"""
AHEAD = np.subtract.outer(np.arange(LENGTH), np.arange(LENGTH))
DOCUMENTS = np.arange(LENGTH) // 300
MASKS = {
    "index(j) <= index(i)": (AHEAD >= 0, {}),
    "index(j) < index(i) - 200": (AHEAD > 200, {}),
    "abs(index(i) - index(j)) < 50": (abs(AHEAD) < 50, {}),
    "g(i) == g(j)": (np.equal.outer(DOCUMENTS, DOCUMENTS), {"g": DOCUMENTS}),
    "M(i,j)": (abs(AHEAD - 9) < 70, {"M": abs(AHEAD - 9) < 70}),
    "~M(j,i)": (AHEAD >= 3, {"M": AHEAD.T < 3}),
}


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def assert_close(result, expected):
    np.testing.assert_allclose(result.to_numpy(), expected, rtol=1e-9, atol=1e-9)


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("condition", MASKS)
def test_skipping_masked_columns_changes_no_value(condition, threads):
    is_open, extra = MASKS[condition]
    q, k, v = normal(3, LENGTH, 16)
    kernel = fb.compile(ATTENTION.format(condition), Q=q, K=k, V=v, **extra)
    assert "each tile skips" in kernel.explain()
    weights = softmax(np.where(is_open, q @ k.T, -np.inf), axis=1)
    assert_close(kernel(), weights @ v)
    v[-1, 0], v[0, 1] = np.inf, np.nan
    assert_close(kernel(), weights @ v)


@pytest.mark.parametrize("format", ["csr", "bsr"])
def test_a_sparse_band_is_read_in_dense_tiles(format, threads):
    q, k, v = normal(3, LENGTH, 16)
    band = abs(AHEAD) < 90
    kernel = fb.compile(
        ATTENTION.format("M(i,j)"), M=sp.csr_array(band).asformat(format), Q=q, K=k, V=v
    )
    assert "each tile skips" in kernel.explain()
    assert_close(kernel(), softmax(np.where(band, q @ k.T, -np.inf), axis=1) @ v)


def test_a_scattered_mask_stays_sparse():
    q, k, v = normal(3, LENGTH, 16)
    mask = AHEAD % 97 == 0
    kernel = fb.compile(ATTENTION.format("M(i,j)"), M=sp.csr_array(mask), Q=q, K=k, V=v)
    assert "each tile skips" not in kernel.explain()
    assert_close(kernel(), softmax(np.where(mask, q @ k.T, -np.inf), axis=1) @ v)


@pytest.mark.parametrize("slope", [-1e-3, 0, 1e-3])
def test_running_totals_stay_accurate_over_long_rows(slope):
    length = 1 << 20
    q, v = np.ones((20, 1), np.float32), np.full((length, 4), 0.1, np.float32)
    k = (np.arange(length)[:, None] * slope).astype(np.float32)
    kernel = fb.compile(ATTENTION.format("true"), Q=q, K=k, V=v, outputs=["l", "O"])
    assert "carries state" in kernel.explain()
    total, mean = kernel()
    exact = np.exp(k.astype(float) - k.max()).sum()
    np.testing.assert_allclose(total.to_numpy(), exact, rtol=1e-5)
    np.testing.assert_allclose(mean.to_numpy(), 0.1, rtol=1e-4)


@pytest.mark.parametrize("run", [fb.compute, fb.interpret])
@pytest.mark.parametrize("factor", [0.5, 1])
@pytest.mark.parametrize(
    "previous", ["where(index(t) == 0, s(d), h(t-1,d))", "where(index(t) > 0, h(t-1,d), s(d))"]
)
def test_a_recurrence_starts_from_a_given_state(previous, factor, run):
    x, s = normal(300, 5), normal(5)
    state, expected = s, []
    for row in x:
        state = factor * state + row
        expected.append(state)
    assert_close(run(f"h(t,d) = {factor} * {previous} + x(t,d)", x=x, s=s), expected)


def test_attention_needs_no_room_for_all_scores():
    x = np.broadcast_to(np.float32(1), (400_000, 16))
    plan = fb.compile(ATTENTION.format("index(j) <= index(i)"), Q=x, K=x, V=x).explain()
    assert "keeps in scratch: S, E" in plan
    assert plan.count("BRGEMM") == 2


def test_a_recurrence_is_carried_from_tile_to_tile(threads):
    program = "h(t,d,n) = A(d,n) * h(t-1,d,n) + x(t,d) * B(t,n); y(t,d) = h(t,d,n) * B(t,n)"
    a, x, b = np.tanh(normal(300, 8)), normal(700, 300), normal(700, 8)
    state, expected = 0, []
    for own, weights in zip(x, b, strict=True):
        state = a * state + np.outer(own, weights)
        expected.append(state @ weights)
    kernel = fb.compile(program, A=a, x=x, B=b)
    assert "carries state" in kernel.explain()
    assert_close(kernel(), expected)


@pytest.mark.parametrize("channels", [2, 3])
def test_a_scan_in_tiles_of_one_channel(channels, threads):
    program = (
        "c(y,x,k) = cumsum(y, Y(y,x,k)); m(x,k) = max(y, c(y,x,k)); z(y,x,k) = c(y,x,k) / m(x,k)"
    )
    image = abs(normal(130, 3301, channels))
    assert_close(fb.compute(program, Y=image), image.cumsum(0) / image.sum(0))


def test_pipelines_stand_among_other_steps():
    program = """
        I(y,x) = A(y,k) * U(k,x) + U(0,x)
        b(y,x) = I(y,x) + I(y,x+1)
        c(y,x) = b(y,x) - b(y+1,x)
        s = sum(y, x, c(y,x)**2)
        d(y,x) = c(y,x) / s + c(y,x+2)
        e(y,x) = d(y,x) * d(y+1,x)
    """
    a, u = sp.random_array((200, 50), density=0.2, rng=0, format="csr"), normal(50, 300)
    image = a @ u + u[0]
    c = -np.diff(image[:, :-1] + image[:, 1:], axis=0)
    d = c[:, :-2] / (c**2).sum() + c[:, 2:]
    kernel = fb.compile(program, A=a, U=u)
    assert kernel.explain().count("a pipeline that fuses") == 2
    assert_close(kernel(), d[:-1] * d[1:])


def test_a_repeated_sum_is_computed_once():
    program = "P(i,j) = exp(sum(d, Q(i,d) * K(j,d))) / sum(k, exp(sum(e, Q(i,e) * K(k,e))))"
    q, k = normal(2, 300, 32) / 3
    kernel = fb.compile(program, Q=q, K=k)
    assert kernel.explain().count("BRGEMM") == 1
    assert_close(kernel(), softmax(q @ k.T, axis=1))


def test_sums_that_only_look_alike_stay_apart():
    x = normal(40, 40)
    program = "y(i,j) = sum(k, X(i,k) * X(k,j)) - sum(k, X(j,k) * X(k,i)) + sum(k, X(k,i) * X(k,j))"
    assert_close(fb.compute(program, X=x), x @ x - (x @ x).T + x.T @ x)
    program = "y = sum(k:5, x(k)) + 2 * sum(n:7, x(n)) + 3 * sum(m, x(m))"
    assert_close(fb.compute(program, x=x[0]), x[0, :5].sum() + 2 * x[0, :7].sum() + 3 * x[0].sum())


ON_BLOCKS = {
    "y(i) = A(i,j)": lambda a, x: a.sum(1),
    "y(j) = A(i,j) * A(i,j) * x(i)": lambda a, x: x @ (a * a),
    "y(i) = max(j, A(i,j) * x(j))": lambda a, x: (a * x).max(1),
    "y = sum(i, j, abs(A(i,j)) * (index(i) - 2 * index(j)))": lambda a, x: (
        abs(a) * np.subtract.outer(np.arange(480), 2 * np.arange(480))
    ).sum(),
    "y(i,j) = A(i,j) + x(i) * x(j)": lambda a, x: a + np.outer(x, x),
}


@pytest.mark.parametrize("sides", [(8, 8), (3, 16), (4, 1)])
@pytest.mark.parametrize("program", ON_BLOCKS)
def test_blocks_are_read_in_place(program, sides, threads):
    pattern = sp.random_array((480 // sides[0], 480 // sides[1]), density=0.1, rng=1)
    a, x = sp.kron(pattern, normal(*sides)).toarray(), normal(480)
    operands = {"A": sp.bsr_array(a, blocksize=sides)} | ({"x": x} if "* x(" in program else {})
    kernel = fb.compile(program, **operands)
    assert_close(kernel(), ON_BLOCKS[program](a, x))
    assert sides != (8, 8) or "converted" not in kernel.explain()


def test_a_long_chain_of_products():
    program = ";".join(f"x{n + 1}(i,k) = x{n}(i,j) * W(j,k)" for n in range(60))
    x, w = normal(20, 20), np.linalg.qr(normal(20, 20, seed=1))[0]
    assert_close(fb.compute(program, x0=x, W=w), x @ np.linalg.matrix_power(w, 60))


def test_row_counts_share_plans():
    weight = normal(64, 64)
    plans = {
        fb.compile("y(n,k) = x(n,c) * w(c,k)", x=np.ones((rows, 64)), w=weight)
        .explain()
        .partition("on this processor")[0]
        for rows in range(130, 190)
    }
    assert len(plans) == 1


def test_one_gradient_text_serves_many_lengths():
    program = "s(c) = sum(t, x(t,c)); loss = s(c) * s(c)"
    assert len({str(fb.gradient(program, x=np.ones((rows, 4)))) for rows in (50, 51, 900)}) == 1
