"""Products of one sparse matrix with dense operands, and the costs around them."""

PEERS = ("mkl", "graphblas", "scipy", "loops")
SECTIONS = ("spmv", "spmm", "sddmm", "latency", "read", "memory")
