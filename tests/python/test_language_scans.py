import numpy as np
import pytest
import scipy.sparse as sp

import fibril as fb

GENERATOR = np.random.default_rng(0)
OPERANDS = {
    "x": GENERATOR.integers(-3, 4, 37).astype(float),
    "X": GENERATOR.integers(-3, 4, (37, 19)).astype(np.float32),
    "Q": GENERATOR.integers(-3, 4, (37, 37)).astype(np.int16),
    "U": GENERATOR.choice([-1, 1], (37, 19)).astype(np.float32),
    "Z": GENERATOR.choice([-1, 1j], (37, 19)),
    "H": GENERATOR.integers(-3, 4, (37, 19)).astype(np.float16),
    "T": GENERATOR.integers(-3, 4, (3, 37, 2, 5)).astype(np.int8),
    "S": sp.csr_array(GENERATOR.integers(0, 4, (37, 19)) * (GENERATOR.random((37, 19)) < 0.2)),
    "p": GENERATOR.integers(0, 37, 37),
    "w": GENERATOR.integers(1, 4, 19),
}

PROGRAMS = [
    "c(t) = cumsum(t, x(t))",
    "c(t,d) = relu(cumsum(t, 2 * X(t,d) + x(t))) - index(d)",
    "c(d,t) = cumsum(t, X(t,d))",
    "c(t,d) = cumsum(d, cumsum(t, X(t,d)))",
    "c(t) = cumsum(t, cumsum(t, x(t)))",
    "c(t,d) = cummax(t, X(t,d)) - cummin(d, X(t,d)) * cumprod(t, U(t,d))",
    "c(t,d) = cummax(t, X(t,d) > 2)",
    "c(t) = cumsum(t, X(t,j) * w(j))",
    "c(t) = cumsum(t, x(t) > 0) * sum(u, x(u))",
    "c(t,d) = cumsum(t, x(t)) * w(d)",
    "c(t:37) = cumsum(t, x(t-1))",
    "c(t:5) = cumsum(t, 2)",
    "s = sum(t, cumsum(t, x(t)) * x(t))",
    "m(d) = max(t, cumsum(t, H(t,d)))",
    "c(t,d) = cumsum(t, S(t,d) * X(t,d) + 1)",
    "c(t,d) = S(t,d) * cumsum(d, X(t,d))",
    "c(t) = cumsum(t, x(p(t))) // x(p(0))**2",
    "y(t) = x(cummax(t, p(t)))",
    "c(b,t,i,j) = cumsum(t, T(b,t,i,j))",
    "c(i,t) = cumsum(t, Q(i,t)); y(k) = c(k,k)",
    "c(t) = cumsum(t, x(t)); y(t) = c(t+1) - c(t)",
    "u(t) = x(t) * 2; c(s) = cumsum(s, u(s)); y(r) = c(r) + 1",
    "h(t,d) = U(t,d) * h(t-1,d) + X(t,d)",
    "h(t,d) = X(t,d) - h(t,d-1) * U(t,d)",
    "h(t,d) = (h(t-1,d) + x(t)) * Z(t,d) - h(t-1,d) * 0",
    "h(t,d) = -(h(t-1,d) / U(t,d)) + S(t,d)",
    "h(t,d) = h(t-1,d) + H(t,d)",
    "h(t) = 3 * h(t-1) + Q(t,j) * p(j)",
    "h(t) = h(t-1) + cumsum(t, x(t))",
    "h(t,d) = U(t,d) * h(t-1,d) + X(t,d); y(t) = h(t,d) * w(d)",
]


def operands_of(program):
    return {name: OPERANDS[name] for name in fb.compile(program).inputs}


@pytest.mark.parametrize("fuse", [None, True, False])
@pytest.mark.parametrize("program", PROGRAMS)
def test_matches_the_interpreter(program, fuse):
    expected = fb.interpret(program, **operands_of(program)).to_numpy()
    got = fb.compute(program, **operands_of(program), fuse=fuse).to_numpy()
    np.testing.assert_array_equal(got, expected, strict=True)


def test_the_interpreter_itself():
    x = np.array([1, 2, 3], np.int8)
    np.testing.assert_array_equal(
        fb.interpret("c(t) = cumsum(t, x(t))", x=x), np.int32([1, 3, 6]), strict=False
    )
    h = fb.interpret("h(t) = (h(t-1) - x(t)) * 2 + 0.5", x=x).to_numpy()
    np.testing.assert_array_equal(h, [-1.5, -6.5, -18.5])
    assert fb.interpret("h(t) = h(t-1) + x(t)", x=x).dtype == np.int8
    assert fb.interpret("c(t) = cumsum(t, x(t))", x=x).dtype == np.int64


@pytest.mark.parametrize("shape", [(200_000, 1), (100_000, 3), (200, 3000)])
def test_fused_in_one_pass_on_all_threads(shape):
    g, x = np.random.default_rng(1).normal(size=(2, *shape))
    program = """
        a(t,d) = sigmoid(g(t,d))
        h(t,d) = a(t,d) * h(t-1,d) + (1 - sigmoid(g(t,d))) * x(t,d)
        y(t,d) = tanh(h(t,d))
    """
    kernel = fb.compile(program, g=g, x=x)
    assert "a scan along t" in kernel.explain()
    assert "step 2" not in kernel.explain()
    a = 1 / (1 + np.exp(-g))
    np.testing.assert_allclose(kernel(), np.tanh(fb.scan.linear(a, (1 - a) * x, 0)), atol=1e-12)


@pytest.mark.parametrize("format", ["dd:1,0", "csr"])
def test_result_formats_and_out(format):
    X, out = OPERANDS["X"], np.empty((37, 19), np.float32)
    assert fb.compute("c(t,d) = cumsum(t, X(t,d))", X=X, format=format).format in (format, "ds")
    fb.compute("c(t,d) = cumsum(t, X(t,d))", X=X, format=format, out=out)
    np.testing.assert_array_equal(out, X.cumsum(0))


def test_empty_extents():
    for shape in ((0, 3), (3, 0)):
        assert fb.compute("h(t,d) = h(t-1,d) + X(t,d)", X=np.empty(shape)).shape == shape
