"""Running sums, linear recurrences and the scans of state-space models."""

from fibril._core import (
    cummax,
    cummin,
    cumprod,
    cumsum,
    linear,
    linear_backward,
    linear_matrix,
    selective,
    ssd,
)
from fibril._matmul_scan import Cost, matmul_scan

__all__ = [
    "Cost",
    "cummax",
    "cummin",
    "cumprod",
    "cumsum",
    "linear",
    "linear_backward",
    "linear_matrix",
    "matmul_scan",
    "selective",
    "ssd",
]
