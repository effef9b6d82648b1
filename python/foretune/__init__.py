"""Predicts the fastest launch configuration of a GPU kernel.

`foretune.torch` has the built-in kernels as PyTorch operators, and `foretune.triton` replaces Triton's search.
"""

from foretune._native import Error, InputError
from foretune.predictor import Choice, Launch, Predictor, Value
from foretune.runner import Runner, has_gpu
from foretune.tuner import (
    Buffer,
    Candidate,
    Progress,
    collect,
    compare,
    export_file,
    import_files,
    installed_models,
    recheck,
    train,
    tune,
    uninstall,
)

__all__ = [
    "Buffer",
    "Candidate",
    "Choice",
    "Error",
    "InputError",
    "Launch",
    "Predictor",
    "Progress",
    "Runner",
    "Value",
    "collect",
    "compare",
    "export_file",
    "has_gpu",
    "import_files",
    "installed_models",
    "recheck",
    "train",
    "tune",
    "uninstall",
]
