"""LSTM and GRU against their formulas in NumPy, finite differences, and PyTorch."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from checks import assert_close, assert_equal, refused

import fibril as fb

KINDS = ["LSTM", "GRU"]
TOLERANCES = {np.float32: 2e-5, np.float64: 1e-12}


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def lstm_step(from_input, from_state, h, c):
    i, f, g, o = np.split(from_input + from_state, 4, axis=-1)
    c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
    return sigmoid(o) * np.tanh(c), c


def gru_step(from_input, from_state, h, c):
    (xr, xz, xn), (hr, hz, hn) = np.split(from_input, 3, axis=-1), np.split(from_state, 3, axis=-1)
    z = sigmoid(xz + hz)
    return (1 - z) * np.tanh(xn + sigmoid(xr + hr) * hn) + z * h, c


@dataclass
class Case:
    kind: str
    steps: int
    batch: int
    channels: int
    units: int
    layers: int = 1
    directions: int = 1
    dtype: type = np.float32

    def __post_init__(self):
        self.rng = np.random.default_rng([self.steps, self.batch, self.channels, self.units])
        rows = (4 if self.kind == "LSTM" else 3) * self.units
        later = [self.directions * self.units] * (self.layers - 1) * self.directions
        widths = [self.channels] * self.directions + later
        self.weights = [
            [self.draw(rows, width, scale=(width + 1) ** -0.5) for width in widths],
            [self.draw(rows, self.units, scale=self.units**-0.5) for _ in widths],
            [self.draw(rows) for _ in widths],
            [self.draw(rows) for _ in widths],
        ]
        self.x = self.draw(self.steps, self.batch, self.channels)
        shape = len(widths), self.batch, self.units
        self.state = [self.draw(*shape) for _ in range(2 if self.kind == "LSTM" else 1)]
        self.grad_state = [self.draw(*shape) for _ in self.state]
        self.grad_y = self.draw(self.steps, self.batch, self.directions * self.units)

    def draw(self, *shape, scale=1):
        return (self.rng.uniform(-1, 1, shape) * scale).astype(self.dtype)

    def layer(self):
        return getattr(fb.nn, self.kind)(*self.weights, bidirectional=self.directions == 2)

    def joined(self, state):
        return tuple(state) if self.kind == "LSTM" else state[0]

    def split(self, state):
        return list(state) if self.kind == "LSTM" else [state]

    def operands(self):
        return [self.x, *self.state, *(array for arrays in self.weights for array in arrays)]

    def expected(self, operands=None):
        """y and the last state, in float64."""
        y, *rest = (np.asarray(array, np.float64) for array in operands or self.operands())
        state = [array.copy() for array in rest[: len(self.state)]]
        h, c, cells = state[0], state[-1].copy(), len(state[0])
        step = lstm_step if self.kind == "LSTM" else gru_step
        for layer in range(self.layers):
            x, y = y, np.empty((self.steps, self.batch, self.directions, self.units))
            for direction in range(self.directions):
                n = layer * self.directions + direction
                w_ih, w_hh, b_ih, b_hh = rest[len(state) + n :: cells]
                for t in range(self.steps)[:: -1 if direction else 1]:
                    h[n], c[n] = step(x[t] @ w_ih.T + b_ih, h[n] @ w_hh.T + b_hh, h[n], c[n])
                    y[t, :, direction] = h[n]
            y = y.reshape(self.grad_y.shape)
        return [y, h, c][: 1 + len(state)]

    def results(self, layer=None):
        y, state = (layer or self.layer())(self.x, self.joined(self.state))
        return [y, *self.split(state)]

    def gradients(self):
        """In the order of `operands`."""
        states = self.joined(self.state), self.joined(self.grad_state)
        x, state, *weights = self.layer().backward(self.x, self.grad_y, *states)
        return [x, *self.split(state), *(tensor for tensors in weights for tensor in tensors)]

    def loss(self, operands):
        pairs = zip(self.expected(operands), [self.grad_y, *self.grad_state], strict=True)
        return sum(np.vdot(result, weight) for result, weight in pairs)

    def check_forward(self):
        for result, expected in zip(self.results(), self.expected(), strict=True):
            assert result.dtype == self.dtype
            assert_close(result, expected, TOLERANCES[self.dtype], repr(self))

    def check_backward(self):
        """Each gradient along a random direction, against a central difference."""
        operands = [array.astype(np.float64) for array in self.operands()]
        tolerance = 1e-4 if self.dtype == np.float32 else 1e-7
        for n, gradient in enumerate(self.gradients()):
            assert (gradient.shape, gradient.dtype) == (operands[n].shape, self.dtype)
            direction = self.rng.standard_normal(gradient.shape)
            above, below = (
                self.loss([*operands[:n], operands[n] + step * direction, *operands[n + 1 :]])
                for step in (1e-6, -1e-6)
            )
            error = np.vdot(gradient, direction) - (above - below) / 2e-6
            assert abs(error) <= tolerance * (1 + np.linalg.norm(gradient)), (self, n)


def random_case(kind, rng):
    sizes = rng.integers(1, [5, 15, 40, 40, 3, 3]).tolist()
    return Case(kind, *sizes, dtype=[np.float32, np.float64][rng.integers(2)])


SHAPES = {
    "least": (1, 1, 1, 1),
    "one row and deep sums": (3, 1, 520, 150),
    "two rows": (4, 2, 7, 100),
    "three rows": (4, 3, 7, 70),
    "uneven tiles and deep sums": (2, 13, 530, 135),
    "input products in uneven parts": (29, 23, 5, 9, 1, 2),
    "large batch": (3, 50, 19, 33, 2, 2),
    "large batch and deep sums": (2, 49, 500, 70),
    "several blocks of rows": (2, 300, 3, 20),
    "stack": (5, 4, 6, 17, 3),
    "one channel": (4, 3, 1, 20, 1, 2),
    "one unit": (4, 3, 20, 1, 2, 2),
    "samples shared among threads": (15, 13, 9, 64, 2, 2),
    "no channels": (3, 2, 0, 5),
    "no steps": (0, 2, 3, 5, 2, 2),
    "no batch": (3, 0, 3, 5, 2, 2),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("dtype", TOLERANCES)
def test_forward(kind, shape, dtype, threads):
    Case(kind, *SHAPES[shape], dtype=dtype).check_forward()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", SHAPES)
def test_backward(kind, shape, threads):
    Case(kind, *SHAPES[shape], dtype=np.float32 if threads == 1 else np.float64).check_backward()


@pytest.mark.parametrize("batch", [4, 25])
def test_rows_that_collide_in_the_cache(batch, threads):
    Case("LSTM", 3, batch, 256, 256, dtype=np.float64).check_forward()


@pytest.mark.parametrize("kind", KINDS)
def test_random_shapes(kind):
    rng = np.random.default_rng(1)
    for _ in range(30):
        random_case(kind, rng).check_forward()


@pytest.mark.parametrize("unit", ["baseline", "neon", "avx2", "avx512"])
def test_each_vector_unit(python, unit):
    script = f"""
        import sys
        sys.path.insert(0, {str(Path(__file__).parent)!r})
        from test_nn_recurrent import Case
        for case in [Case("LSTM", 3, 1, 9, 75), Case("GRU", 2, 50, 9, 37, 1, 2)]:
            case.check_forward()
            case.check_backward()
        print("checked")
    """
    assert python(script, FIBRIL_VECTOR_UNIT=unit) == "checked"


def test_one_step_against_the_interpreter():
    case = Case("LSTM", 1, 3, 5, 6, dtype=np.float64)
    (w,), (r,), (b,), (d,) = case.weights
    program = """
        s(n,g) = W(g,k) * x(n,k) + R(g,u) * h(n,u) + b(g)
        cell(n,u) = sigmoid(s(n,u+6)) * c(n,u) + sigmoid(s(n,u)) * tanh(s(n,u+12))
        y(n,u) = sigmoid(s(n,u+18)) * tanh(cell(n,u))
    """
    h, c = (array[0] for array in case.state)
    expected = fb.interpret(program, W=w, R=r, b=b + d, x=case.x[0], h=h, c=c)
    assert_close(fb.nn.LSTM(w, r, b, d)(case.x, (h, c))[0], expected.to_numpy()[None])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("batch", [1, 3, 50])
def test_any_strides_and_types(kind, batch):
    case = Case(kind, 4, batch, 6, 9, 1, 2)
    expected = [tensor.to_numpy() for tensor in case.results() + case.gradients()]
    for change in [
        np.asfortranarray,
        lambda array: np.flip(np.flip(array).copy()),
        lambda array: array[::-1].copy()[::-1],
        lambda array: array.swapaxes(0, -2 % array.ndim).copy().swapaxes(0, -2 % array.ndim),
        lambda array: np.concatenate([array, array], -1)[..., : array.shape[-1]],
        lambda array: fb.tensor(array, "csf"),
    ]:
        other = Case(kind, 4, batch, 6, 9, 1, 2)
        other.weights = [[change(array) for array in arrays] for arrays in case.weights]
        other.x, other.grad_y = change(case.x), change(case.grad_y.astype(np.float64))
        other.state = [change(array.astype(np.float64)) for array in case.state]
        for result, right in zip(other.results() + other.gradients(), expected, strict=True):
            assert_close(result, right, 1e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_missing_operands_are_zero(kind):
    case = Case(kind, 3, 2, 4, 5, 2)
    case.state = [0 * array for array in case.state]
    w_ih, w_hh, b_ih, b_hh = case.weights
    b_ih[0][:] = b_ih[1][:] = b_hh[0][:] = 0
    layer = getattr(fb.nn, kind)(w_ih, w_hh, None, [None, b_hh[1]])
    assert_close(layer(case.x)[0], case.expected()[0], 1e-5)
    gradients = layer.backward(case.x, case.grad_y)
    assert gradients.b_ih is None
    assert gradients.b_hh[0] is None
    case.grad_state = case.state
    assert_equal(gradients.b_hh[1], case.gradients()[-1].to_numpy())


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("index", [np.s_[:, :], np.s_[:, 0], np.s_[0, :], np.s_[0, 0]])
def test_states_without_a_batch_or_a_first_mode(kind, index):
    case = Case(kind, 3, 1, 4, 5, dtype=np.float64)
    layer = getattr(fb.nn, kind)(*(arrays[0].tolist() for arrays in case.weights))
    whole = np.s_[:, index[1]]
    tape = layer.record(case.x[whole], case.joined([array[index] for array in case.state]))
    for result, expected in zip([tape.y, *case.split(tape.state)], case.expected(), strict=True):
        assert_close(result, expected[whole])
    grad_state = case.joined([array[index] for array in case.grad_state])
    gradients = tape.backward(case.grad_y[whole], grad_state)
    x, h, *_, b_hh = (tensor.to_numpy() for tensor in case.gradients())
    assert_close(gradients.x, x[whole])
    assert_close(case.split(gradients.state)[0], h[index])
    assert_close(gradients.b_hh, b_hh)


@pytest.mark.parametrize("kind", KINDS)
def test_layers_and_tapes_keep_their_own_copies(kind):
    case = Case(kind, 3, 2, 4, 5)
    expected = case.gradients()
    before = [array.copy() for array in case.operands()]
    tape = case.layer().record(case.x, case.joined(case.state))
    assert_equal(tape.y, case.results()[0].to_numpy())
    for array, copy in zip(case.operands(), before, strict=True):
        np.testing.assert_array_equal(array, copy)
    for array in [*case.operands(), tape.y, *case.split(tape.state)]:
        np.asarray(array)[...] = np.nan
    for _ in range(2):
        x, state, *weights = tape.backward(case.grad_y, case.joined(case.grad_state))
        results = [x, *case.split(state), *(tensors[0] for tensors in weights)]
        for result, right in zip(results, expected, strict=True):
            assert_equal(result, right.to_numpy())


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", TOLERANCES)
def test_saturated_gates_and_nan(kind, dtype):
    case = Case(kind, 3, 4, 1, 5, dtype=dtype)
    case.x[1, :, 0] = [1e4, -1e30, np.inf, np.nan]
    assert np.isfinite(case.expected()[0][:, :3]).all()
    case.check_forward()


@pytest.mark.parametrize("kind", KINDS)
def test_a_stream_of_short_calls_matches_one_long_call(kind, threads):
    case = Case(kind, 12, 2, 7, 40, 2)
    layer, state, parts = case.layer(), case.joined(case.state), []
    for x in np.split(case.x, [1, 2, 3, 6, 9, 10]):
        y, state = layer(x, state)
        parts.append(y)  # read only after later calls, which must leave it alone
    results = [fb.tensor(np.concatenate(parts)), *case.split(state)]
    for result, expected in zip(results, case.expected(), strict=True):
        assert_close(result, expected, TOLERANCES[case.dtype])


@pytest.mark.parametrize("kind", KINDS)
def test_layers_of_one_shape_keep_their_own_weights(kind):
    first, second = Case(kind, 3, 2, 40, 40), Case(kind, 3, 2, 40, 40)
    second.weights = [[-array for array in arrays] for arrays in second.weights]
    layers = [(case, case.layer()) for case in (first, second)]
    for case, layer in 2 * layers:
        assert_close(case.results(layer)[0], case.expected()[0], TOLERANCES[case.dtype])


@pytest.mark.parametrize("kind", KINDS)
def test_concurrent_calls_give_the_same_bits(kind, threads):
    case = Case(kind, 6, 5, 40, 130)
    layer = case.layer()

    def run(_):
        tape = layer.record(case.x)
        results = layer(case.x)[0], tape.y, tape.backward(case.grad_y).x
        return b"".join(result.to_numpy().tobytes() for result in results)

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(run, range(12)))) == 1


def test_bad_weights_are_refused():
    w, r, b = np.ones((8, 3)), np.ones((8, 2)), np.ones(8)
    for arguments, message in [
        ((w, w), "LSTM: w_hh is 8 x 3, but must be 4H x H"),
        ((w[:0], r[:0, :0]), "LSTM: w_hh is 0 x 0"),
        ((w[:7], r), "LSTM: w_ih is 7 x 3, but w_hh of 8 x 2 needs 8 x 3"),
        ((b, r), "LSTM: w_ih is 8, but w_hh of 8 x 2 needs 8 x C"),
        ((w, r, b, b[:4]), "LSTM: b_hh is 4, but w_hh of 8 x 2 needs 8"),
        (([w, w], [r, r]), r"LSTM: w_ih\[1\] is 8 x 3, but w_hh\[0\] of 8 x 2 needs 8 x 2"),
        (([w, r], [r, r], b), "LSTM: w_ih has 2 entries and b_ih has 1"),
        ((w, r, None, None, True), "LSTM: there are 1 sets of weights; give two for each layer"),
        (([], []), "LSTM: there are 0 sets"),
    ]:
        with refused(message):
            fb.nn.LSTM(*arguments)
    with refused("GRU: w_hh is 8 x 2, but must be 3H x H"):
        fb.nn.GRU(w, r)
    with refused("LSTM: b_ih is complex128", TypeError):
        fb.nn.LSTM(w, r, b * 1j)
    with refused(kind=TypeError):
        fb.nn.LSTM(w, None)


def test_bad_calls_are_refused():
    layer = fb.nn.LSTM(np.ones((8, 3)), np.ones((8, 2)))
    x, h = np.ones((5, 4, 3)), np.ones((1, 4, 2))
    for bad in [x[..., :2], x[0, 0], x[None], 1.0]:
        with refused("LSTM: the input is .*, but w_ih of 8 x 3 needs T x N x 3, or T x 3"):
            layer(bad)
    with refused("LSTM: c of the state is 1 x 3 x 2, but the input of 5 x 4 x 3 needs 1 x 4 x 2"):
        layer(x, (h, h[:, :3]))
    with refused(r"LSTM: the state must be a pair \(h, c\)", TypeError):
        layer(x, h)
    with refused("LSTM: the input is complex128", TypeError):
        layer(x * 1j)
    with refused("LSTM: grad_y is 5 x 4 x 3, but the input of 5 x 4 x 3 needs 5 x 4 x 2"):
        layer.backward(x, x)
    with refused("LSTM: h of grad_state is 5 x 4 x 3, but the input of 5 x 4 x 3 needs 1 x 4 x 2"):
        layer.backward(x, x[..., :2], grad_state=(x, None))


@pytest.mark.parametrize("kind", KINDS)
def test_against_pytorch(kind, threads):
    import torch  # Other tests import this file in new processes, which it would slow.

    rng = np.random.default_rng(2)
    large = [Case(kind, 4, 60, 300, 270, 2, 2), Case(kind, 30, 1, 600, 530, dtype=np.float64)]
    for case in large + [random_case(kind, rng) for _ in range(20)]:
        module = getattr(torch.nn, kind)(
            case.channels, case.units, case.layers, bidirectional=case.directions == 2
        )
        names = [
            f"{name}_l{layer}{suffix}"
            for name in ["weight_ih", "weight_hh", "bias_ih", "bias_hh"]
            for layer in range(case.layers)
            for suffix in ["", "_reverse"][: case.directions]
        ]
        leaves = [torch.tensor(array, requires_grad=True) for array in case.operands()]
        x, *state = leaves[: -len(names)]
        parameters = dict(zip(names, leaves[-len(names) :], strict=True))
        y, last = torch.func.functional_call(module, parameters, (x, case.joined(state)))
        results = [y, *case.split(last)]
        seeds = [torch.tensor(array) for array in [case.grad_y, *case.grad_state]]
        expected = results + list(torch.autograd.grad(results, leaves, seeds))
        for ours, theirs in zip(case.results() + case.gradients(), expected, strict=True):
            right = theirs.detach().numpy()
            tolerance = TOLERANCES[case.dtype] * max(1, np.abs(right).max())
            assert_close(ours, right, tolerance, repr(case))
