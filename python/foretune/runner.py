"""Launches a tuned kernel on PyTorch's tensors or CuPy's arrays."""

import os
import sys
from typing import Any

from foretune._c_api import Value
from foretune._call import DEVICE_ARRAY, TYPE_NUMBERS, Array, Native, call
from foretune._native import InputError, library


def has_gpu() -> bool:
    """Whether there is a GPU that foretune can use."""
    return bool(library().foretune_python_has_gpu())


def _described(tensor: Any, place: int) -> tuple[Array, int]:
    """With the number of its GPU."""
    if getattr(tensor, "is_cuda", False):
        facts = (tensor.data_ptr(), tensor.numel(), tensor.is_contiguous(), tensor.device.index)
    elif type(tensor).__module__.startswith("cupy"):
        facts = (tensor.data.ptr, tensor.size, tensor.flags.c_contiguous, tensor.device.id)
    else:
        raise InputError(f"tensor {place + 1} is neither a PyTorch tensor on a GPU nor a CuPy array")
    address, elements, is_contiguous, gpu = facts
    type_number = TYPE_NUMBERS.get(str(tensor.dtype).removeprefix("torch."))
    if not is_contiguous or type_number is None:
        raise InputError(f"tensor {place + 1} must be contiguous, and of a type that a spec can name")
    return Array(DEVICE_ARRAY, type_number, address, elements), gpu


def _current_stream(tensor: Any, gpu: int) -> int:
    if hasattr(tensor, "is_cuda"):
        return int(sys.modules["torch"]._C._cuda_getCurrentRawStream(gpu))
    return int(sys.modules["cupy"].cuda.get_current_stream(gpu).ptr)


class Runner:
    """Predicts, compiles and launches one kernel. It is safe to share between threads.

    `spec` is a spec file or a built-in kernel's name. `model` defaults to the one that `tune` has installed for this
    GPU, or has left beside the spec.
    """

    def __init__(self, spec: str | os.PathLike[str], model: str | os.PathLike[str] | None = None) -> None:
        self._native = Native(call("load_runner", {"kernel": spec, "model": model or ""}))

    def launch(self, /, *tensors: Any, **fields: Value) -> None:
        """Enqueues the kernel on the current stream of the first tensor's library, also while a graph is captured.

        `tensors` are the spec's buffers in its order, without workspace and counters; None stands for an empty one.
        `fields` are the problem. Raises InputError if a tensor has the wrong type, is too small or is not contiguous.
        """
        arguments: dict[str, Any] = {"$runner": self._native.number}
        gpus = set()
        for place, tensor in enumerate(tensors):
            arguments[f"${place}"] = None
            if tensor is not None:
                arguments[f"${place}"], gpu = _described(tensor, place)
                gpus.add(gpu)
        if len(gpus) != 1:
            raise InputError(f"the tensors must be on one GPU, and are on {sorted(gpus)}")
        first = next(tensor for tensor in tensors if tensor is not None)
        call("launch", arguments | fields, gpu, _current_stream(first, gpu))
