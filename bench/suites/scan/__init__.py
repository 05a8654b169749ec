"""Prefix sums, linear recurrences and the scans of Mamba's layers."""

PEERS = ("torch", "std", "numba", "jax")  # NumPy is one too, and is in every suite's header.
SECTIONS = ("cumsum", "linear", "mamba", "matmul_scan", "memory")
