"""The back end of torch.compile with weights that change, and with frozen ones."""

import gc

import pytest
import torch
from torch_checks import (
    check,
    compiled,
    fresh_dynamo,  # noqa: F401
    in_fibril,
    with_statistics,
)

import fibril as fb
from fibril.torch import _weights

nn, F = torch.nn, torch.nn.functional
FREEZE = {"freeze": True}


class Outputs(nn.Module):
    """A recurrent layer without its last state."""

    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def forward(self, x):
        return self.layer(x)[0]


# By the step that runs in Fibril: the model, and the shape of its input.
MODELS = {
    "conv2d+batch_norm": (
        lambda: nn.Sequential(nn.Conv2d(64, 64, 3, padding=1), nn.BatchNorm2d(64)),
        (2, 64, 4, 4),
    ),
    "linear": (lambda: nn.Linear(200, 300), (3, 200)),
    "linear+batch_norm": (lambda: nn.Sequential(nn.Linear(90, 200), nn.BatchNorm1d(200)), (3, 90)),
    "lstm": (lambda: Outputs(nn.LSTM(90, 60)), (3, 2, 90)),
    "gru": (lambda: Outputs(nn.GRU(100, 60)), (3, 2, 100)),
}


@pytest.fixture(autouse=True)
def recurrent_layers_are_traced():
    with torch._dynamo.config.patch(allow_rnn=True):
        yield


def make(step="conv2d+batch_norm"):
    model, shape = MODELS[step]
    return with_statistics(model()), torch.randn(shape)


@pytest.mark.parametrize("step", MODELS)
def test_every_change_to_the_weights_is_seen(step):
    model, x = make(step)
    fast = compiled(model)
    results = [fast(x)]

    def is_seen():
        assert in_fibril(check(model, x, fast=fast)) == [step]
        results.append(fast(x))
        return not torch.allclose(*results[-2:], atol=1e-3)

    weight = next(model.parameters())
    weight.data[41] = torch.randn_like(weight[41])
    assert is_seen()
    weight.grad = torch.zeros_like(weight)
    weight.grad[37] = torch.randn_like(weight[37])
    torch.optim.Adam([weight], lr=0.5, fused=True).step()
    assert is_seen()
    for tensor in filter(torch.is_floating_point, model.state_dict().values()):
        tensor.numpy().flat[1] += 3
        assert is_seen()
    weight.data = torch.randn_like(weight.mT).mT / 24
    assert is_seen()
    model.share_memory()
    weight.data.mul_(2)
    assert is_seen()
    for assign in (False, True):
        model.load_state_dict(make(step)[0].state_dict(), assign=assign)
        assert is_seen()


def test_batch_norms_statistics_and_epsilon_are_live():
    model, x = make()
    fast = compiled(model)
    before = fast(x)
    model.train()(5 * x)
    assert check(model.eval(), x, fast=fast).fibril
    assert not torch.allclose(fast(x), before, atol=1e-3)
    model[1].eps = 0.5
    assert check(model, x, fast=fast).fibril


def test_weights_made_in_inference_mode_are_live():
    with torch.inference_mode():
        model, x = make()
        fast = compiled(model)
        fast(x)
        model[0].weight[0, 0, 0, 1] = 9
        assert check(model, x, fast=fast).fibril


@pytest.mark.parametrize("options", [{}, FREEZE], ids=str)
@pytest.mark.parametrize("kind", [torch.Tensor, nn.Parameter])
def test_an_input_is_never_taken_for_a_weight(options, kind):
    layer, x, known = nn.Linear(200, 300), torch.randn(3, 200), set(_weights._layers)

    def model(x, w, b):
        return F.linear(x, w), F.linear(x, layer.weight, b)

    fast, w, b = compiled(model, options=options), kind(torch.randn(300, 200)), torch.randn(300)
    for row in range(3):
        w.data[row], b.data[row] = 1, 7
        with fb.torch.record() as report:
            torch.testing.assert_close(fast(x, w, b), model(x, w, b), rtol=1e-4, atol=1e-4)
        assert in_fibril(report) == ["linear", "linear"]
    assert set(_weights._layers) <= known


@pytest.mark.parametrize("step", MODELS)
def test_a_frozen_model_is_packed_anew_after_a_reset(step):
    model, x = make(step)
    fast = compiled(model, options=FREEZE)
    assert in_fibril(check(model, x, fast=fast)) == [step]
    before = fast(x)
    next(model.parameters()).data.mul_(2)
    assert torch.equal(fast(x), before)
    torch.compiler.reset()
    assert check(model, x, fast=fast).fibril
    model.load_state_dict(make(step)[0].state_dict())
    assert check(model, x, fast=fast).fibril


def test_each_frozen_instance_is_packed_once_and_freed(monkeypatch):
    made, pack = [], fb.nn.Conv2d
    monkeypatch.setattr(fb.nn, "Conv2d", lambda *arguments: made.append(1) or pack(*arguments))
    models = [make()[0], make()[0]]
    for size in (5, 6, 7):
        for model in models:
            fast = compiled(model, dynamic=True, options=FREEZE)
            assert check(model, torch.randn(2, 64, size, size + 3), fast=fast).fibril
    assert len(made) == len(_weights._layers) == 2
    del models, model, fast
    torch.compiler.reset()
    gc.collect()
    assert not _weights._layers
