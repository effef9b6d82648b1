"""Hands operators to native/operators.cpp, which repeats what their kernels in Python did for like arguments."""

import ctypes
import struct
import sys
import threading
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from foretune import _call, _native
from foretune.torch import _extension
from foretune.torch._bridge import Journal, described


class HotPath:
    def __init__(self, extension: _extension.Extension, backend: str) -> None:
        self._extension, self._backend = extension, backend.encode()
        self._waiting: list[str] = []
        self._callers: set[int] = set()
        self._has_failed = False
        self.is_native = False

    def add(self, name: str) -> None:
        """For an operator that has just been declared."""
        self._waiting.append(name)
        if _extension.HAS_CUDA and self._extension.path.exists():
            self._take_over()

    def poll(self, waits: bool = False) -> None:
        """Has the native code built, and lets it take over once it is."""
        if self.is_native or self._has_failed:
            return
        # A kernel must not be replaced while another thread may be calling it, so a program with several callers
        # gets the native code from its next start on. Autograd's threads run while their caller waits.
        is_backward = torch._C._current_graph_task_id() != -1
        if not is_backward:
            self._callers.add(threading.get_ident())
        try:
            if self._extension.is_built(waits) and len(self._callers) == 1 and not is_backward:
                self._take_over()
        except _native.Error as error:
            self._has_failed = True
            print(f"note: foretune's operators take more of the host's time, because {error}", file=sys.stderr)

    def _take_over(self) -> None:
        while self._waiting:
            self._extension.library.foretune_take_operator(self._waiting.pop().encode(), self._backend)
        self.is_native = True

    def note(self, journal: Journal, tensors: Sequence[Any]) -> None:
        """`tensors` are the operator's arguments, and then its outputs. Only one call on those can be repeated."""
        if len(journal.calls) != 1:
            return
        function, arguments = journal.calls[0]
        addresses = [each.data_ptr() if isinstance(each, Tensor) else None for each in tensors]
        originals = {copy.data_ptr(): original.data_ptr() for original, copy in journal.copies}
        slots = []
        for place, value in enumerate(arguments.values()):
            if isinstance(value, Tensor):
                address = originals.get(value.data_ptr(), value.data_ptr())
                if addresses.count(address) != 1 or value.numel() == 0:
                    return
                slots.append(struct.pack("iii", place, addresses.index(address), address != value.data_ptr()))
        texts: list[Any] = []
        self._extension.library.foretune_note_recipe(
            ctypes.cast(_native.library().foretune_python_call, ctypes.c_void_p),
            _extension.current_stream_function(),
            function.encode(),
            *_call.pack(described(arguments), texts),
            ctypes.c_size_t(len(arguments)),
            b"".join(slots),
            ctypes.c_size_t(len(slots)),
        )


HOT_PATH = HotPath(_extension.OPERATORS, "CUDA")
