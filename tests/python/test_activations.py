"""The accuracy that docs/language.md states for the vectorised functions."""

import numpy as np
import pytest
from scipy import special

import fibril as fb

EXACT = {
    "exp": np.exp,
    "tanh": np.tanh,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "gelu": lambda x: x * special.ndtr(x.astype(np.float64)),
}


def samples(dtype):
    generator = np.random.default_rng(0)
    reach = 104 if dtype == np.float32 else 746
    spans = [generator.uniform(-width, width, 100_000) for width in (1, 6, 20, reach)]
    tiny = np.exp(generator.uniform(-80, 0, 20_000))
    return np.concatenate([*spans, tiny, -tiny]).astype(dtype)


@pytest.mark.parametrize(
    ("name", "dtype", "ulps"),
    [
        ("exp", np.float32, 1.5),
        ("exp", np.float64, 1.5),
        ("tanh", np.float32, 3),
        ("tanh", np.float64, 3),
        ("sigmoid", np.float32, 3),
        ("sigmoid", np.float64, 3),
        ("gelu", np.float32, 8),
    ],
)
def test_error_in_units_of_the_last_place(name, dtype, ulps):
    x = samples(dtype)
    got = fb.compute(f"y(i) = {name}(x(i))", x=x).to_numpy()
    with np.errstate(over="ignore"):
        exact = EXACT[name](x.astype(np.longdouble))
        rounded = exact.astype(dtype)
    finite = np.isfinite(rounded)
    assert np.array_equal(got[~finite], rounded[~finite])
    error = np.abs(got[finite] - exact[finite]) / np.spacing(np.abs(rounded[finite]))
    assert error.max() <= ulps


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("exp", [1, np.inf, 0, np.nan, np.inf, 0]),
        ("tanh", [0, 1, -1, np.nan, 1, -1]),
        ("sigmoid", [0.5, 1, 0, np.nan, 1, 0]),
        ("gelu", [0, np.inf, 0, np.nan, 60000, 0]),
    ],
)
def test_special_values(name, expected, dtype):
    x = np.array([0, np.inf, -np.inf, np.nan, 60000, -60000], dtype)
    got = fb.compute(f"y(i) = {name}(x(i))", x=x).to_numpy()
    np.testing.assert_array_equal(got, np.array(expected, dtype))


@pytest.mark.parametrize("name", EXACT)
def test_scalar_and_vector_code_give_the_same_bits(name):
    x = samples(np.float32)[::50]
    program = f"y(i) = {name}(x(i))"
    sparse = fb.compute(program, x=fb.tensor(x, "s"))
    np.testing.assert_array_equal(sparse.to_numpy(), fb.compute(program, x=x).to_numpy())
