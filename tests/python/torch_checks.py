"""Compares compiled models with eager PyTorch."""

import pytest
import torch

import fibril.torch


@pytest.fixture(autouse=True)
def fresh_dynamo():
    """Dynamo stops compiling a function after a few versions of it."""
    torch.compiler.reset()
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def compiled(model, **options):
    return torch.compile(model, backend="fibril", **options)


def with_statistics(model):
    """In evaluation mode, with batch norms that are far from doing nothing."""
    for module in model.modules():
        if isinstance(module, torch.nn.modules.batchnorm._BatchNorm):
            module.running_mean.normal_()
            module.running_var.uniform_(0.5, 2)
            if module.affine:
                module.weight.normal_()
                module.bias.normal_()
    return model.eval()


def copies(inputs):
    return [x.clone() if isinstance(x, torch.Tensor) else x for x in inputs]


def check(model, *inputs, fast=None):
    """Results, their strides and writes to the inputs must be eager's. Returns the report."""
    ours, theirs = copies(inputs), copies(inputs)
    fast = compiled(model) if fast is None else fast
    with fibril.torch.record() as report:
        actual = fast(*ours)
    expected = model(*theirs)
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4)
    assert strides(actual) == strides(expected)
    torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=1e-4)
    return report


def strides(result):
    """Of the modes where they matter."""
    if isinstance(result, tuple | list):
        return [strides(part) for part in result]
    pairs = zip(result.stride(), result.shape, strict=True)
    return [stride for stride, size in pairs if size > 1 and result.numel()]


def in_fibril(report):
    return ["+".join(step.operations) for step in report.fibril]


def in_pytorch(report):
    return [step.operations[0] for step in report.pytorch]
