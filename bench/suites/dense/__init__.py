"""Dense and block-sparse products, from the microkernel up."""

PEERS = ("torch", "onednn", "libxsmm")  # NumPy is one too, and is in every suite's header.
SECTIONS = ("microkernel", "matmul", "kinds", "einsum", "blocks")
