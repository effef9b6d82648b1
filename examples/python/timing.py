"""Times for the examples."""

import statistics
from collections.abc import Callable

import torch


def replayed_us(work: Callable[[], object], runs: int = 10) -> float:
    """The median time of `work` in a CUDA graph, which leaves Python's own cost out. The L2 cache is warm."""
    for _ in range(3):
        work()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(runs):
            work()
    times = []
    for _ in range(7):
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        times.append(1000 * start.elapsed_time(end) / runs)
    return float(statistics.median(times))
