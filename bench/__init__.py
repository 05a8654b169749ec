"""Fibril's benchmarks. Run `python -m bench SUITE` from the root of the repository."""

import os

from bench.harness import conda

conda.share_libstdcxx()

# Intel's OpenMP threads otherwise spin for 200 ms after each call, on the next contender's cores.
# Two milliseconds still keeps them awake between the calls of one batch.
os.environ.setdefault("KMP_BLOCKTIME", "2")
# The same for OpenBLAS, which spins for 2 to this power clock ticks.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "23")

# These hold a peer to older instructions or fewer threads. They are read as the peer is loaded.
HANDICAPS = (
    "ATEN_CPU_CAPABILITY",
    "DNNL_MAX_CPU_ISA",
    "LIBXSMM_TARGET",
    "MKL_CBWR",
    "MKL_ENABLE_INSTRUCTIONS",
    "MKL_NUM_THREADS",
    "NPY_DISABLE_CPU_FEATURES",
    "OMP_NUM_THREADS",
    "OMP_THREAD_LIMIT",
    "ONEDNN_MAX_CPU_ISA",
    "OPENBLAS_CORETYPE",
    "OPENBLAS_NUM_THREADS",
)
for name in HANDICAPS:
    os.environ.pop(name, None)
