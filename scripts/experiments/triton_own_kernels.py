"""Plain Triton kernels with wide spaces of configurations, which show the prior more than two libraries can."""

import itertools
import random
from collections.abc import Callable
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor


def tuned(
    key: list[str], count: int, fits: Callable[..., bool] = lambda **_: True, **axes: tuple[int, ...]
) -> Callable[[Any], Any]:
    """Declares a kernel with a fixed draw of `count` configurations."""

    def declare(function: Any) -> Any:
        space = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
        space = [each for each in space if fits(**each)]
        configs = []
        for each in random.Random(function.__name__).sample(space, min(count, len(space))):
            launch = {"num_warps": each.pop("warps"), "num_stages": each.pop("stages", 3)}
            configs.append(triton.Config(each, **launch))
        return triton.autotune(configs, key)(triton.jit(function))

    return declare


def per_thread(least: float, most: float) -> Callable[..., bool]:
    return lambda ROWS, COLUMNS, warps, **_: least <= ROWS * COLUMNS / (32 * warps) <= most


SIDES = (16, 32, 64, 128, 256)
PRODUCT = {"ROWS": SIDES, "COLUMNS": SIDES[1:], "DEPTH": (32, 64, 128), "warps": (2, 4, 8), "stages": (1, 2, 3, 4, 5)}
PLANE = {"ROWS": (1, 2, 4, 8, 16, 32, 64, 128), "COLUMNS": (16, 32, 64, 256, 1024, 4096), "warps": (1, 2, 4, 8, 16)}


@tuned(["m", "n", "k"], 48, per_thread(4, 256), **PRODUCT)
def product_tile(
    a: tl.tensor, b: tl.tensor, c: tl.tensor, m: int, n: int, k: int, a_m: int, a_k: int, b_k: int, b_n: int,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr,
) -> None:  # fmt: skip
    batch = tl.program_id(2)
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    depths = tl.arange(0, DEPTH)
    left = a + batch * m * k + (rows % m)[:, None] * a_m + depths[None, :] * a_k
    right = b + batch * k * n + depths[:, None] * b_k + (columns % n)[None, :] * b_n
    sums = tl.zeros((ROWS, COLUMNS), tl.float32)
    for start in range(0, k, DEPTH):
        x = tl.load(left + start * a_k, depths[None, :] < k - start, 0)
        sums = tl.dot(x, tl.load(right + start * b_k, depths[:, None] < k - start, 0), sums)
    inside = (rows < m)[:, None] & (columns < n)[None, :]
    tl.store(c + batch * m * n + rows[:, None] * n + columns[None, :], sums, inside)


def product(a: Tensor, b: Tensor) -> Tensor:
    (batch, m, k), n = a.shape, b.shape[2]
    c = a.new_empty(batch, m, n)
    product_tile[tiles(m, n, batch)](a, b, c, m, n, k, *a.stride()[1:], *b.stride()[1:])
    return c


def tiles(rows: int, columns: int = 1, *more: int) -> Callable[[Any], tuple[int, ...]]:
    return lambda tile: (triton.cdiv(rows, tile["ROWS"]), triton.cdiv(columns, tile["COLUMNS"]), *more)


@tuned(["WIDTH"], 28, per_thread(4, 128), ROWS=SIDES[:4], COLUMNS=SIDES[1:4], warps=(2, 4, 8), stages=(1, 2, 3, 4))
def attention_tile(
    q: tl.tensor, k: tl.tensor, v: tl.tensor, out: tl.tensor, length: int,
    WIDTH: tl.constexpr, IS_CAUSAL: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
) -> None:  # fmt: skip
    first = tl.program_id(0) * ROWS
    rows = first + tl.arange(0, ROWS)
    across = tl.program_id(2) * length * WIDTH + tl.arange(0, WIDTH)[None, :]
    queries = tl.load(q + rows[:, None] * WIDTH + across, rows[:, None] < length, 0)
    peak = tl.full((ROWS,), -1e30, tl.float32)
    total = tl.zeros((ROWS,), tl.float32)
    mixed = tl.zeros((ROWS, WIDTH), tl.float32)
    for start in range(0, first + ROWS if IS_CAUSAL else length, COLUMNS):
        columns = start + tl.arange(0, COLUMNS)
        keys = tl.load(k + columns[:, None] * WIDTH + across, columns[:, None] < length, 0)
        values = tl.load(v + columns[:, None] * WIDTH + across, columns[:, None] < length, 0)
        seen = columns[None, :] <= rows[:, None] if IS_CAUSAL else columns[None, :] < length
        logits = tl.where(seen, tl.dot(queries, tl.trans(keys)) * WIDTH**-0.5, -1e30)
        higher = tl.maximum(peak, tl.max(logits, 1))
        weights = tl.exp(logits - higher[:, None])
        fading = tl.exp(peak - higher)
        total = total * fading + tl.sum(weights, 1)
        mixed = tl.dot(weights.to(values.dtype), values, mixed * fading[:, None])
        peak = higher
    tl.store(out + rows[:, None] * WIDTH + across, mixed / total[:, None], rows[:, None] < length)


def attention(q: Tensor, k: Tensor, v: Tensor, is_causal: bool) -> Tensor:
    heads, length, width = q.shape
    out = torch.empty_like(q)
    attention_tile[tiles(length, 1, heads)](q, k, v, out, length, width, is_causal)
    return out


