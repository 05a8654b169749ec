"""The back end of torch.compile: which layers it takes, and that it leaves the rest alone."""

import pytest
import torch
from torch_checks import (
    check,
    compiled,
    fresh_dynamo,  # noqa: F401
    in_fibril,
    in_pytorch,
    with_statistics,
)

import fibril.torch

nn, F = torch.nn, torch.nn.functional


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Sequential(nn.Conv2d(3, 8, 3, 2, 1), nn.BatchNorm2d(8), nn.ReLU(True))
        self.second = nn.Sequential(nn.Conv2d(8, 8, 3, 1, 1, bias=False), nn.BatchNorm2d(8))
        self.shortcut = nn.Sequential(nn.Conv2d(3, 8, 1, 2), nn.BatchNorm2d(8, affine=False))
        self.head = nn.Linear(8, 5)

    def forward(self, x):
        y = self.second(self.first(x))
        y += self.shortcut(x)
        y = F.max_pool2d(y.relu_(), 3, 2, 1)
        return y, self.head(F.adaptive_avg_pool2d(y, 1).flatten(1))


BLOCK_STEPS = [
    "conv2d+batch_norm+relu",
    "conv2d+batch_norm",
    "conv2d+batch_norm+add+relu",
    "max_pool2d",
    "adaptive_avg_pool2d",
    "linear",
]


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("batch", [0, 1, 3])
def test_a_residual_block_is_fused(layout, batch):
    x = torch.randn(batch, 3, 13, 10).to(memory_format=layout)
    report = check(with_statistics(Block()), x)
    assert in_fibril(report) == BLOCK_STEPS
    assert in_pytorch(report) == ["flatten"]


@pytest.mark.parametrize(("dynamic", "freeze"), [(None, False), (True, False), (None, True)])
def test_sizes_may_change(dynamic, freeze):
    model = with_statistics(Block())
    fast = compiled(model, dynamic=dynamic, options={"freeze": freeze})
    for shape in [(2, 3, 12, 12), (5, 3, 17, 9), (3, 3, 20, 31), (1, 3, 4, 4), (4, 3, 9, 14)]:
        report = check(model, torch.randn(shape), fast=fast)
        assert in_fibril(report) == BLOCK_STEPS


@pytest.mark.parametrize("freeze", [False, True])
def test_inference_mode(freeze):
    with torch.inference_mode():
        model = with_statistics(Block())
        report = check(
            model, torch.randn(2, 3, 9, 9), fast=compiled(model, options={"freeze": freeze})
        )
    assert in_fibril(report) == BLOCK_STEPS


def test_the_report_names_modules_and_reasons():
    model = nn.Sequential(Block().first, nn.MaxPool2d(2, ceil_mode=True), nn.Softmax(1)).eval()
    assert str(fibril.torch.explain(model, torch.randn(1, 3, 9, 9))).splitlines() == [
        "Steps in Fibril: 1. In PyTorch: 2.",
        "fibril   0.0  conv2d + batch_norm + relu",
        "pytorch  1    max_pool2d: ceil_mode may add a window",
        "pytorch  the rest: softmax x1",
    ]


