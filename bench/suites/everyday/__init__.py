"""Everyday work of NumPy, SciPy and PyTorch, written the first way that comes to mind."""

PEERS = ("numpy", "scipy", "torch", "numexpr", "sklearn", "graphblas")
SECTIONS = ("small", "large", "jobs", "growth")
