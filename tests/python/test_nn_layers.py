"""Linear, MLP, Conv2d and pooling, against the interpreter and NumPy."""

import ml_dtypes
import numpy as np
import pytest
import scipy.sparse
import scipy.special
import torch

import fibril as fb

ACTIVATIONS = {
    None: lambda z: z,
    "relu": lambda z: np.maximum(z, 0),
    "gelu": lambda z: z * (1 + scipy.special.erf(z / np.sqrt(2))) / 2,
    "tanh": np.tanh,
    "sigmoid": scipy.special.expit,
}
EVERYTHING = ("x", "weight", "bias", "residual")


def normal(rng, *shape, dtype=np.float32):
    return rng.standard_normal(shape).astype(dtype)


def close(result, expected, tolerance=2e-5):
    values = np.asarray(result).astype(np.float64)
    assert values.shape == expected.shape
    scale = np.abs(expected).max(initial=1)
    np.testing.assert_allclose(values, expected, rtol=0, atol=tolerance * scale)


def channels_last(image):
    return np.moveaxis(np.moveaxis(image, -3, -1).copy(), -1, -3)


def windows(x, kernel, stride, padding, dilation, fill=0):
    """(n, c, p, q, r, s)"""
    x = np.pad(
        x.astype(np.float64),
        [(0, 0), (0, 0), *zip(padding, padding, strict=True)],
        constant_values=fill,
    )
    reach = [d * (k - 1) + 1 for k, d in zip(kernel, dilation, strict=True)]
    view = np.lib.stride_tricks.sliding_window_view(x, reach, axis=(2, 3))
    return view[:, :, :: stride[0], :: stride[1], :: dilation[0], :: dilation[1]]


def convolve(x, w, stride=(1, 1), padding=(0, 0), dilation=(1, 1), groups=1):
    view = windows(x, w.shape[2:], stride, padding, dilation)
    view = view.reshape(len(x), groups, w.shape[1], *view.shape[2:])
    grouped = w.astype(np.float64).reshape(groups, -1, *w.shape[1:])
    y = np.einsum("ngcpqrs,gkcrs->ngkpq", view, grouped)
    return y.reshape(len(x), len(w), *y.shape[3:])


def random_convolution(seed, dtype=np.float32):
    rng = np.random.default_rng(seed)
    groups = int(rng.choice([1, 1, 1, 2, 9]))
    inputs, outputs = (
        (1, rng.choice([1, 1, 2])) if groups == 9 else rng.choice([1, 3, 16, 21, 40], 2)
    )
    kernel, stride, dilation = (
        tuple(rng.choice(s, 2).tolist()) for s in ([1, 2, 3, 3, 5], [1, 1, 2, 3], [1, 1, 2])
    )
    settings = {"stride": stride, "dilation": dilation, "groups": groups}
    settings["padding"] = tuple(rng.integers(0, 4, 2).tolist())
    size = np.multiply(dilation, kernel) + rng.integers(0, 9, 2)
    x = normal(rng, rng.integers(1, 4), groups * inputs, *size, dtype=dtype)
    w = normal(rng, groups * outputs, inputs, *kernel, dtype=dtype) / (inputs * kernel[0]) ** 0.5
    return rng, channels_last(x) if seed % 2 else x, w.astype(dtype), settings


def check_gradients(rng, forward, operands, grad, gradients):
    """Each gradient against a central difference along a random direction."""
    for name, value in operands.items():
        step = rng.standard_normal(value.shape)
        up, down = (forward(**{**operands, name: value + h * step}) for h in (1e-7, -1e-7))
        gradient = getattr(gradients, name).to_numpy()
        assert gradient.shape == value.shape
        expected = np.sum((up - down) * grad) / 2e-7
        assert np.sum(gradient * step) == pytest.approx(expected, rel=1e-5, abs=1e-5), name


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("batch", [(), (1,), (7,), (2, 33)])
def test_linear_matches_the_interpreter(activation, batch):
    rng = np.random.default_rng(0)
    w, b = normal(rng, 37, 50), normal(rng, 37)
    x, r = normal(rng, *batch, 50), normal(rng, *batch, 37)
    program = f"y(n,k) = {activation or ''}(sum(c, x(n,c) * w(k,c)) + b(k) + r(n,k))"
    expected = fb.interpret(program, x=x.reshape(-1, 50), w=w, b=b, r=r.reshape(-1, 37))
    y = fb.nn.Linear(w, b, activation)(x, r)
    assert y.dtype == np.float32
    close(y, expected.to_numpy().reshape(r.shape))


