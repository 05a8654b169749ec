"""Products of one sparse matrix with dense operands, and the costs around them."""

PEERS = ("mkl", "graphblas", "scipy", "loops")
SECTIONS = ("spmv", "repacking", "spmm", "sddmm", "latency", "read", "memory")
