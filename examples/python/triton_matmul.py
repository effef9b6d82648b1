"""A Triton matrix multiply over changing shapes: record the autotuner's searches, train on them, and stop searching."""

import functools
import math
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
import triton
import triton.language as tl
from timing import replayed_us
from torch import Tensor

import foretune.triton

TILES = [(16, 32, 256), (16, 64, 128), (32, 64, 128), (64, 64, 64), (64, 128, 64), (128, 128, 64), (128, 256, 64)]
CONFIGS = [
    triton.Config({"TILE_M": m, "TILE_N": n, "TILE_K": k}, num_warps=8 if m * n > 16384 else 4, num_stages=stages)
    for m, n, k in TILES
    for stages in (3, 4)
]


def time_briefly(call: Any, quantiles: Any) -> Any:
    return triton.testing.do_bench(call, warmup=1, rep=4, quantiles=quantiles)


def multiply_tile(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    m: int,
    n: int,
    k: int,
    TILE_M: tl.constexpr,
    TILE_N: tl.constexpr,
    TILE_K: tl.constexpr,
) -> None:
    """c = a @ b.T, where k is a multiple of 256."""
    rows = tl.program_id(0) * TILE_M + tl.arange(0, TILE_M)
    columns = tl.program_id(1) * TILE_N + tl.arange(0, TILE_N)
    left = a + (rows % m)[:, None] * k + tl.arange(0, TILE_K)[None, :]
    right = b + (columns % n)[None, :] * k + tl.arange(0, TILE_K)[:, None]
    sums = tl.zeros((TILE_M, TILE_N), tl.float32)
    for depth in range(0, k, TILE_K):
        sums = tl.dot(tl.load(left + depth), tl.load(right + depth), sums)
    inside = (rows < m)[:, None] & (columns < n)[None, :]
    tl.store(c + rows[:, None] * n + columns[None, :], sums.to(tl.float16), inside)


def multiply(kernel: Any, a: Tensor, b: Tensor) -> Tensor:
    (m, k), n = a.shape, b.shape[0]
    c = a.new_empty(m, n)
    kernel[lambda tile: (triton.cdiv(m, tile["TILE_M"]), triton.cdiv(n, tile["TILE_N"]))](a, b, c, m, n, k)
    return c


def operands(draw: random.Random) -> tuple[Tensor, Tensor]:
    m, n, k = (round(math.exp(draw.uniform(0, math.log(most)))) for most in (4096, 32, 16))
    return torch.randn(m, 256 * k, device="cuda").half(), torch.randn(256 * n, 256 * k, device="cuda").half() / 32


def main() -> None:
    compiled = triton.jit(multiply_tile, do_not_specialize=["m"])
    searching = triton.autotune(CONFIGS, key=["m", "n", "k"], do_bench=time_briefly)(compiled)
    draw = random.Random(0)
    with tempfile.TemporaryDirectory() as folder:
        recording = foretune.triton.record(searching, Path(folder, "times.csv"))
        for _ in range(150):
            multiply(recording, *operands(draw))
        for words in ("import times.csv --db t.db", "train multiply_tile --db t.db --holdout 0 --out t.ftm"):
            subprocess.run([sys.executable, "-m", "foretune", *words.split()], cwd=folder, check=True)
        predicting = foretune.triton.predicted(searching, Path(folder, "t.ftm"))

    first_ms: dict[Any, list[float]] = {predicting: [], searching: []}
    ratios = []
    for _ in range(40):
        a, b = operands(draw)
        for kernel, times in first_ms.items():
            torch.cuda.synchronize()
            start = time.perf_counter()
            result = multiply(kernel, a, b)
            torch.cuda.synchronize()
            times.append(1000 * (time.perf_counter() - start))
            torch.testing.assert_close(result, a @ b.T, atol=0.02, rtol=0.01)
        searched_us, predicted_us = (
            replayed_us(functools.partial(multiply, each, a, b)) for each in (searching, predicting)
        )
        ratios.append(searched_us / predicted_us)
    print(
        "a new shape's first call: predicted {:.2f} ms, searched {:.0f} ms".format(
            *map(statistics.median, first_ms.values())
        )
    )
    print(f"later calls run at {statistics.geometric_mean(ratios):.3f} of the searched configuration's speed")


if __name__ == "__main__":
    main()