def test_linear_reads_any_strides_and_keeps_its_own_weights():
    rng = np.random.default_rng(1)
    w, b, x = normal(rng, 2100, 40).T, normal(rng, 80)[::2], normal(rng, 2100, 3, 9).T[::-1]
    layer = fb.nn.Linear(w, b)
    expected = x.astype(np.float64) @ w.T + b
    w[:], b[:] = 0, 0
    close(layer(x), expected)


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr(4,8)"])
@pytest.mark.parametrize("batch", [1, 40])
def test_pruned_linear(form, batch):
    rng = np.random.default_rng(2)
    kept = np.kron(rng.random((12, 8)) < 0.3, np.ones((4, 8)))
    w, b = normal(rng, 48, 64, dtype=np.float64) * kept, rng.standard_normal(48)
    x, grad = rng.standard_normal((batch, 64)), rng.standard_normal((batch, 48))
    layer = fb.nn.Linear(fb.tensor(scipy.sparse.csr_array(w), form), b, "tanh")
    y = np.tanh(x @ w.T + b)
    close(layer(x), y, 1e-13)
    gradients = layer.backward(x, grad)
    inner = grad * (1 - y * y)
    close(gradients.x, inner @ w, 1e-13)
    close(gradients.weight.to_numpy(), inner.T @ x * kept, 1e-13)
    assert gradients.weight.nnz == kept.sum()
    close(fb.nn.Linear(scipy.sparse.csr_array(w), dtype="int8")(x), x @ w.T, 0.03)


def test_mlp():
    rng = np.random.default_rng(3)
    ws, bs = [normal(rng, 30, 20), normal(rng, 5, 30)], [normal(rng, 30), normal(rng, 5)]
    x = normal(rng, 11, 20)
    hidden = np.maximum(x @ ws[0].T + bs[0], 0)
    close(fb.nn.MLP(ws, bs)(x), hidden @ ws[1].T + bs[1])
    pruned = fb.nn.MLP(map(scipy.sparse.csr_array, ws), bs, last_activation="tanh")
    close(pruned(x), np.tanh(hidden @ ws[1].T + bs[1]))


@pytest.mark.parametrize("seed", range(24))
def test_convolution(seed):
    rng, x, w, settings = random_convolution(seed)
    activation = list(ACTIVATIONS)[seed % 5]
    plain = convolve(x, w, **settings)
    b, r = normal(rng, len(w)), normal(rng, *plain.shape)
    y = fb.nn.Conv2d(w, b, activation=activation, **settings)(x, r)
    close(y, ACTIVATIONS[activation](plain + b[:, None, None] + r))
    assert np.moveaxis(np.asarray(y), 1, -1).flags.c_contiguous


@pytest.mark.parametrize("seed", range(100, 115))
def test_convolution_gradients(seed):
    rng, x, w, settings = random_convolution(seed, np.float64)
    activation = list(ACTIVATIONS)[seed % 5]

    def forward(x, weight, bias, residual):
        z = convolve(x, weight, **settings) + bias[:, None, None] + residual
        return ACTIVATIONS[activation](z)

    shape = convolve(x, w, **settings).shape
    b, r, grad = rng.standard_normal(len(w)), rng.standard_normal(shape), rng.standard_normal(shape)
    layer = fb.nn.Conv2d(w, b, activation=activation, **settings)
    gradients = layer.backward(x, grad, layer(x, r) if seed % 3 else None, r, EVERYTHING)
    check_gradients(rng, forward, {"x": x, "weight": w, "bias": b, "residual": r}, grad, gradients)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_linear_gradients(activation):
    rng = np.random.default_rng(4)
    shapes = {"x": (3, 7, 30), "weight": (18, 30), "bias": (18,), "residual": (3, 7, 18)}
    operands = {name: rng.standard_normal(shape) / 3 for name, shape in shapes.items()}
    grad = rng.standard_normal((3, 7, 18))
    layer = fb.nn.Linear(operands["weight"], operands["bias"], activation)
    gradients = layer.backward(operands["x"], grad, None, operands["residual"], EVERYTHING)

    def forward(x, weight, bias, residual):
        return ACTIVATIONS[activation](x @ weight.T + bias + residual)

    check_gradients(rng, forward, operands, grad, gradients)
    assert layer.backward(operands["x"], grad, wanted="bias")[:2] == (None, None)


