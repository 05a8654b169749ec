"""numexpr, for element-wise formulas."""

import numexpr


def version() -> str:
    return f"{numexpr.__version__} ({'with' if numexpr.use_vml else 'no'} VML)"
