"""Times a configuration through the autotuner's own `_bench`, so that its hooks run as they do in a search."""

import contextlib
import statistics
from collections.abc import Callable, Iterator
from typing import Any

import torch

from foretune.triton._launch import Launch

BUDGET_MS = 2.0
MIN_RUNS, MAX_RUNS = 3, 9
# The GPU spins while the host prepares a launch, so that the events enclose only the kernel. This is about 0.1 ms.
SPIN_CYCLES = 200_000
MAX_SPIN_CYCLES = 16 * SPIN_CYCLES


@contextlib.contextmanager
def changed(owner: Any, **attributes: Any) -> Iterator[None]:
    own = vars(owner)
    before = {name: own[name] for name in attributes if name in own}
    own.update(attributes)
    try:
        yield
    finally:
        for name in attributes:
            own.pop(name, None)
        own.update(before)


def is_capturing() -> bool:
    return bool(torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing())


class BriefTimer:
    """Takes milliseconds where `triton.testing.do_bench` takes 125, and does without its flush if memory is short."""

    def __init__(self) -> None:
        self._cycles = SPIN_CYCLES
        self._flush = torch.empty(0, device="cuda")
        with contextlib.suppress(torch.OutOfMemoryError):
            size = torch.cuda.get_device_properties(torch.cuda.current_device()).L2_cache_size
            self._flush = torch.empty(size // 2, dtype=torch.int32, device="cuda")

    def _run(self, launch: Callable[[], None]) -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        while True:
            self._flush.zero_()
            torch.cuda._sleep(self._cycles)
            start.record()
            launch()
            end.record()
            was_idle = start.query()
            end.synchronize()
            if not was_idle or self._cycles >= MAX_SPIN_CYCLES:
                return float(start.elapsed_time(end))
            self._cycles *= 2

    def __call__(self, launch: Callable[[], None], quantiles: tuple[float, ...]) -> list[float]:
        launch()
        torch.cuda.current_stream().synchronize()
        times = [self._run(launch) for _ in range(MIN_RUNS)]
        while len(times) < MAX_RUNS and sum(times) < BUDGET_MS:
            times.append(self._run(launch))
        return [statistics.median(times)] * len(quantiles)


@contextlib.contextmanager
def timer_for(launch: Launch) -> Iterator[Callable[[Any], float]]:
    """Gives a function from a configuration to its time in µs, which is infinite if Triton refuses it."""
    tuner = launch.autotuner

    def time_us(config: Any) -> float:
        tuner.nargs = launch.positional
        time_ms = tuner._bench(*launch.args, config=config, **launch.kwargs)
        return 1000 * float(time_ms[0] if isinstance(time_ms, list | tuple) else time_ms)

    # `warmup` and `rep` only say for how long Triton's own timer runs.
    only_lengths = not tuner.use_cuda_graph and (tuner.num_warmups, tuner.num_reps) != (None, None)
    own = vars(tuner).get("do_bench", tuner._do_bench)
    is_stock = only_lengths or own is None or getattr(own, "__module__", "") == "triton.testing"
    with changed(tuner, **({"do_bench": BriefTimer()} if is_stock and torch.cuda.is_initialized() else {})):
        yield time_us
