"""scikit-learn."""

import sklearn


def version() -> str:
    return str(sklearn.__version__)
