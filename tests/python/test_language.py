"""Syntax, implicit sums and extents, in compiled code and in the interpreter."""

import re

import numpy as np
import pytest
import scipy.signal
from checks import assert_close, assert_equal, refused, sparse, whole

import fibril as fb

A, B = whole(5, 5, density=0.5), whole(5, 5, density=0.6, seed=1)
U, V = whole(5, 3), whole(5, 3, seed=1)
x, b = whole(5, density=0.8), whole(5, seed=1)
OPERANDS = {"A": A, "B": B, "U": U, "V": V, "x": x, "b": b}


def operands_of(program):
    return {name: value for name, value in OPERANDS.items() if re.search(rf"\b{name}\b", program)}


@pytest.fixture(params=["dense", "sparse", "interpreted"])
def run(request):
    def run(program, **keywords):
        keywords = operands_of(program) | keywords
        if request.param == "sparse":
            keywords |= {n: sparse(v) for n, v in keywords.items() if isinstance(v, np.ndarray)}
        return (fb.interpret if request.param == "interpreted" else fb.compute)(program, **keywords)

    return run


MEANINGS = {
    "y(i) = A(i,j) * x(j) + b(i)": A @ x + b,
    "X(i,j) = A(i,j) * U(i,k) * V(j,k)": A * (U @ V.T),
    "t = A(i,j) * A(j,k) * A(k,i)": np.trace(A @ A @ A),
    "d(i) = B(i,i)": np.diag(B),
    "h(i) = relu(sum(j, A(i,j) * x(j)) + b(i))": np.maximum(A @ x + b, 0),
    "e(j) = min(i, x(i) + A(i,j))": (x[:, None] + A).min(0),
    "y(i) = prod(j, A(i,j) + 4)": (A + 4).prod(1),
    "y(i) = any(j, A(i,j) > 2)": (A > 2).any(1),
    "y(i) = all(j, A(i,j) >= 0)": (A >= 0).all(1),
    "t = max(i, j, A(i,j))": A.max(),
    "y(i) = max(x(i), b(i))": np.maximum(x, b),
    "y(i) = clamp(b(i), -1, 2) + index(i) * size(U,1)": b.clip(-1, 2) + np.arange(5) * 3,
    "s = x(i); y(i) = b(i) * s": b * x.sum(),
    "# note\np(j) = (x(j) +\n b(j))  # more\n\nq(j) = A(j,i) * p(i);": A @ (x + b),
    # Where implicit sums go.
    "y(i) = b(i) - A(i,j) + B(j,i)": b - A.sum(1) + B.sum(0),
    "y(i) = b(i) * (A(i,j) + 1)": b * (A.sum(1) + 1),
    "y(i) = x(j) * (A(i,j) + 1)": (A + 1) @ x,
    "y(i) = (A(i,j) + 1) / b(i)": (A.sum(1) + 1) / b,
    "y(i) = -(A(i,j) + 1)": -(A.sum(1) + 1),
    "t = sum(i, A(i,j) + b(i))": A.sum() + b.sum(),
    "t = max(i, A(i,j) * x(j) + b(i))": (A @ x + b).max(),
    "t = (x(i) - b(i)) * (x(i) - b(i))": (x - b) @ (x - b),
    # Extents.
    "d(i) = x(i+1) - x(i)": np.diff(x),
    "y(i:7) = b(i)": np.pad(b, (0, 2)),
    "y(i:3) = b(i) * x(i)": (b * x)[:3],
    "y(i:size(b,0)+2) = b(i-1)": np.pad(b, 1),
    "y(i) = b(2*i)": b[::2],
    "y(i) = b(i//2)": b.repeat(2),
    "y(i:12) = b(i%5)": np.resize(b, 12),
    "y(i) = b(4-i)": b[::-1],
    "y(i) = A(2,i)": A[2],
    "y(i) = sum(r:2, b(i+r))": b[1:] + b[:-1],
    "o(y:2*size(x,0)) = where(index(y) % 2 == 0, x(y//2), b(y//2))": np.c_[x, b].ravel(),
}


@pytest.mark.parametrize("program", MEANINGS)
def test_meaning(run, program):
    assert_close(run(program), MEANINGS[program])


@pytest.mark.parametrize(
    "formula",
    [
        "-2 ** 2 + 2 ** 3 ** 2",
        "7 - 2 - 3 * 4 / 8",
        "-7 // 2 * 10 + -7 % 3 + 7 % -3",
        "1 << 2 + 1 | 6 & ~2 >> 1",
        "2.0 ** -1 + 1e2 + .5 + 2j",
        "1 + 2 < 4",
    ],
)
def test_operators_act_as_in_python(formula):
    assert fb.compute(f"t = {formula}").item() == eval(formula)