def test_same_padding_and_an_image_without_a_batch():
    rng = np.random.default_rng(5)
    x, w = normal(rng, 17, 6, 7), normal(rng, 8, 17, 4, 3)
    expected = convolve(np.pad(x, [(0, 0), (1, 2), (1, 1)])[None], w)[0]
    close(fb.nn.Conv2d(w, padding="same")(x), expected)


def test_padding_turns_an_infinite_weight_into_nan():
    x, w = np.ones((1, 32, 9, 9), np.float32), np.ones((16, 32, 3, 3), np.float32)
    w[0, 0, 0, 0] = np.inf
    with np.errstate(invalid="ignore"):
        expected = convolve(x, w, padding=(1, 1))
    np.testing.assert_array_equal(fb.nn.Conv2d(w, padding=1)(x), expected)


def test_a_convolution_in_the_language_is_a_product():
    rng = np.random.default_rng(6)
    x, w = normal(rng, 1, 9, 9, 32), normal(rng, 32, 3, 3, 32)
    kernel = fb.compile(
        "O(n,p:9,q:9,k) = I(n,p+r-1,q+s-1,c) * W(k,r,s,c)", I=x, W=w, constant=["W"]
    )
    assert "BRGEMM" in kernel.explain()
    assert "W is packed once" in kernel.explain()
    expected = convolve(np.moveaxis(x, 3, 1), np.moveaxis(w, 3, 1), padding=(1, 1))
    close(kernel(), np.moveaxis(expected, 1, 3))
    close(kernel(W=-w), -np.moveaxis(expected, 1, 3))


@pytest.mark.parametrize("seed", range(200, 206))
def test_bfloat16_rounds_only_its_operands(seed):
    _, x, w, settings = random_convolution(seed)
    narrow_x, narrow_w = x.astype(ml_dtypes.bfloat16), w.astype(ml_dtypes.bfloat16)
    expected = convolve(narrow_x, narrow_w, **settings)
    layer = fb.nn.Conv2d(w, dtype="bfloat16", **settings)
    close(layer(x), expected)
    assert layer(narrow_x).dtype == ml_dtypes.bfloat16
    close(layer(narrow_x), expected, 2**-8)


@pytest.mark.parametrize("seed", range(300, 306))
def test_bytes_are_exact_and_floats_are_quantised(seed):
    rng, x, w, settings = random_convolution(seed)
    b = normal(rng, len(w))
    expected = convolve(x, w, **settings) + b[:, None, None]
    close(fb.nn.Conv2d(w, b, dtype="int8", **settings)(x), expected, 0.03)
    pixels = rng.integers(0, 256, x.shape, np.uint8)
    steps = rng.integers(-128, 128, w.shape, np.int8)
    exact = fb.nn.Conv2d(steps, **settings)(pixels)
    assert exact.dtype == np.int32
    np.testing.assert_array_equal(exact, convolve(pixels, steps, **settings))
    close(fb.nn.Conv2d(steps, scale=b, **settings)(pixels), np.asarray(exact) * b[:, None, None])


def test_quantised_samples_do_not_affect_each_other():
    rng = np.random.default_rng(7)
    w, x = normal(rng, 24, 64), normal(rng, 4, 64)
    x *= np.array([[1], [1e-6], [0], [np.nan]], np.float32)
    y = np.asarray(fb.nn.Linear(w, dtype="int8")(x))
    close(y[0], w @ x[0], 0.03)
    close(y[1] * 1e6, w @ x[1] * 1e6, 0.03)
    assert not y[2].any()
    assert np.isnan(y[3]).all()


