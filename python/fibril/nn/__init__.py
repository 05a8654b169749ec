"""Deep-learning layers, with the shapes and results of PyTorch's."""

from fibril._core import attention as attention
from fibril.nn._layers import *  # noqa: F403
from fibril.nn._recurrent import *  # noqa: F403
