"""Hands PyTorch's tensors to the library, and keeps track of prepared operands."""

import hashlib
import os
import threading
import weakref
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from foretune import _call
from foretune._call import DEVICE_ARRAY, HOST_ARRAY, TYPE_NAMES, TYPE_NUMBERS, Array, Native
from foretune._native import InputError

_NAMES = {getattr(torch, name): own for name, own in TYPE_NAMES.items()}
_NUMBERS = {getattr(torch, name): number for name, number in TYPE_NUMBERS.items()}


def use_model(kernel: str, model: str | os.PathLike[str]) -> None:
    """Later calls of a built-in kernel use this model, for example one retrained for the GPU at hand."""
    _call.call("use_model", {"kernel": kernel, "model": model})


class Journal:
    """What this thread asks of `call` and `channels_last` inside a `with`."""

    local = threading.local()

    def __init__(self) -> None:
        self.calls: list[tuple[str, dict[str, Any]]] = []
        self.copies: list[tuple[Tensor, Tensor]] = []

    def __enter__(self) -> "Journal":
        self.local.open = self
        return self

    def __exit__(self, *exception: object) -> None:
        self.local.open = None


def channels_last(tensor: Tensor) -> Tensor:
    """A copy, if one is needed, of a kind that the native code can repeat."""
    result = tensor.contiguous(memory_format=torch.channels_last)
    if result is not tensor and (journal := getattr(Journal.local, "open", None)):
        journal.copies.append((tensor, result))
    return result


def described(arguments: dict[str, Any]) -> dict[str, Any]:
    """With the library's forms in place of PyTorch's. `arguments` keeps the tensors alive."""
    passed = dict(arguments)
    for name, value in arguments.items():
        if type(value) is int:
            continue
        if isinstance(value, Tensor):
            kind = DEVICE_ARRAY if value.is_cuda else HOST_ARRAY
            passed[name] = Array(kind, _NUMBERS[value.dtype], value.data_ptr(), value.numel())
        elif isinstance(value, torch.dtype):
            passed[name] = _NAMES[value]
    return passed


def call(function: str, device: torch.device, /, **arguments: Any) -> Any:
    """On the device's current stream."""
    if device.type != "cuda":
        raise NotImplementedError(f"foretune's {function} runs on a CUDA GPU, and its tensors are on {device}")
    if journal := getattr(Journal.local, "open", None):
        journal.calls.append((function, arguments))
    return _call.call(function, described(arguments), device.index, torch._C._cuda_getCurrentRawStream(device.index))


def require(name: str, tensor: Tensor, shape: Sequence[int | None], dtypes: Sequence[torch.dtype], device: Any) -> None:
    """A size of None may be any."""
    fits = tensor.dim() == len(shape) and all(a is None or a == b for a, b in zip(shape, tensor.shape, strict=True))
    if not fits or tensor.dtype not in dtypes or tensor.device != device:
        wanted = ", ".join("any" if size is None else str(size) for size in shape)
        raise InputError(
            f"{name} is {list(tensor.shape)} of {tensor.dtype} on {tensor.device}; "
            f"it must be [{wanted}] of {' or '.join(map(str, dtypes))} on {device}"
        )


class Held(Native):
    """A prepared operand. An operator can be given no more than its `key`.

    `torch.compile` stores graphs on disk under their constants, and an output's shape follows from the operand's. So
    the key is a hash that covers the sizes and the type, and no other process has the same key for another shape.
    """

    def __init__(self, number: int, sizes: Sequence[int], dtype: torch.dtype, device: torch.device) -> None:
        super().__init__(number)
        self.sizes, self.dtype, self.device = tuple(sizes), dtype, device
        digest = hashlib.blake2b(repr((number, self.sizes, dtype, device)).encode(), digest_size=7).digest()
        self.key = int.from_bytes(digest, "little")
        _HELD[self.key] = self


_HELD: weakref.WeakValueDictionary[int, Held] = weakref.WeakValueDictionary()


def held(key: int) -> Held:
    if (operand := _HELD.get(int(key))) is None:
        raise InputError("the prepared operand no longer exists; keep it for as long as it is used")
    return operand


class Prepared:
    """What owns a prepared operand."""

    def _hold(self, number: int, sizes: Sequence[int], dtype: torch.dtype, device: torch.device) -> None:
        self._keep(Held(number, sizes, dtype, device))

    def _keep(self, operand: Held) -> None:
        self._held = operand
        #: What the operators in `torch.ops.foretune` take for it.
        self.number = self._held.key


def gpu_for(tensor: Tensor) -> torch.device:
    """Its own, or else the current one."""
    return tensor.device if tensor.is_cuda else torch.device("cuda", torch.cuda.current_device())
