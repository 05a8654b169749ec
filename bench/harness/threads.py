"""Gives every contender the same number of threads."""

import functools

import threadpoolctl

import fibril as fb

_count = 1


@functools.cache
def blas_libraries() -> threadpoolctl.ThreadpoolController:
    return threadpoolctl.ThreadpoolController().select(internal_api="openblas")


def use(threads: int) -> None:
    """Sets Fibril's and NumPy's threads. Other peers read `count` as they set a job up."""
    global _count
    _count = threads
    fb.set_num_threads(threads)
    blas_libraries().limit(limits=threads)


def count() -> int:
    return _count
