"""Running sums, linear recurrences and the scans of state-space models."""

from fibril._core import (
    Cost,
    cummax,
    cummin,
    cumprod,
    cumsum,
    linear,
    linear_backward,
    linear_matrix,
    matmul_scan,
    selective,
    ssd,
)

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
