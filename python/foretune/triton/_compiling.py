"""Compiles several configurations at once. Triton's compiler lets go of the interpreter lock for much of its work."""

import concurrent.futures.thread
import os
import threading
import time
from collections.abc import Callable, Iterable
from typing import Any

from triton.runtime import _async_compile

from foretune.triton._launch import Candidate, Launch
from foretune.triton._seats import Seats
from foretune.triton._source import is_a, layers_of
from foretune.triton._summary import Account

_unfinished: set[object] = set()
_SEATS = Seats(2)
# Python joins the pools' threads before it calls what `atexit` holds.
threading._register_atexit(_SEATS.close)  # type: ignore[attr-defined]


def is_compiling() -> bool:
    """For any kernel."""
    return bool(_unfinished)


class _TimedPool(concurrent.futures.ThreadPoolExecutor):
    def __init__(self, seconds: list[float]) -> None:
        # On Linux a thread has its own priority, so the program keeps its cores.
        super().__init__(len(os.sched_getaffinity(0)), "foretune-compiler", os.nice, (3,))
        self._seconds = seconds

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> "concurrent.futures.Future[Any]":
        def timed() -> Any:
            with _SEATS.seated():
                start = time.perf_counter()
                result = function(*args, **kwargs)
            self._seconds.append(time.perf_counter() - start)
            return result

        future = super().submit(timed)
        _unfinished.add(future)
        future.add_done_callback(_unfinished.discard)
        return future


class Binaries:
    """Which of one kernel's binaries are at hand, are being compiled, and cannot run. None of this holds a tensor."""

    def __init__(self, account: Account) -> None:
        self._account = account
        self._built: set[object] = set()
        self._building: dict[object, Any] = {}
        self._errors: dict[object, str] = {}

    def has(self, candidate: Candidate) -> bool:
        return candidate.binary in self._built

    def error_of(self, candidate: Candidate) -> str | None:
        """The name of the exception with which it failed."""
        return self._errors.get(candidate.binary) if self._errors else None

    def add(self, binary: object) -> None:
        self._built.add(binary)
        self._account.summary.binaries = len(self._built)

    def refuse(self, binary: object, error: str) -> None:
        self._built.discard(binary)
        self._errors[binary] = error

    def start(self, launch: Launch, candidates: Iterable[Candidate]) -> None:
        """Has those that are missing compiled in the background."""
        *wrappers, jit = layers_of(launch.autotuner.fn)
        # The interpreter compiles nothing, and a library's own wrapper may keep what it is handed.
        can_compile = is_a(jit, "JITFunction") and all(is_a(layer, "Heuristics") for layer in wrappers)
        pool = _TimedPool(self._account.compile_seconds)
        # Leaving Triton's own context manager would wait for the compiler.
        token = _async_compile.active_mode.set(_async_compile.AsyncCompileMode(pool))
        try:
            for each in candidates:
                if not (self.has(each) or self.error_of(each) or self.is_coming(each)):
                    self._building[each.binary] = each.warm_up() if can_compile else None
        finally:
            _async_compile.active_mode.reset(token)
            pool.shutdown(wait=False)

    def is_coming(self, candidate: Candidate) -> bool:
        return candidate.binary in self._building

    def take_in(self, launch: Launch) -> None:
        """Loads those of its candidates that the compiler has finished."""
        coming = filter(self.is_coming, launch.candidates.values()) if self._building else ()
        futures = ((each, getattr(self._building[each.binary], "future", None)) for each in coming)
        self._load([each for each, future in futures if future is None or future.done()])

    def build(self, launch: Launch, candidates: list[Candidate]) -> list[Candidate]:
        """Waits until they are compiled and loaded, and returns those that can run."""
        if missing := [each for each in candidates if not (self.has(each) or self.error_of(each))]:
            with _SEATS.unlimited():
                self.start(launch, missing)
                self._load(missing)
        return [each for each in candidates if self.has(each)]

    def _load(self, candidates: list[Candidate]) -> None:
        for binary in dict.fromkeys(each.binary for each in candidates if self.is_coming(each)):
            kernel = self._building.pop(binary)
            try:
                if kernel is not None:
                    _ = (kernel.result() if hasattr(kernel, "future") else kernel).run  # which loads it
                self.add(binary)
            except Exception as error:
                self.refuse(binary, type(error).__name__)
