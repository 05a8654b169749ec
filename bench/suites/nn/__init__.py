"""Deep-learning layers, and a whole network."""

PEERS = ("torch", "onednn", "onnxruntime")
SECTIONS = (
    "conv",
    "conv_backward",
    "conv_groups",
    "conv_language",
    "lstm",
    "mlp",
    "attention",
    "narrow",
    "resnet",
    "gcn",
)
