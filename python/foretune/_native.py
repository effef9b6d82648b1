"""Finds and opens the compiled part of the package."""

import ctypes
import functools
import os
import sys
from pathlib import Path
from typing import Any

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


Ask = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p)
TEXT, HANDLE, PLACE, STATUS = ctypes.c_char_p, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int
# The result's type, and then the arguments'.
SIGNATURES: dict[str, tuple[Any, ...]] = {
    "last_error": (TEXT,),
    "kernel": (TEXT, HANDLE),
    "device": (TEXT, HANDLE),
    "model_device": (TEXT, HANDLE),
    "predict": (STATUS, HANDLE, PLACE, ctypes.c_size_t, PLACE, PLACE),
    "free_choice": (None, HANDLE),
    "free_predictor": (None, HANDLE),
    "python_has_gpu": (ctypes.c_int,),
    "python_load": (STATUS, TEXT, TEXT, TEXT, PLACE),
    "python_call": (STATUS, TEXT, TEXT, TEXT, ctypes.c_size_t, ctypes.c_int, HANDLE, PLACE),
    "python_release": (None, ctypes.c_int64),
    "python_workflow": (STATUS, TEXT, Ask, PLACE, PLACE),
}


@functools.cache
def library() -> ctypes.CDLL:
    find_cuda()
    opened = ctypes.CDLL(str(programs() / "libforetune-python.so"))
    for name, (result, *arguments) in SIGNATURES.items():
        function = getattr(opened, f"foretune_{name}")
        function.restype, function.argtypes = result, arguments
    return opened


def check(status: int) -> None:
    if status != 0:
        message = library().foretune_last_error().decode(errors="replace")
        raise InputError(message) if status == BAD_INPUT else Error(message)