@pytest.mark.parametrize("layout", [np.asarray, channels_last])
@pytest.mark.parametrize("settings", [((3, 3), (2, 2), (1, 1)), ((2, 4), (2, 1), (0, 2))])
def test_pooling(layout, settings):
    x = layout(normal(np.random.default_rng(8), 2, 19, 11, 12) - 3)
    close(fb.nn.max_pool2d(x, *settings, 2), windows(x, *settings, (2, 2), -np.inf).max((4, 5)), 0)
    close(fb.nn.avg_pool2d(x[1], *settings), windows(x, *settings, (1, 1)).mean((4, 5))[1])


@pytest.mark.parametrize("dtype", [None, "bfloat16", "int8"])
def test_an_empty_batch(dtype):
    linear = fb.nn.Linear(np.ones((3, 4), np.float32), dtype=dtype)
    convolution = fb.nn.Conv2d(np.ones((3, 4, 3, 3), np.float32), stride=2, padding=1, dtype=dtype)
    assert linear(np.ones((0, 4))).shape == (0, 3)
    assert convolution(np.ones((0, 4, 5, 5))).shape == (0, 3, 3, 3)
    if dtype is None:
        gradients = convolution.backward(np.ones((0, 4, 5, 5)), np.ones((0, 3, 3, 3)))
        assert gradients.x.shape == (0, 4, 5, 5)
        close(gradients.weight, np.zeros((3, 4, 3, 3)))
        close(linear.backward(np.ones((0, 4)), np.ones((0, 3))).weight, np.zeros((3, 4)))
        assert fb.nn.max_pool2d(np.ones((0, 4, 6, 6)), 2).shape == (0, 4, 3, 3)


@pytest.mark.parametrize("seed", range(500, 512))
def test_conv2d_reads_its_weight_at_each_call(seed):
    rng, x, w, settings = random_convolution(seed)
    w = channels_last(w) if seed % 3 == 0 else w
    scale, bias = normal(rng, 2, len(w))
    for _ in range(2):
        sums = convolve(x, w, **settings) * scale[:, None, None] + bias[:, None, None]
        residual = normal(rng, *sums.shape)
        y = fb.nn.conv2d(x, w, bias, **settings, activation="relu", scale=scale, residual=residual)
        close(y, np.maximum(sums + residual, 0))
        w[-1] = normal(rng, *w.shape[1:])


@pytest.mark.parametrize("samples", [0, 1, 5, 32])
@pytest.mark.parametrize("layout", ["C", "F", "csr"])
def test_linear_reads_its_weight_at_each_call(samples, layout):
    rng = np.random.default_rng(samples)
    x, w = normal(rng, samples, 1100), normal(rng, 1000, 1100) / 30
    w = scipy.sparse.csr_array(w * (w > 0.05)) if layout == "csr" else np.asarray(w, order=layout)
    scale, bias, residual = *normal(rng, 2, 1000), normal(rng, samples, 1000)
    for _ in range(2):
        y = fb.nn.linear(x, w, bias, "tanh", scale=scale, residual=residual)
        close(y, np.tanh(x.astype(np.float64) @ w.T * scale + bias + residual))
        assert layout == "csr" or np.asarray(y).flags.c_contiguous
        (w.data if layout == "csr" else w)[7] *= -20


@pytest.mark.parametrize("kind", ["float32", "float64", "int8", "csr", "bsr", "Conv2d", "MLP"])
def test_a_layer_never_sees_later_changes(kind):
    """Not even those before its first call, or before its first backward pass."""
    rng = np.random.default_rng(0)
    w, bias, x = np.round(normal(rng, 8, 6) * 9), normal(rng, 8), normal(rng, 5, 6)
    scale, options = np.ones(8, np.float32), {}
    expected, slope = x @ w.T + bias, np.ones((5, 8)) @ w
    if kind in ("csr", "bsr"):
        w = scipy.sparse.csr_array(w).asformat(kind)
    elif kind == "Conv2d":
        w, x, expected, slope = (each[..., None, None] for each in (w, x, expected, slope))
    elif kind != "MLP":
        w = w.astype(kind)
    if kind == "int8":
        x, options = np.round(x).astype(np.int8), {"scale": scale}
        expected = x.astype(np.float64) @ w.T + bias
    make = fb.nn.Conv2d if kind == "Conv2d" else fb.nn.Linear
    layer = fb.nn.MLP([w], [bias]) if kind == "MLP" else make(w, bias, **options)
    for array in (bias, scale, *((w.data, w.indices) if kind in ("csr", "bsr") else [w])):
        array.fill(0)
    close(layer(x), expected)
    if kind not in ("int8", "MLP"):
        close(layer.backward(x, np.ones_like(expected)).x, slope)