def test_sparse_row_softmax(run):
    program = """
        E(i,j) = where(A(i,j) != 0, sum(k, U(i,k) * V(j,k)), -inf)
        m(i) = max(j, E(i,j))
        P(i,j) = where(A(i,j) != 0, exp(E(i,j) - m(i)), 0)
    """
    scores = np.where(A != 0, U @ V.T, -np.inf)
    assert_close(run(program), np.where(A != 0, np.exp(scores - scores.max(1)[:, None]), 0))


def test_padded_convolution(run):
    signal, weights = whole(9, 2, density=0.7), whole(3, 2, 4)
    padded = np.pad(signal, ((1, 1), (0, 0)))
    result = run("O(p:size(I,0), k) = I(p+r-1, c) * W(r,c,k)", I=signal, W=weights)
    assert_equal(result, sum(padded[r : r + 9] @ weights[r] for r in range(3)))


def test_box_filter_of_bytes(run):
    image = np.random.default_rng(0).integers(0, 256, (6, 40), np.uint8)
    result = run("g(p,q) = sum(r:3, sum(s:3, int16(I(p+r, q+s)))) >> 3", I=image)
    assert result.dtype == np.int16
    assert_equal(result, scipy.signal.convolve2d(image, np.ones((3, 3), int), "valid") >> 3)


def test_lookup_by_value(run):
    image = np.random.default_rng(0).integers(0, 256, (4, 19), np.uint8)
    curve = whole(256, density=0.7)
    assert_equal(run("o(p,q) = curve(I(p,q))", curve=curve, I=image), curve[image])
    assert_equal(run("y(i:3) = b(i+n())", n=2), b[2:])


def test_a_reduction_inside_a_subscript(run):
    p = np.array([4, 0, 1, 3, 2])
    assert_equal(run("y(i:4) = x(max(r:2, p(i+r)))", p=p, x=x), x[[4, 1, 3, 3]])
    twice = "y(i:4) = x(max(r:2, p(i+r))) + x(min(s:2, p(i+s)))"
    assert_equal(run(twice, p=p, x=x), x[[4, 1, 3, 3]] + x[[0, 0, 1, 2]])


def test_an_input_hides_a_function(run):
    assert_equal(run("y(i) = exp(i) * inf", exp=b, inf=2), b * 2)


def test_extents_option_applies_only_where_nothing_else_does(run):
    assert_equal(run("Y(i,k) = b(i) * index(k)", extents={"k": 2}), np.outer(b, [0, 1]))
    assert_equal(run("y(i) = b(i-1)", extents={"i": 3}), [0, b[0], b[1]])
    assert_equal(run("y(i) = b(i)", extents={"i": 3}), b)
    assert_equal(run("y(i:2) = b(i)", extents={"i": 3}), b[:2])


AMBIGUOUS = {
    "y(i) = exp(A(i,j))": ["sum(j, exp(A(i,j)))", "exp(sum(j, A(i,j)))"],
    "y(i) = A(i,j) > 0": ["sum(j, A(i,j) > 0)", "sum(j, A(i,j)) > 0"],
    "y(i) = b(i) / A(i,j)": ["sum(j, b(i) / A(i,j))", "b(i) / sum(j, A(i,j))"],
    "y(i) = A(i,j) / x(j)": ["sum(j, A(i,j) / x(j))"],
    "t = x(i) ** 2": ["sum(i, x(i) ** 2)", "sum(i, x(i)) ** 2"],
    "t = x(j) + max(i, A(i,j))": ["sum(j, max(i, A(i,j)))"],
    "t = (b(i) - A(i,j)*x(j)) * (b(i) - A(i,j)*x(j))": ["b(i) - sum(j, A(i,j) * x(j))"],
}


@pytest.mark.parametrize("program", AMBIGUOUS)
def test_ambiguous_sum_is_refused_with_its_spellings(program):
    with refused("ambiguous") as caught:
        fb.compute(program, **operands_of(program))
    for spelling in AMBIGUOUS[program]:
        assert spelling in str(caught.value)


