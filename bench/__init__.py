"""Fibril's benchmarks. Run `python -m bench SUITE` from the root of the repository."""

import os

# Intel's OpenMP threads otherwise spin for 200 ms after each call, on the next contender's cores.
# Two milliseconds still keeps them awake between the calls of one batch.
os.environ.setdefault("KMP_BLOCKTIME", "2")
