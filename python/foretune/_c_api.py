"""The structures of foretune/foretune.h."""

import ctypes
import numbers
from collections.abc import Mapping
from typing import Any

from foretune._native import InputError

Value = int | float | str
INTEGER, REAL, WORD = range(3)


class CValue(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("kind", ctypes.c_int),
        ("integer", ctypes.c_int64),
        ("real", ctypes.c_double),
        ("word", ctypes.c_char_p),
    )


class CRecord(ctypes.Structure):
    _fields_ = (("values", ctypes.POINTER(CValue)), ("count", ctypes.c_size_t))

    def to_dict(self) -> dict[str, Value]:
        return {
            each.name.decode(): each.word.decode() if each.kind == WORD else (each.integer, each.real)[each.kind]
            for each in self.values[: self.count]
        }


class COptions(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_size_t),
        ("pinned", CRecord),
        ("limits_workspace", ctypes.c_int),
        ("max_workspace_bytes", ctypes.c_int64),
        ("deterministic", ctypes.c_int),
        ("top", ctypes.c_size_t),
    )


class CLaunch(ctypes.Structure):
    _fields_ = (
        ("grid", ctypes.c_uint32 * 3),
        ("block", ctypes.c_uint32 * 3),
        ("cluster", ctypes.c_uint32 * 3),
        ("shared_bytes", ctypes.c_uint32),
    )


class CChoice(ctypes.Structure):
    _fields_ = (
        ("configuration", CRecord),
        ("launch", ctypes.POINTER(CLaunch)),
        ("launches", ctypes.POINTER(CLaunch)),
        ("launch_count", ctypes.c_size_t),
        ("alternatives", ctypes.POINTER(CRecord)),
        ("alternative_count", ctypes.c_size_t),
        ("workspace_bytes", ctypes.c_int64),
        ("source", ctypes.c_char_p),
        ("expected_share", ctypes.c_double),
        ("outside_training_range", ctypes.c_int),
    )


def value_of(name: str, value: Any) -> CValue:
    if isinstance(value, str):
        return CValue(name.encode(), WORD, word=value.encode())
    if hasattr(value, "__index__"):
        if not -(2**63) <= int(value) < 2**63:
            raise InputError(f"{name} is {value}, which does not fit 64 bits")
        return CValue(name.encode(), INTEGER, integer=int(value))
    if isinstance(value, numbers.Real):
        return CValue(name.encode(), REAL, real=float(value))
    raise InputError(f"{name} is {value!r}, which is neither a number nor a word")


def record_of(values: Mapping[str, Value]) -> CRecord:
    return CRecord((CValue * len(values))(*(value_of(*item) for item in values.items())), len(values))
