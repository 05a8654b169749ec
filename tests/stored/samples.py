"""What the files in this folder hold. Release 081c2e9 wrote them: never write them again."""

from pathlib import Path

import ml_dtypes
import numpy as np

import fibril as fb

HERE = Path(__file__).parent
CHANGES = {"name": "narrow", "array.columns": 16, "array.tracks": 4, "primitives.locator": True}

# By name: the format, the type, the fill and the shape.
LAYOUTS = {
    "dense": ("dd", "float32", 0, (4, 6)),
    "columns": ("dd:1,0", "int16", 0, (4, 6)),
    "scalar": ("", "float64", 0, ()),
    "csr": ("ds", "float64", 0, (4, 6)),
    "csc": ("ds:1,0", "complex64", 0, (4, 6)),
    "distances": ("ds", "float32", np.inf, (4, 6)),
    "dcsr": ("ss", "uint64", 7, (4, 6)),
    "coo": ("coo", "bool", 0, (2, 3, 4)),
    "csf": ("sss:2,0,1", "bfloat16", -1, (2, 3, 4)),
    "ragged_blocks": ("bsr(3,4)", "float16", 0, (4, 6)),
    "blocks": ("bsr(2,3)", "complex128", 0, (4, 6)),
}


def filled_in(name):
    _, dtype, fill, shape = LAYOUTS[name]
    numbers = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    values = (numbers + 1) * (1 + 2j if dtype.startswith("complex") else 1)
    exact = ml_dtypes.bfloat16 if dtype == "bfloat16" else dtype
    return np.where(numbers % 5 == 0, values, fill).astype(exact)


def tensors():
    return {
        name: fb.tensor(filled_in(name), format or None, fill=fill)
        for name, (format, _, fill, _) in LAYOUTS.items()
    }


def programs():
    """By name: the program, its operands, its options and its result."""
    numbers = np.arange(12 * 20, dtype=np.int16).reshape(12, 20)
    B = np.where(numbers % 7 == 0, numbers % 11, 0).astype(np.int16)
    image = (numbers * 37 % 251).astype(np.uint8)
    sparse, halves = fb.tensor(B, "csr"), fb.tensor(B / 4, "csr", "bfloat16")
    window = sum(image[r : r + 10].astype(int) for r in range(3))
    return {
        "product": ("X(i,j) = B(i,k) * B(j,k)", {"B": sparse}, {}, B @ B.T),
        "halves": ("X(i,j) = B(i,j) + B(i,j) * 2", {"B": halves}, {}, B * 0.75),
        "window": ("X(y,x) = sum(r:3, I(y+r,x)) >> 2", {"I": image}, {}, window >> 2),
        "narrow": ("x(i) = B(i,j)", {"B": sparse}, {"chip": CHANGES}, B.sum(axis=1)),
    }
