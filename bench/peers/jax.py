"""JAX on the CPU. It allocates its results, and its threads cannot be limited once it is loaded."""

from functools import partial

import jax
import numpy as np

from bench.harness.job import Job

jax.config.update("jax_platforms", "cpu")

UNROLLS = (1, 4)


def version() -> str:
    return jax.__version__


@partial(jax.jit, static_argnums=2)
def recurrence(a: jax.Array, b: jax.Array, unroll: int) -> jax.Array:
    def step(state: jax.Array, terms: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        state = terms[0] * state + terms[1]
        return state, state

    return jax.lax.scan(step, jax.numpy.zeros_like(b[0]), (a, b), unroll=unroll)[1]


def linear(a: np.ndarray, b: np.ndarray) -> list[Job]:
    operands = jax.device_put((a, b))

    def call(unroll: int) -> jax.Array:
        return recurrence(*operands, unroll).block_until_ready()

    return [Job(partial(call, unroll), np.asarray) for unroll in UNROLLS]
