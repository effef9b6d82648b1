"""Puts foretune behind PyTorch's own convolutions."""

import atexit
import ctypes
import functools
import os
import threading
import warnings

import torch

from foretune._call import call
from foretune._native import Error, library
from foretune.torch._extension import CONVOLUTION, HAS_CUDA, OPERATORS, current_stream_function
from foretune.torch._recipes import HOT_PATH


class _Switch:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.is_on = False
        self.has_convolutions = False
        self.has_tried_fused = False
        #: Waits for the native code's first build.
        self.waiter: threading.Thread | None = None

    def apply(self) -> None:
        """The native code must have been built."""
        with self.lock:
            if self.is_on and not self.has_convolutions:
                _connected().foretune_take_convolutions(b"CUDA")
                self.has_convolutions = True
            if self.has_convolutions:
                CONVOLUTION.library.foretune_switch(ctypes.c_bool(self.is_on))

    def apply_when_built(self) -> None:
        try:
            CONVOLUTION.is_built(waits=True)
            if _is_deterministic() and not self.has_convolutions:
                raise Error("results would change in mid-run; switch deterministic mode on before enable()")
            self.apply()
        except Error as error:
            _warn(error)


_SWITCH = _Switch()


def _is_deterministic() -> bool:
    return bool(torch.are_deterministic_algorithms_enabled() or torch.backends.cudnn.deterministic)


def _warn(error: Error) -> None:
    warnings.warn(f"foretune leaves every convolution to cuDNN: {error}", stacklevel=3)


def _stop_compiling(owner: int) -> None:
    if os.getpid() == owner:  # a fork has none of the threads
        call("wait_for_binaries", {"drops_queued": True})


@functools.cache
def _connected() -> ctypes.PyDLL:
    call("start_offers", {})
    atexit.register(_stop_compiling, os.getpid())
    own = (library().foretune_python_offer, library().foretune_python_launch_offer)
    functions = [*(ctypes.cast(each, ctypes.c_void_p) for each in own), current_stream_function()]
    CONVOLUTION.library.foretune_connect((ctypes.c_void_p * 3)(*functions))
    return CONVOLUTION.library


def take_fused() -> bool:
    """Gives `fused_conv2d` its native kernel, and waits if that has to be built. Returns whether this call did."""
    with _SWITCH.lock:
        if _SWITCH.has_tried_fused or not HAS_CUDA:
            return False
        _SWITCH.has_tried_fused = True
        try:
            CONVOLUTION.is_built(waits=True)
            _connected().foretune_take_fused(b"CUDA")
        except Error as error:
            _warn(error)
            return False
        return True


def enable(background: bool = True) -> None:
    """From now on, each of PyTorch's convolutions on a GPU runs on foretune's kernel if that is expected to be faster.

    It holds for every thread, forward and backward. With `background`, cuDNN serves whatever is still compiling, and a
    missing C++ compiler is a warning. Without it, and in PyTorch's deterministic mode, calls wait for their binaries,
    and a missing compiler raises Error.
    """
    if not HAS_CUDA:
        return
    waits = not background or _is_deterministic()
    call("set_waiting", {"waits": not background})
    with _SWITCH.lock:
        _SWITCH.is_on = True
    try:
        if CONVOLUTION.is_built(waits):
            _SWITCH.apply()
        elif _SWITCH.waiter is None:
            _SWITCH.waiter = threading.Thread(target=_SWITCH.apply_when_built, daemon=True)
            _SWITCH.waiter.start()
    except Error as error:
        if waits:
            raise
        _warn(error)


def disable() -> None:
    """Gives the convolutions back to PyTorch. Fused networks, and graphs that were captured, stay as they are."""
    call("set_waiting", {"waits": False})
    _SWITCH.is_on = False
    _SWITCH.apply()


def wait() -> None:
    """Returns when all that is compiling in the background is ready, as a benchmark needs after its warm-up."""
    if _SWITCH.waiter is not None:
        _SWITCH.waiter.join()
    if OPERATORS.is_started:
        HOT_PATH.poll(waits=True)
    call("wait_for_binaries", {"drops_queued": False})