REFUSALS = {
    "": "empty",
    "y(i) = x(i) +": "expected a tensor",
    "y(i) = (x(i)": r"expected '\)'",
    "y(i) = x(i) ^ 2": r"\*\*.*xor",
    "y(i) = x(i) > 0 & b(i) > 0": "parentheses",
    "y(i) = 0 < x(i) < 2": "do not chain",
    "y(i) = x(i); y(i) = b(i)": "already defined",
    "y(i) = x(i); x(i) = b(i)": "already an input",
    "y(i) = x(i) * z(i)": "unknown name z",
    "y(i) = cot(x(i))": "unknown name cot",
    "y(i) = x(i) * i": r"index\(i\)",
    "y(i) = sqrt(x(i), 2)": "takes 1 argument",
    "y(i) = sum(i, x(i))": "already bound",
    "y(i) = A(i)": "rank 2",
    "y(i) = U(i,j) * x(j)": r"index j has two sizes: 3 in U \(mode 1\) and 5 in x \(mode 0\)",
    "y(i) = x(i-1)": "below 0.*extent",
    "y(i,k) = x(i)": "index k an extent",
    "y(i) = x(i%2)": "no read bounds",
    "y(i:0-1) = x(i)": "extent of i",
    "y(i:size(x,1)) = x(i)": "no axis 1",
    "c = cumsum(t, x(t))": "must be on the left",
    "c(t) = cumsum(x(t))": "takes an index and a body",
    "h(t) = h(t) + x(t)": "only one step back",
    "h(t) = h(t+1) + x(t)": "only one step back",
    "h(t) = h(t-1) + h(t-2) + x(t)": "only one step back",
    "h(t,d) = h(t-1,d) + h(t,d-1) + A(t,d)": "only one step back",
    "h(t,d) = A(d,j) * h(t-1,j) + B(t,d)": "only one step back",
    "h(t) = h(t-1) * h(t-1) + x(t)": "not linear",
    "h(t) = tanh(h(t-1) + x(t))": "not linear",
    "h(t) = x(t) / h(t-1)": "not linear",
    "h(t) = where(index(t) == 1, 2, h(t-1)) + x(t)": "not linear",
    "h(t) = where(index(t) == 0, x(t), h(t-1))": "not linear",
    "h(t) = where(index(t) == 0, 2, h(t-1)) + h(t-1) * x(t)": "not linear",
    "h(t) = cumsum(t, h(t-1)) + x(t)": "not linear",
    "t = " + "(" * 999 + "1" + ")" * 999: "nested over 256",
}


@pytest.mark.parametrize("program", REFUSALS, ids=lambda program: program[:40])
def test_refusal(program):
    with refused(REFUSALS[program]):
        fb.compute(program, **operands_of(program))


def test_message_points_at_both_subscripts():
    with refused() as caught:
        fb.compute("y(i) = U(i,j) * x(j)", U=U, x=x)
    assert str(caught.value).splitlines()[1:] == ["  y(i) = U(i,j) * x(j)", f"{'^':>14}{'^':>7}"]


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (0, 0)])
def test_empty_dimensions(run, shape):
    empty = np.zeros(shape)
    assert_equal(run("y(i) = E(i,j) * v(j) + 1", E=empty, v=np.ones(shape[1])), np.ones(shape[0]))
    assert_equal(run("G(i,k) = E(i,j) * E(k,j)", E=empty), empty @ empty.T)
    assert_equal(run("y(i) = max(j, E(i,j))", E=empty), empty.max(1, initial=-np.inf))
    assert_equal(run("t = prod(i, j, E(i,j))", E=empty), 1)


@pytest.mark.parametrize("place", [-1, 5, 2**40])
def test_lookup_out_of_range(run, place):
    with refused("lookup is out of range.*outside b"):
        run("y(i) = b(p(i))", p=np.array([0, 1] * 20 + [place]))


@pytest.mark.parametrize("operator", ["//", "%"])
def test_integer_division_by_zero(run, operator):
    with refused("division by zero"):
        run(f"y(i) = p(i) {operator} q(i)", p=np.arange(1, 40), q=np.arange(39)[::-1])


def test_unchosen_branch_has_no_effect(run):
    p = np.arange(-3, 30)
    assert_equal(run("y(i) = where(p(i) != 0, 60 // p(i), 7)", p=p), np.where(p, 60 // p, 7))
    guarded = run("y(i) = where((p(i) >= 0) & (p(i) < 5), b(p(i)), 0)", p=p)
    assert_equal(guarded, np.pad(b, (3, 25)))
    assert_equal(run("t = where(true, 1, 1 // 0)"), 1)
    assert_equal(run("y(i) = where(p(i) < 99, 1.0, nan)", p=p), np.ones(33))