TAKEN = {
    "grouped": (lambda: nn.Conv2d(4, 6, (3, 2), (2, 1), (1, 2), (1, 2), groups=2), "conv2d"),
    "depthwise": (lambda: nn.Conv2d(4, 4, 3, padding="same", dilation=2, groups=4), "conv2d"),
    "uneven": (lambda: nn.Conv2d(4, 2, 2, padding="same"), "conv2d"),
    "valid": (lambda: nn.Conv2d(4, 2, 3, padding="valid"), "conv2d"),
    "reflect": (lambda: nn.Conv2d(4, 2, 3, padding=1, padding_mode="reflect"), "conv2d"),
    "max": (lambda: nn.MaxPool2d((3, 2), dilation=2), "max_pool2d"),
    "avg": (lambda: nn.AvgPool2d(3, 2, 1), "avg_pool2d"),
    "ceil": (lambda: nn.AvgPool2d(2, ceil_mode=True, count_include_pad=False), "avg_pool2d"),
    "adaptive": (lambda: nn.AdaptiveAvgPool2d((2, 5)), "adaptive_avg_pool2d"),
    "gelu": (lambda: nn.Sequential(nn.Linear(10, 7), nn.Dropout(), nn.GELU()), "linear+gelu"),
    "tanh": (lambda: nn.Sequential(nn.Linear(10, 7, bias=False), nn.Tanh()), "linear+tanh"),
    "sigmoid": (lambda: nn.Sequential(nn.Conv2d(4, 1, 1), nn.Sigmoid()), "conv2d+sigmoid"),
    "tanh-gelu": (lambda: nn.Sequential(nn.Linear(10, 7), nn.GELU("tanh")), "linear"),
    "norm-of-channels": (lambda: nn.Sequential(nn.Linear(10, 4), nn.BatchNorm2d(4)), "linear"),
    "norm-of-outputs": (
        lambda: nn.Sequential(nn.Flatten(), nn.Linear(320, 4), nn.BatchNorm1d(4)),
        "linear+batch_norm",
    ),
}


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("name", TAKEN)
def test_layers_that_fibril_takes(name):
    make, step = TAKEN[name]
    model, x = with_statistics(make()), torch.randn(2, 4, 8, 10)
    for fast in (compiled(model), compiled(model, options={"freeze": True})):
        assert in_fibril(check(model, x, fast=fast)) == [step]


LEFT = {
    "ceil_mode": lambda: nn.AvgPool2d(3, ceil_mode=True),
    "does not divide": lambda: nn.AvgPool2d(3, 1, 1, count_include_pad=False),
    "differ in size": lambda: nn.AdaptiveAvgPool2d(3),
    "indices": lambda: nn.MaxPool2d(2, return_indices=True),
    "computed anew": lambda: nn.utils.parametrizations.weight_norm(nn.Linear(10, 3)),
}


@pytest.mark.parametrize("reason", LEFT)
def test_layers_that_are_left_to_pytorch(reason):
    report = check(LEFT[reason]().eval(), torch.randn(2, 4, 8, 10))
    assert not report.fibril
    assert reason in report.pytorch[-1].reason


def test_other_types_are_left_to_pytorch():
    report = check(nn.Linear(4, 3).double(), torch.randn(2, 4).double())
    assert "float64" in report.pytorch[0].reason
    with torch.autocast("cpu"):
        report = check(nn.Linear(4, 3), torch.randn(2, 4))
    assert "bfloat16" in report.pytorch[0].reason


def test_functional_forms_with_keywords():
    def model(x, w, v, b):
        y = torch.relu(torch.conv2d(x, weight=w, stride=[2], padding=(1, 0)))
        y = F.avg_pool2d(input=y, kernel_size=2, stride=1)
        return torch.add(b, F.linear(y, v, bias=None)).tanh()

    shapes = [(2, 3, 9, 9), (4, 3, 3, 3), (6, 3), (2, 4, 4, 6)]
    report = check(model, *map(torch.randn, shapes))
    assert in_fibril(report) == ["conv2d+relu", "avg_pool2d", "linear+add+tanh"]


def test_a_users_function_is_not_known_by_its_name():
    @torch.compiler.allow_in_graph
    def relu(x):
        return -x

    report = check(lambda x, w: relu(F.linear(x, w)), torch.randn(3, 4), torch.randn(5, 4))
    assert in_fibril(report) == ["linear"]


