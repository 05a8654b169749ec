"""Operands with every level compressed, and small whole values, whose sums are exact."""

import numpy as np

import fibril as fb

SPMSPM = "X(i,j) = B(i,k) * C(k,j)"


def random(*shape: int, density: float, seed: int = 0) -> fb.Tensor:
    rng = np.random.default_rng([seed, *shape])
    values = rng.integers(1, 10, shape) * (rng.random(shape) < density)
    return fb.tensor(values.astype(float), format="s" * len(shape))


def is_right(simulation: fb.Simulation, program: str, tensors: dict[str, fb.Tensor]) -> bool:
    expected = fb.compute(program, **tensors)
    return np.array_equal(simulation.output.to_numpy(), expected.to_numpy())