W, K, IMAGE = np.ones((3, 4)), np.ones((6, 2, 3, 3)), np.ones((1, 2, 5, 5))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: fb.nn.Linear(W)(np.ones((2, 5))), "Linear: the input is 2 x 5, .* 3 x 4"),
        (lambda: fb.nn.Linear(W, np.ones(4)), "Linear: the bias is 4, .* 3 x 4"),
        (lambda: fb.nn.Linear(W)(W, W), "Linear: the residual is 3 x 4, .* needs 3 x 3"),
        (lambda: fb.nn.Linear(W).backward(W, W), "Linear: grad is 3 x 4, .* needs 3 x 3"),
        (lambda: fb.nn.Linear(W).backward(W, W, wanted="w"), "wanted names 'w'"),
        (lambda: fb.nn.Linear(K), "Linear: the weight is 6 x 2 x 3 x 3"),
        (lambda: fb.nn.Linear(W * 1j), "must be real"),
        (lambda: fb.nn.Linear(W)(W * 1j), "must be real"),
        (lambda: fb.nn.Linear(W, activation="swish"), "unknown activation 'swish'"),
        (lambda: fb.nn.Linear(W, dtype="int32"), "dtype is int32"),
        (lambda: fb.nn.Linear(W, scale=2), "scale is for weights that are 8-bit"),
        (lambda: fb.nn.Linear(W, dtype="int8").backward(W, W), "is for inference"),
        (lambda: fb.nn.linear(W, W, scale=W[0]), "Linear: scale is 4, .* 3 x 4"),
        (lambda: fb.nn.conv2d(IMAGE, K, groups=4), "do not divide into 4 groups"),
        (lambda: fb.nn.MLP([W, W]), "MLP: weight 1 is 3 x 4, but weight 0 of 3 x 4"),
        (lambda: fb.nn.MLP([W])(W.T), "MLP: the input is 4 x 3, .* 3 x 4"),
        (lambda: fb.nn.MLP([W], []), "1 weights and 0 biases"),
        (lambda: fb.nn.Conv2d(K, groups=2)(IMAGE), "Conv2d: .* 1 x 2 x 5 x 5, .* 6 x 2 x 3 x 3"),
        (lambda: fb.nn.Conv2d(K, groups=4), "do not divide into 4 groups"),
        (lambda: fb.nn.Conv2d(K, dilation=3)(IMAGE), "an image of at least 7 x 7"),
        (lambda: fb.nn.Conv2d(K)(W), "Conv2d: the input is 3 x 4"),
        (lambda: fb.nn.Conv2d(K, stride=0), "the stride is 0 x 0"),
        (lambda: fb.nn.Conv2d(K, stride=1.5), "stride must be a whole number"),
        (lambda: fb.nn.Conv2d(K, padding=10**30), "the padding is"),
        (lambda: fb.nn.Conv2d(K, stride=2, padding="same"), "needs a stride of 1"),
        (lambda: fb.nn.max_pool2d(IMAGE, 2, padding=2), "more than half the kernel"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(fb.Error, match=words):
        call()


@pytest.mark.parametrize("seed", range(400, 440))
def test_against_autograd(seed):
    functional = torch.nn.functional
    rng, x, w, settings = random_convolution(seed)
    make, apply = fb.nn.Conv2d, functional.conv2d
    if seed % 4 == 0:
        make, apply, settings = fb.nn.Linear, functional.linear, {}
        w = normal(rng, 23, x.shape[-1])
    activation = list(ACTIVATIONS)[seed % 5]
    b = normal(rng, len(w))
    leaves = [torch.tensor(value, dtype=torch.float64, requires_grad=True) for value in (x, w, b)]
    y = apply(*leaves, **settings)
    y = getattr(functional, activation)(y) if activation else y
    grad = normal(rng, *y.shape)
    y.backward(torch.tensor(grad))
    layer = make(w, b, activation=activation, **settings)
    close(layer(x), y.detach().numpy())
    for gradient, leaf in zip(layer.backward(x, grad)[:3], leaves, strict=True):
        close(gradient, leaf.grad.numpy())
