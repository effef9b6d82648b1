"""How many compilers run at once.

Part of Triton's compiler is Python. A dozen of them take the interpreter lock from the program so often that a step
of milliseconds lasts a second. So only a few run, except while the program is waiting for one anyway.
"""

import concurrent.futures
import contextlib
import threading
from collections.abc import Iterator


class Seats:
    def __init__(self, count: int) -> None:
        self._free, self._waiters, self._is_closed = count, 0, False
        self._changed = threading.Condition()

    def _change(self, free: int = 0, waiters: int = 0) -> None:
        with self._changed:
            self._free += free
            self._waiters += waiters
            self._changed.notify_all()

    @contextlib.contextmanager
    def seated(self) -> Iterator[None]:
        """For a compiler's thread."""
        with self._changed:
            self._changed.wait_for(lambda: self._free > 0 or self._waiters > 0 or self._is_closed)
            if self._is_closed and self._waiters == 0:
                raise concurrent.futures.CancelledError
            self._free -= 1
        try:
            yield
        finally:
            self._change(free=1)

    @contextlib.contextmanager
    def unlimited(self) -> Iterator[None]:
        """For the program, while it waits."""
        self._change(waiters=1)
        try:
            yield
        finally:
            self._change(waiters=-1)

    def close(self) -> None:
        """What has not started is given up."""
        self._is_closed = True
        self._change()
