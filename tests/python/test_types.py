"""Promotion and each operator and function, against NumPy 2."""

import itertools
import random

import ml_dtypes
import numpy as np
import pytest
import scipy.special
from checks import assert_close, assert_equal, refused, sparse

import fibril as fb

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
DTYPES = ["bool", *INTEGERS, "float16", "float32", "float64", "complex64", "complex128"]
BINARY = {
    "a(i) + b(i)": np.add,
    "a(i) - b(i)": np.subtract,
    "a(i) * b(i)": np.multiply,
    "a(i) / b(i)": np.divide,
    "a(i) // b(i)": np.floor_divide,
    "a(i) % b(i)": np.mod,
    "a(i) ** b(i)": np.power,
    "a(i) & b(i)": np.bitwise_and,
    "a(i) | b(i)": np.bitwise_or,
    "a(i) << b(i)": np.left_shift,
    "a(i) >> b(i)": np.right_shift,
    "a(i) == b(i)": np.equal,
    "a(i) != b(i)": np.not_equal,
    "a(i) < b(i)": np.less,
    "a(i) >= b(i)": np.greater_equal,
    "xor(a(i), b(i))": np.bitwise_xor,
    "min(a(i), b(i))": np.minimum,
    "max(a(i), b(i))": np.maximum,
    "where(a(i), a(i), b(i))": lambda a, b: np.where(a, a, b),
}
ORDERED = {np.less, np.greater_equal, np.minimum, np.maximum}


def in_type_of_exp(function):
    """For functions that NumPy lacks."""

    def apply(a):
        wide = a.astype(np.result_type(a, np.float64))
        return function(wide).astype(np.exp(a).dtype)

    return apply


UNARY = {
    "-": np.negative,
    "~": np.invert,
    "abs": np.abs,
    "real": np.real,
    "imag": np.imag,
    "conj": lambda a: a.conj(),
    **{name: getattr(np, name) for name in ("floor", "ceil", "sqrt", "exp", "log", "tanh")},
    **{name: getattr(np, name) for name in ("sin", "cos")},
    "relu": lambda a: np.maximum(a, 0),
    "sigmoid": in_type_of_exp(lambda a: 1 / (1 + np.exp(-a))),
    "erf": in_type_of_exp(scipy.special.erf),
    "gelu": in_type_of_exp(lambda a: a * scipy.special.ndtr(a)),
}
REAL_ONLY = {"relu", "erf", "gelu"}


def sample(dtype, numbers):
    values = np.resize(numbers, 19).astype(dtype)
    return {"f": values * 0.75, "c": values * (0.5 + 0.25j)}.get(values.dtype.kind, values)


def check(run, formula, function, undefined=False, **operands):
    """Fibril gives NumPy's type and values, or refuses where NumPy does."""
    note = f"{formula} on {[str(np.asarray(value).dtype) for value in operands.values()]}"
    try:
        expected = None if undefined else function(*operands.values())
    except TypeError:
        expected = None
    if expected is None:
        with refused("not defined for", TypeError):
            run(f"y(i) = {formula}", **operands)
        return
    result = run(f"y(i) = {formula}", **operands)
    assert result.dtype == expected.dtype, note
    if expected.dtype.kind in "fc":
        assert_close(result, expected, 16 * float(np.finfo(expected.dtype).eps), note)
    else:
        assert_equal(result, expected, note)


def check_pairs(run, formula, pairs):
    for left, right in pairs:
        a, b = sample(left, [0, 1, -2, 7, 100, -128]), sample(right, [1, 2, 3, 5, 9])
        undefined = BINARY[formula] in ORDERED and "complex" in left + right
        check(run, formula, BINARY[formula], undefined, a=a, b=b)


@pytest.mark.parametrize("formula", BINARY)
def test_binary_in_all_pairs_of_types_interpreted(formula):
    check_pairs(fb.interpret, formula, itertools.product(DTYPES, DTYPES))


@pytest.mark.parametrize("share", [30, pytest.param(None, marks=pytest.mark.full, id="all")])
@pytest.mark.parametrize("formula", BINARY)
def test_binary_in_pairs_of_types_compiled(formula, share):
    pairs = list(itertools.product(DTYPES, DTYPES))
    random.Random(formula).shuffle(pairs)
    check_pairs(fb.compute, formula, pairs[:share])


@pytest.mark.parametrize("run", [fb.compute, fb.interpret], ids=["compiled", "interpreted"])
@pytest.mark.parametrize("name", UNARY)
def test_unary_in_all_types(run, name):
    for dtype in DTYPES:
        undefined = name in REAL_ONLY and "complex" in dtype
        check(run, f"{name}(a(i))", UNARY[name], undefined, a=sample(dtype, [0, 1, -2, 3, 7]))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ["sqrt", "exp", "log", "tanh", "sin", "sigmoid", "erf", "relu"])
