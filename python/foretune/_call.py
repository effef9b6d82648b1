"""Calls a function of python/bridge by name, with named arguments whose types the library checks."""

import ctypes
import json
import numbers
import os
import struct
import weakref
from collections.abc import Mapping
from typing import Any, NamedTuple

from foretune._native import InputError, check, library

NONE, INTEGER, REAL, WORD, HOST_ARRAY, DEVICE_ARRAY = range(6)
NO_GPU = -1
# As NumPy and PyTorch name them and as a spec does, in the order of the library's ElementType.
TYPE_NAMES = {"float16": "fp16", "bfloat16": "bf16", "float32": "fp32", "float64": "fp64"} | {
    f"{sign}int{bits}": f"{sign}int{bits}" for bits in (8, 16, 32, 64) for sign in ("", "u")
}
TYPE_NUMBERS = {name: number for number, name in enumerate(TYPE_NAMES)}

_pack = struct.Struct("iiqq").pack
_pack_real = struct.Struct("iidq").pack


class Array(NamedTuple):
    kind: int
    type_number: int
    address: int
    elements: int


def _packed(name: str, value: Any, texts: list[Any]) -> bytes:
    if type(value) is Array:
        return _pack(*value)
    if value is None:
        return _pack(NONE, 0, 0, 0)
    if isinstance(value, str | os.PathLike):
        texts.append(ctypes.create_string_buffer(os.fsencode(value)))
        return _pack(WORD, 0, ctypes.addressof(texts[-1]), len(texts[-1]) - 1)
    if hasattr(value, "__index__"):
        return _pack(INTEGER, 0, value, 0)
    if isinstance(value, numbers.Real):
        return _pack_real(REAL, 0, value, 0)
    raise InputError(f"{name} is {value!r}, which is neither a number nor a word")


def pack(arguments: Mapping[str, Any], texts: list[Any]) -> tuple[bytes, bytes]:
    """The names and the values. Words point into `texts`, which must live for as long as those are used."""
    packed = [_pack(INTEGER, 0, x, 0) if type(x) is int else _packed(name, x, texts) for name, x in arguments.items()]
    return " ".join(arguments).encode(), b"".join(packed)


def call(function: str, arguments: Mapping[str, Any], gpu: int = NO_GPU, stream: int = 0) -> Any:
    texts: list[Any] = []
    try:
        packed = pack(arguments, texts)
    except struct.error as error:
        raise InputError(f"an argument of {function} does not fit 64 bits") from error
    result = ctypes.c_char_p()
    check(library().foretune_python_call(function.encode(), *packed, len(arguments), gpu, stream, ctypes.byref(result)))
    return None if result.value is None else json.loads(result.value)


class Native:
    """An object that the library keeps under a number for as long as this lives. Copies of its owner share it."""

    def __init__(self, number: int) -> None:
        self.number = number
        weakref.finalize(self, library().foretune_python_release, number).atexit = False

    def __deepcopy__(self, memo: object) -> "Native":
        return self

    def __reduce__(self) -> Any:
        raise TypeError("what foretune keeps on the GPU cannot be pickled; make it again in the other process")
