"""Calls python/bridge.cpp, and declares operators."""

import ctypes
import os
import struct
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from foretune._native import InputError, check, library

TYPE_CODES = {torch.float16: 0, torch.bfloat16: 1, torch.float32: 2}
OPERATORS = torch.library.Library("foretune", "DEF")


def use_model(kernel: str, model: str | os.PathLike[str]) -> None:
    """Later calls of a built-in kernel use this model, for example one retrained for the GPU at hand."""
    check(library().foretune_python_use_model(kernel.encode(), os.fsencode(model)))


def call(name: bytes, device: torch.device, *words: int) -> Any:
    """Returns the words again, with any results in place of the first."""
    gpu = device.index
    if gpu != torch.cuda.current_device():
        with torch.cuda.device(gpu):
            return call(name, device, *words)
    packed = (ctypes.c_int64 * (len(words) + 2))(gpu, torch._C._cuda_getCurrentRawStream(gpu), *words)
    check(library().foretune_python_call(name, packed))
    return packed[2:5]


def address(tensor: Tensor | None) -> int:
    return 0 if tensor is None else int(tensor.data_ptr())


def real_word(number: float) -> int:
    return int(struct.unpack("q", struct.pack("d", number))[0])


def require(name: str, tensor: Tensor, shape: Sequence[int | None], dtypes: Sequence[torch.dtype], device: Any) -> None:
    """A size of None may be any."""
    fits = tensor.dim() == len(shape) and all(a is None or a == b for a, b in zip(shape, tensor.shape, strict=True))
    if not fits or tensor.dtype not in dtypes or tensor.device != device:
        wanted = ", ".join("any" if size is None else str(size) for size in shape)
        raise InputError(
            f"{name} is {list(tensor.shape)} of {tensor.dtype} on {tensor.device}; "
            f"it must be [{wanted}] of {' or '.join(map(str, dtypes))} on {device}"
        )


def operator(schema: str, allocate: Callable[..., Any], launch: Callable[..., None]) -> Any:
    """`allocate(*arguments)` checks them and makes the outputs, also for tracing. `launch` then fills those."""

    def run(*arguments: Any) -> Any:
        outputs = allocate(*arguments)
        launch(outputs, *arguments)
        return outputs

    name = OPERATORS.define(schema)
    OPERATORS.impl(name, run, "CUDA")
    torch.library.register_fake(f"foretune::{name}", allocate, lib=OPERATORS)
    return getattr(torch.ops.foretune, name).default


@dataclass(frozen=True)
class Held:
    """What the library holds under a number, since an operator can be given no more than that."""

    sizes: tuple[int, ...]
    dtype: torch.dtype
    device: torch.device


HELD: dict[int, Held] = {}


def hold(owner: object, number: int, held: Held) -> int:
    """Until `owner` is gone."""

    def release() -> None:
        del HELD[number]
        library().foretune_python_release(ctypes.c_int64(number))

    HELD[number] = held
    weakref.finalize(owner, release).atexit = False
    return number


def held(number: int) -> Held:
    if int(number) not in HELD:
        raise InputError("the prepared operand no longer exists; keep it for as long as it is used")
    return HELD[int(number)]


def gpu_for(tensor: Tensor) -> torch.device:
    """Its own, or else the current one."""
    return tensor.device if tensor.is_cuda else torch.device("cuda", torch.cuda.current_device())
