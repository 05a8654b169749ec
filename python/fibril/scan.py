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

__all__ = [
    "cummax",
    "cummin",
    "cumprod",
    "cumsum",
    "linear",
    "linear_backward",
    "linear_matrix",
    "selective",
    "ssd",
]
