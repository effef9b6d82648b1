"""What the peers that exist only in PyTorch are written with. A kernel's folder has them in KERNEL_peers.py."""

import ctypes
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

TYPE_CODES = {
    "fp16": "<f2",
    "bf16": "<i2",
    "fp32": "<f4",
    "int32": "<i4",
    "uint16": "<i2",
    "uint32": "<i4",
    "uint8": "|u1",
}


@dataclass
class Peer:
    """See `Peer` in kernels/peer.hpp. `run` returns what belongs in the buffer `output`, or in each that it names."""

    name: str
    run: Callable[[], Any]
    output: str = "output"
    slack: float = 10
    unchecked: str = ""
    counts: bool = True
    preparation_us: float = 0


@dataclass
class Problem:
    """The spec's names, and the benchmark's own buffers."""

    names: dict[str, Any]
    buffers: dict[str, Any]

    def __getitem__(self, name: str) -> Any:
        return self.names[name]

    def tensor(self, name: str) -> Any:
        buffer = self.buffers[name]
        interface = {
            "shape": (buffer["size"],),
            "typestr": TYPE_CODES[buffer["type"]],
            "data": (buffer["address"], False),
            "version": 2,
        }
        tensor = torch.as_tensor(type("View", (), {"__cuda_array_interface__": interface})(), device="cuda")
        return tensor.view(torch.bfloat16) if buffer["type"] == "bf16" else tensor


def pointer(tensor: Any) -> ctypes.c_void_p:
    return ctypes.c_void_p(tensor.data_ptr())


def timed_us(work: Callable[[], Any]) -> tuple[Any, float]:
    torch.cuda.synchronize()
    start = time.perf_counter()
    result = work()
    torch.cuda.synchronize()
    return result, 1e6 * (time.perf_counter() - start)
