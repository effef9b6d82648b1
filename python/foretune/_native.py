"""Finds and opens the compiled part of the package."""

import ctypes
import functools
import os
import sys
from pathlib import Path

PACKAGE = Path(__file__).parent
BAD_INPUT = 2


class Error(RuntimeError):
    """Something failed that the caller cannot mend."""


class InputError(Error, ValueError):
    """A problem, an operand or a file is wrong. The message says where and why."""


def programs() -> Path:
    """Those of the wheel or, for the package in a checkout, those of $FORETUNE_BUILD or its build folder."""
    installed = PACKAGE / "libexec" / "foretune"
    return installed if installed.is_dir() else Path(os.environ.get("FORETUNE_BUILD", PACKAGE.parents[1] / "build"))


def find_cuda() -> None:
    """Has NVRTC, CUPTI and the headers looked for in a toolkit, and then in NVIDIA's wheels."""
    roots = [os.environ.get(name) for name in ("FORETUNE_CUDA", "CUDA_HOME", "CUDA_PATH")] + ["/usr/local/cuda"]
    for folder in sys.path:
        wheels = (Path(folder, "nvidia", name) for name in ("cu13", "cuda_nvrtc", "cuda_cupti"))
        roots += [str(wheel) for wheel in wheels if wheel.is_dir()]
    os.environ["FORETUNE_CUDA"] = ":".join(dict.fromkeys(":".join(filter(None, roots)).split(":")))


@functools.cache
def library() -> ctypes.CDLL:
    find_cuda()
    opened = ctypes.CDLL(str(programs() / "libforetune-python.so"))
    for name in ("last_error", "kernel", "device", "model_device"):
        getattr(opened, f"foretune_{name}").restype = ctypes.c_char_p
    return opened


def check(status: int) -> None:
    if status != 0:
        message = library().foretune_last_error().decode(errors="replace")
        raise InputError(message) if status == BAD_INPUT else Error(message)
