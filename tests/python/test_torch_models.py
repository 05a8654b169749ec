"""Trained networks through torch.compile. The first run downloads them from Hugging Face."""

import collections

import pytest
import torch
from torch_checks import compiled, fresh_dynamo, in_fibril, in_pytorch  # noqa: F401

import fibril.torch

pytestmark = pytest.mark.full


@pytest.mark.parametrize("freeze", [False, True])
@pytest.mark.parametrize(("name", "convolutions"), [("resnet18", 20), ("resnet50", 53)])
def test_resnet(name, convolutions, freeze):
    import timm

    model = timm.create_model(f"hf-hub:timm/{name}.a1_in1k", pretrained=True).eval()
    fast = compiled(model, options={"freeze": freeze})
    for x in (torch.randn(1, 3, 224, 224), torch.rand(2, 3, 160, 203)):
        with fibril.torch.record() as report:
            logits = fast(x)
        torch.testing.assert_close(logits, model(x), rtol=0, atol=1e-3)
        assert sum(s.startswith("conv2d+batch_norm") for s in in_fibril(report)) == convolutions
        assert in_pytorch(report) == ["flatten"]


def test_distilbert():
    import transformers

    name = "distilbert/distilbert-base-uncased"
    model = transformers.AutoModel.from_pretrained(name).eval()
    tokenise, fast = transformers.AutoTokenizer.from_pretrained(name), compiled(model)
    sentence = "One small kernel can serve every layer of a network. "
    for texts in ([sentence], ["Padding hides most of this row.", 9 * sentence, 2 * sentence]):
        tokens = tokenise(texts, padding=True, return_tensors="pt")
        inputs = tokens["input_ids"], tokens["attention_mask"]
        with fibril.torch.record() as report:
            states = fast(*inputs).last_hidden_state
        torch.testing.assert_close(states, model(*inputs).last_hidden_state, rtol=0, atol=1e-3)
        assert collections.Counter(in_fibril(report)) == {
            "linear": 18,
            "scaled_dot_product_attention": 6,
            "linear+add": 12,
            "linear+gelu": 6,
        }
