"""Runs a workflow of the library in a thread, so that callbacks and Ctrl-C happen in the caller's own."""

import ctypes
import datetime
import json
import operator
import os
import queue
import sys
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Any

from foretune._native import Ask, InputError, check, library

STOP = {"stop": True}


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if hasattr(value, "__index__"):
        return operator.index(value)
    raise InputError(f"{value!r} cannot be an option")


def run(request: Mapping[str, Any], answer: Callable[[str, Any], Mapping[str, Any]]) -> dict[str, Any]:
    """`answer` is given each callback's name and argument. If it raises, the work is cancelled and so does this."""
    text = json.dumps(request, default=_plain).encode()
    questions: queue.SimpleQueue[Any] = queue.SimpleQueue()
    answers: queue.SimpleQueue[Mapping[str, Any]] = queue.SimpleQueue()
    stop = ctypes.c_int(0)
    held = [ctypes.create_string_buffer(1)]
    outcome: Future[dict[str, Any]] = Future()

    def ask(question: bytes) -> int:
        questions.put(json.loads(question.decode(errors="replace")))
        held[0] = ctypes.create_string_buffer(json.dumps(STOP if stop else answers.get()).encode())
        return ctypes.addressof(held[0])

    def work() -> None:
        result = ctypes.c_char_p()
        try:
            check(library().foretune_python_workflow(text, Ask(ask), ctypes.byref(stop), ctypes.byref(result)))
            outcome.set_result(json.loads(result.value or b"{}"))
        except Exception as error:
            outcome.set_exception(error)
        questions.put(None)

    os.environ.setdefault("FORETUNE_PYTHON", sys.executable)  # which a wheel's trainer is linked for
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    try:
        while (question := questions.get()) is not None:
            answers.put(answer(question["callback"], question["argument"]))
    finally:
        stop.value = 1
        answers.put(STOP)
        thread.join()
    return outcome.result()
