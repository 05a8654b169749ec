"""Seeded float32 operands, at the sizes that the sections share."""

from typing import NamedTuple

import numpy as np

from bench.harness import generate

STEPS = 2048
# The layers of the two 130M-parameter models.
MAMBA_CHANNELS, MAMBA_STATE = 1536, 16
MAMBA2_HEADS, MAMBA2_WIDTH, MAMBA2_STATE = 24, 64, 128


class Layer(NamedTuple):
    """The arguments that `ssd` and `selective` share, in their order."""

    x: np.ndarray
    dt: np.ndarray
    A: np.ndarray
    B: np.ndarray
    C: np.ndarray
    D: np.ndarray


def positive(*shape: int, seed: int) -> np.ndarray:
    return generate.dense(shape, np.float32, seed)


def summands(shape: tuple[int, ...]) -> np.ndarray:
    """Small whole numbers of both signs, so that sums are exact in any order.

    With positive values, a peer that adds in float32 from left to right would stall near 2^24.
    """
    x = generate.empty(shape, np.float32)
    x[...] = np.random.default_rng(0).integers(-3, 4, shape, np.int8)
    return x


def recurrence(steps: int, channels: int) -> tuple[np.ndarray, np.ndarray]:
    """The factors lie in [0.89, 0.99), so that the state is bounded and has a long memory."""
    a = positive(steps, channels, seed=1)
    a *= 0.1
    a += 0.84
    return a, positive(steps, channels, seed=2)


def time_steps(*shape: int) -> np.ndarray:
    """Log-uniform from 0.001 to 0.1, the range in which the models start."""
    return 10 ** (2 * positive(*shape, seed=2) - 4)


def ssd_layer(steps: int = STEPS) -> Layer:
    return Layer(
        x=positive(1, steps, MAMBA2_HEADS, MAMBA2_WIDTH, seed=1),
        dt=time_steps(1, steps, MAMBA2_HEADS),
        A=-np.linspace(1, 16, MAMBA2_HEADS, dtype=np.float32),
        B=positive(1, steps, 1, MAMBA2_STATE, seed=3),
        C=positive(1, steps, 1, MAMBA2_STATE, seed=4),
        D=positive(MAMBA2_HEADS, seed=5),
    )


def selective_layer(steps: int = STEPS) -> tuple[np.ndarray, ...]:
    """A layer's arguments, and then its gate."""
    layer = Layer(
        x=positive(1, steps, MAMBA_CHANNELS, seed=1),
        dt=time_steps(1, steps, MAMBA_CHANNELS),
        A=-np.arange(1, MAMBA_STATE + 1, dtype=np.float32)
        * positive(MAMBA_CHANNELS, MAMBA_STATE, seed=7),
        B=positive(1, steps, MAMBA_STATE, seed=3),
        C=positive(1, steps, MAMBA_STATE, seed=4),
        D=positive(MAMBA_CHANNELS, seed=5),
    )
    return (*layer, positive(1, steps, MAMBA_CHANNELS, seed=6))
