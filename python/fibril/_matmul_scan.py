"""MatMulScan: a prefix sum made of matrix products, which counts its own work."""

from fibril import _core
from fibril._core import Cost, Tensor

__all__ = ["Cost", "matmul_scan"]


def matmul_scan(
    x: object, radix: int = 16, *, decompose: bool = False, out: object = None
) -> tuple[Tensor, Cost]:
    """The prefix sums of a vector, by products with two constant radix x radix matrices.

    A length that is no power of the radix is padded, or with `decompose` cut into segments that
    are such powers. `out=x` scans in place. On a CPU, `cumsum` is faster.
    """
    return _core.matmul_scan(x, radix, bool(decompose), out)
