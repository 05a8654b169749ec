import numpy as np
import pytest

import fibril as fb


def mamba2(steps=70, dtype=np.float64):
    generator = np.random.default_rng(0)
    shapes = {"x": (2, steps, 14, 5), "B": (2, steps, 2, 11), "C": (2, steps, 2, 11), "D": (14,)}
    operands = {name: generator.normal(size=shape) for name, shape in shapes.items()}
    operands |= {
        "dt": generator.uniform(0.01, 1, (2, steps, 14)),
        "A": -generator.uniform(0.1, 3, 14),
    }
    operands["initial"] = generator.normal(size=(2, 14, 5, 11))
    return {name: value.astype(dtype) for name, value in operands.items()}


def mamba(steps=40, dtype=np.float64):
    generator = np.random.default_rng(0)
    wide, narrow = (2, steps, 139), (2, steps, 6)
    shapes = {"x": wide, "z": wide, "B": narrow, "C": narrow, "D": (139,), "initial": (2, 139, 6)}
    operands = {name: generator.normal(size=shape) for name, shape in shapes.items()}
    operands |= {"dt": generator.uniform(0.01, 1, wide), "A": -generator.uniform(0.1, 3, (139, 6))}
    return {name: value.astype(dtype) for name, value in operands.items()}


@np.errstate(invalid="ignore")
def step_by_step(x, dt, A, B, C, D, initial, z=None):
    """Both models, with the operands broadcast to (batch, T, ..., N)."""
    if x.ndim == 4:
        B, C = (np.repeat(v, x.shape[2] // v.shape[2], 2)[:, :, :, None] for v in (B, C))
        dt, A, D = dt[..., None], A[:, None, None], D[:, None]
    else:
        B, C = B[:, :, None], C[:, :, None]
    state, y = initial.astype(float), np.empty(x.shape)
    for t in range(x.shape[1]):
        state = np.exp(dt[:, t, ..., None] * A) * state + (dt * x)[:, t, ..., None] * B[:, t]
        y[:, t] = (state * C[:, t]).sum(-1) + D * x[:, t]
    return (y if z is None else y * z / (1 + np.exp(-z))), state


def assert_close(results, expected, tolerance=1e-11):
    for got, right in zip(results, expected, strict=True):
        np.testing.assert_allclose(got, right, atol=tolerance)


MODELS = pytest.mark.parametrize(
    ("run", "make"), [(fb.scan.ssd, mamba2), (fb.scan.selective, mamba)]
)


@MODELS
@pytest.mark.parametrize(
    ("dtype", "tolerance"), [(np.float64, 1e-11), (np.float32, 1e-4), (np.float16, 1e-4)]
)
def test_matches_the_recurrence(run, make, dtype, tolerance):
    operands = make(dtype=dtype)
    results = run(**operands)
    assert results[0].dtype == results[1].dtype == np.promote_types(dtype, np.float32)
    exact = {name: value.astype(float) for name, value in operands.items()}
    assert_close(results, step_by_step(**exact), tolerance)


@pytest.mark.parametrize("chunk", [1, 7, 64, 10**9])
def test_the_chunk_size_changes_only_rounding(chunk):
    assert_close(fb.scan.ssd(**mamba2(), chunk=chunk), step_by_step(**mamba2()))


@MODELS
def test_the_state_carries_across_calls_and_strides_may_be_any(run, make):
    operands = {name: np.asfortranarray(value) for name, value in make().items()}
    timed = [name for name in ("x", "dt", "B", "C", "z") if name in operands]
    first, state = run(**operands | {name: operands[name][:, :13] for name in timed})
    rest, state = run(
        **operands | {name: operands[name][:, 13:] for name in timed} | {"initial": state}
    )
    assert_close((np.concatenate([first, rest], 1), state), step_by_step(**make()))


@MODELS
@pytest.mark.parametrize("name", ["x", "dt", "B", "C"])
@pytest.mark.parametrize("special", [np.inf, np.nan])
def test_a_special_value_spares_earlier_outputs(run, make, name, special):
    operands = make()
    operands[name][0, 21, 1] = special
    y, expected = np.asarray(run(**operands)[0]), step_by_step(**operands)[0]
    assert np.isfinite(y[:, :21]).all()
    np.testing.assert_array_equal(np.isfinite(y), np.isfinite(expected))
    np.testing.assert_allclose(y[np.isfinite(y)], expected[np.isfinite(y)], atol=1e-11)


def test_strong_decay_does_not_overflow():
    operands = mamba2(dtype=np.float32)
    operands["A"] *= 3e4
    assert_close(fb.scan.ssd(**operands, chunk=64), step_by_step(**operands), 1e-4)


@MODELS
def test_no_steps_leave_the_state_as_it_was(run, make):
    operands = make(steps=0)
    y, state = run(**operands)
    assert y.shape == operands["x"].shape
    np.testing.assert_array_equal(state, operands["initial"])


@MODELS
@pytest.mark.parametrize("name", ["dt", "C", "D", "initial"])
def test_a_wrong_shape_is_named(run, make, name):
    operands = make()
    with pytest.raises(fb.Error, match=f"{name} is .*, and must be"):
        run(**operands | {name: operands[name][..., :-1]})


def test_other_refusals():
    operands = mamba2()
    with pytest.raises(fb.Error, match="at least 1"):
        fb.scan.ssd(**operands, chunk=0)
    with pytest.raises(fb.Error, match="14 heads, which the 3 groups"):
        fb.scan.ssd(**operands | {"B": np.ones((2, 70, 3, 11))})
