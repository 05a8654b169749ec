"""Formulas with several sparse operands or a sparse result, and the planner's choices."""

PEERS = ("mkl", "graphblas", "scipy", "pydata", "pyttb", "tensora", "loops")
SECTIONS = ("spgemm", "add", "triangles", "tensors", "cliffs", "scaling", "planning")
