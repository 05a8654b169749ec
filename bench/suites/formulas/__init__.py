"""Formulas as users write them, against Fibril's own named layers and separate calls."""

PEERS = ()
SECTIONS = ("attention", "norms", "mamba", "mixes", "sizes")
