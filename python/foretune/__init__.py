"""Predicts the fastest launch configuration of a GPU kernel.

`foretune.torch` has the built-in kernels as PyTorch operators, and `foretune.triton` replaces Triton's search.
"""

from foretune._native import Error, InputError
from foretune.predictor import Choice, Launch, Predictor, Value

__all__ = ["Choice", "Error", "InputError", "Launch", "Predictor", "Value"]