@pytest.mark.parametrize("kind", ["plain", "causal", "bool", "additive", "scaled", "grouped"])
def test_attention(kind):
    options = {
        "causal": {"is_causal": True},
        "bool": {"attn_mask": torch.rand(2, 1, 1, 9).expand(2, 1, 7, 9) < 0.7},
        "additive": {"attn_mask": torch.randn(7, 9)},
        "scaled": {"scale": 0.7},
        "grouped": {"enable_gqa": True},
    }.get(kind, {})

    def model(q, k, v):
        return F.scaled_dot_product_attention(q.transpose(1, 2), k, v, **options)

    k, v = torch.randn(2, 2, 2 if kind == "grouped" else 4, 9, 8)
    report = check(model, torch.randn(2, 7, 4, 8), k, v)
    assert in_fibril(report) == ["scaled_dot_product_attention"]


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
@pytest.mark.parametrize(
    "options",
    [{}, {"bias": False, "batch_first": True}, {"num_layers": 2, "bidirectional": True}],
    ids=str,
)
def test_recurrent_layers(kind, options):
    layer = kind(5, 6, **options).eval()

    def model(x):
        y, state = layer(x)
        return layer(2 * x, state), y

    with torch._dynamo.config.patch(allow_rnn=True):
        report = check(model, torch.randn(4, 3, 5))
    assert in_fibril(report) == [kind.__name__.lower()] * 2


@pytest.mark.filterwarnings("ignore:LSTM with projections")
def test_an_lstm_with_projections_is_left_to_pytorch():
    layer = nn.LSTM(5, 6, proj_size=2).eval()
    with torch._dynamo.config.patch(allow_rnn=True):
        report = check(lambda x: layer(x), torch.randn(4, 3, 5))
    assert "projects" in report.pytorch[-1].reason


def test_training_gives_eager_gradients_and_statistics():
    model, twin, x = Block(), Block(), torch.randn(4, 3, 8, 8)
    twin.load_state_dict(model.state_dict())
    fast = compiled(model)
    assert check(twin, x, fast=fast).fibril
    with torch.enable_grad(), fibril.torch.record() as report:
        fast(x)[1].square().sum().backward()
        twin(x)[1].square().sum().backward()
    assert not report.fibril
    assert report.pytorch[0].reason == "it needs gradients"
    torch.testing.assert_close(model.state_dict(), twin.state_dict(), rtol=1e-5, atol=1e-5)
    for ours, theirs in zip(model.parameters(), twin.parameters(), strict=True):
        torch.testing.assert_close(ours.grad, theirs.grad)


def test_frozen_layers_run_in_fibril_while_the_head_trains():
    model, x = with_statistics(Block()).requires_grad_(False), torch.randn(4, 3, 8, 8)
    model.head.requires_grad_()
    with torch.enable_grad(), fibril.torch.record() as report:
        losses = [each(x)[1].square().sum() for each in (compiled(model), model)]
        ours, theirs = (torch.autograd.grad(loss, model.head.weight) for loss in losses)
    assert in_fibril(report) == BLOCK_STEPS[:-1]
    torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=1e-4)


def test_function_transforms_are_left_to_pytorch():
    def model(x, w):
        def layer(row):
            return F.linear(row, w).tanh()

        return torch.vmap(layer)(x), torch.func.jvp(layer, (x,), (x,))[1]

    assert not check(model, torch.randn(3, 4), torch.randn(5, 4)).fibril


def test_batch_norm_in_training_mode_is_not_folded():
    model = Block().first
    report = check(model, torch.randn(4, 3, 8, 8))
    assert in_fibril(report) == ["conv2d"]
    assert "it is in training mode" in [step.reason for step in report.pytorch]
    assert model[1].num_batches_tracked == 2


def test_bad_options_are_refused():
    with pytest.raises(Exception, match="freeze must be True or False, not 'no'"):
        compiled(nn.Linear(2, 2), options={"freeze": "no"})(torch.randn(2))
    with pytest.raises(Exception, match="there is no option 'fast'"):
        compiled(nn.Linear(2, 2), options={"fast": True})(torch.randn(2))