@tuned(["m", "n"], 36, per_thread(0.5, 128), **PLANE)
def row_sums(x: tl.tensor, out: tl.tensor, m: int, n: int, ROWS: tl.constexpr, COLUMNS: tl.constexpr) -> None:
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    sums = tl.zeros((ROWS, COLUMNS), tl.float32)
    for start in range(0, n, COLUMNS):
        columns = start + tl.arange(0, COLUMNS)[None, :]
        sums += tl.load(x + rows[:, None] * n + columns, (rows[:, None] < m) & (columns < n), 0)
    tl.store(out + rows, tl.sum(sums, 1), rows < m)


@tuned(["m", "n"], 36, per_thread(0.5, 128), **PLANE)
def row_peaks(x: tl.tensor, out: tl.tensor, m: int, n: int, ROWS: tl.constexpr, COLUMNS: tl.constexpr) -> None:
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    peaks = tl.full((ROWS,), -1e30, tl.float32)
    for start in range(0, n, COLUMNS):
        columns = start + tl.arange(0, COLUMNS)[None, :]
        values = tl.load(x + rows[:, None] * n + columns, (rows[:, None] < m) & (columns < n), -6e4)
        peaks = tl.maximum(peaks, tl.max(values.to(tl.float32), 1))
    tl.store(out + rows, peaks, rows < m)


@tuned(["m", "n"], 36, per_thread(0.5, 128), **PLANE | {"ROWS": (4, 16, 64, 256, 1024), "COLUMNS": (1, 4, *SIDES)})
def column_sums(x: tl.tensor, out: tl.tensor, m: int, n: int, ROWS: tl.constexpr, COLUMNS: tl.constexpr) -> None:
    columns = tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS)
    sums = tl.zeros((ROWS, COLUMNS), tl.float32)
    for start in range(0, m, ROWS):
        rows = start + tl.arange(0, ROWS)[:, None]
        sums += tl.load(x + rows * n + columns[None, :], (rows < m) & (columns[None, :] < n), 0)
    tl.store(out + columns, tl.sum(sums, 0), columns < n)


@tuned(["n"], 36, per_thread(0.5, 64), **PLANE)
def row_softmax(x: tl.tensor, out: tl.tensor, m: int, n: int, ROWS: tl.constexpr, COLUMNS: tl.constexpr) -> None:
    """For values so small that their exponentials do not overflow."""
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    sums = tl.zeros((ROWS, COLUMNS), tl.float32)
    for start in range(0, n, COLUMNS):
        columns = start + tl.arange(0, COLUMNS)[None, :]
        sums += tl.exp(tl.load(x + rows * n + columns, (rows < m) & (columns < n), -6e4).to(tl.float32))
    totals = tl.sum(sums, 1)[:, None] + 1e-30
    for start in range(0, n, COLUMNS):
        columns = start + tl.arange(0, COLUMNS)[None, :]
        inside = (rows < m) & (columns < n)
        values = tl.load(x + rows * n + columns, inside, 0).to(tl.float32)
        tl.store(out + rows * n + columns, tl.exp(values) / totals, inside)


@tuned(["m", "n"], 36, per_thread(0.5, 128), **PLANE)
def transposed(x: tl.tensor, out: tl.tensor, m: int, n: int, ROWS: tl.constexpr, COLUMNS: tl.constexpr) -> None:
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    inside = (rows < m) & (columns < n)
    tl.store(out + columns * m + rows, tl.load(x + rows * n + columns, inside), inside)


@tuned(["n"], 36, per_thread(0.5, 128), **PLANE)
def gated(x: tl.tensor, out: tl.tensor, m: int, n: int, ROWS: tl.constexpr, COLUMNS: tl.constexpr) -> None:
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    inside = (rows < m) & (columns < n)
    values = tl.load(x + rows * n + columns, inside, 0).to(tl.float32)
    tl.store(out + rows * n + columns, values * tl.sigmoid(values), inside)


@tuned([], 30, per_thread(1, 64), ROWS=(1,), COLUMNS=tuple(2**i for i in range(6, 14)), warps=PLANE["warps"])
def smoothed(x: tl.tensor, out: tl.tensor, m: int, n: int, ROWS: tl.constexpr, COLUMNS: tl.constexpr) -> None:
    """The mean of each element's 3 x 3 neighbourhood, found by division as in a pooling layer."""
    places = tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS)
    sums = tl.zeros((COLUMNS,), tl.float32)
    for i in tl.static_range(9):
        rows, columns = places // n + i // 3 - 1, places % n + i % 3 - 1
        sums += tl.load(x + rows * n + columns, (rows >= 0) & (rows < m) & (columns >= 0) & (columns < n), 0)
    tl.store(out + places, sums / 9, places < m * n)


def on_matrix(kernel: Any, x: Tensor) -> Tensor:
    m, n = x.shape
    out = x.new_empty({row_sums: m, row_peaks: m, column_sums: n, transposed: (n, m)}.get(kernel, (m, n)))
    length = {column_sums: n, smoothed: m * n}.get(kernel)
    grid = tiles(m, n if kernel in (transposed, gated) else 1)
    kernel[(lambda tile: (triton.cdiv(length, tile["COLUMNS"]),)) if length else grid](x, out, m, n)
    return out


ON_MATRICES = (row_sums, row_peaks, column_sums, row_softmax, transposed, gated, smoothed)
