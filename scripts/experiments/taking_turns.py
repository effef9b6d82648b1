"""Lets processes prepare side by side on one machine, and then time their work one after another."""

import contextlib
import fcntl
import functools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO


@functools.cache
def _lock(name: str) -> TextIO:
    return Path(os.environ["TURNS_FOLDER"], f"{name}.lock").open("w")


def preparing() -> None:
    fcntl.flock(_lock("machine"), fcntl.LOCK_SH)


def alone() -> None:
    """Returns once every other process has either ended or come here. The machine is this one's until it ends."""
    fcntl.flock(_lock("machine"), fcntl.LOCK_UN)
    fcntl.flock(_lock("machine"), fcntl.LOCK_EX)


@contextlib.contextmanager
def searching() -> Iterator[None]:
    """For a library's own search during the preparation, which needs the GPU but not the processor."""
    fcntl.flock(_lock("gpu"), fcntl.LOCK_EX)
    try:
        yield
    finally:
        fcntl.flock(_lock("gpu"), fcntl.LOCK_UN)