def test_functions_over_their_whole_range(name, dtype):
    sizes = np.geomspace(1e-44, 1e38, 500)
    a = np.r_[sizes, -sizes, np.linspace(-110, 110, 999), np.inf, -np.inf, np.nan].astype(dtype)
    result = fb.compute(f"y(i) = {name}(a(i))", a=a).to_numpy()
    limits = np.finfo(dtype)
    np.testing.assert_allclose(result, UNARY[name](a), 8 * limits.eps, limits.tiny)


@pytest.mark.parametrize("formula", ["a(i) // b(i)", "a(i) % b(i)", "a(i) ** b(i)"])
def test_floats_at_special_values(formula):
    values = [0.0, -0.0, 1, -1, 2.5, -2.5, 3, np.inf, -np.inf, np.nan]
    a, b = np.array(list(itertools.product(values, values))).T
    check(fb.compute, formula, BINARY[formula], a=a, b=b)


@pytest.mark.parametrize("number", [True, 3, 2.5, 2j])
@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32", "float16", "float32", "complex64"])
def test_literals_and_python_numbers_are_weak(dtype, number):
    a = sample(dtype, [0, 1, 100])
    check(fb.compute, "a(i) * s", np.multiply, a=a, s=number)
    check(fb.interpret, f"a(i) * {str(number).lower()}", lambda a: a * number, a=a)


def test_index_is_weak_and_numpy_scalars_are_not():
    a = np.ones(4, np.float32)
    assert fb.compute("y(i) = a(i) * index(i)", a=a).dtype == np.float32
    assert fb.compute("y(i) = a(i) * s", a=a, s=np.float64(2)).dtype == np.float64


def test_weak_integer_must_fit_except_in_a_comparison():
    a = np.array([1, 200], np.uint8)
    with refused("300 does not fit in uint8"):
        fb.compute("y(i) = a(i) + 300", a=a)
    kernel = fb.compile("y(i) = a(i) + s", a=a, s=100)
    assert_equal(kernel(), [101, 44])
    with refused("s is -1, which does not fit in uint8"):
        kernel(s=-1)
    assert_equal(fb.compute("y(i) = (a(i) < 300) & (a(i) > s)", a=a, s=-1), [True, True])


def test_integers_wrap():
    a, b = np.array([-(2**63), 2**63 - 1]), np.array([-1, 70])
    for formula in ("a(i) + b(i)", "a(i) // b(i)", "a(i) % b(i)", "a(i) << b(i)", "a(i) >> b(i)"):
        check(fb.compute, formula, BINARY[formula], a=a, b=b)


@pytest.mark.parametrize(
    ("dtype", "value", "total"),
    [
        ("bool", 1, np.int64(5000)),
        ("int8", -100, np.int32(50_000_000)),
        ("uint8", 200, np.int32(200_000_000)),
        ("int16", 3, np.int64(45_000)),
        ("float16", 300, np.float32(450_000_000)),
        (ml_dtypes.bfloat16, 3, np.float32(45_000)),
        ("complex64", 1j, np.complex64(-5000)),
    ],
)
def test_type_of_a_sum(dtype, value, total):
    a = np.full(5000, value, dtype)
    for operand in (a, sparse(a)):
        result = fb.compute("t = a(i) * a(i)", a=operand)
        assert result.dtype == total.dtype
        assert result.item() == pytest.approx(total, rel=1e-4)


@pytest.mark.parametrize(
    ("other", "dtype"),
    [("bool", "bfloat16"), ("bfloat16", "bfloat16"), ("float16", "float32"), ("int64", "float64")],
)
def test_bfloat16(other, dtype):
    a = np.array([1.5, 256, -3], ml_dtypes.bfloat16)
    result = fb.compute("y(i) = a(i) + b(i)", a=a, b=np.ones(3, other))
    assert result.dtype == dtype
    assert result.to_numpy().tolist() == np.array([2.5, 257, -2], dtype).tolist()


def test_dtype_converts_operands_of_the_last_statement_first():
    a = np.array([200, 100], np.uint8)
    assert_equal(fb.compute("y(i) = a(i) + a(i)", a=a, dtype="int32"), [400, 200])
    assert_equal(fb.compute("p(i) = a(i) + a(i); y(i) = p(i) * 2", a=a, dtype=int), [288, 400])


def test_casts_from_float_truncate_and_saturate():
    a = np.array([1.9, -1.9, 1e9, -np.inf, np.nan])
    assert_equal(fb.compute("y(i) = int8(a(i))", a=a), [1, -1, 127, -128, 0])
    assert_equal(fb.compute("y(i) = uint8(a(i))", a=a), [1, 0, 255, 0, 0])


def test_subscript_must_be_an_integer():
    with refused("subscript must be an integer", TypeError):
        fb.compute("y(i) = a(a(i))", a=np.zeros(2))
