"""Triton's operations on tiles of which only the shape is known, and a tally of the work that they do."""

import contextlib
import dataclasses
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

_REDUCTIONS = {"sum", "max", "min", "argmax", "argmin", "xor_sum", "reduce", "reduce_or"}
_SCANS = {"cumsum", "cumprod", "associative_scan", "sort", "flip", "softmax", "gather", "topk"}
_HINTS = {"multiple_of", "max_contiguous", "max_constancy", "advance", "constexpr"}
_SILENT = {"static_assert", "static_print", "device_assert", "assume", "debug_barrier"}


class Tile(NamedTuple):
    """A value that exists only when the kernel runs. A scalar has no shape."""

    shape: tuple[int, ...] = ()
    #: Of an element or, for pointers, of what they point to.
    bits: int = 32
    #: The arguments that pointers point into.
    origins: frozenset[str] = frozenset()
    #: A scalar's value in a typical program.
    estimate: float | None = None
    #: How many neighbouring elements are consecutive numbers or addresses.
    run: int = 1

    @property
    def elements(self) -> int:
        return math.prod(self.shape)


class ElementType(NamedTuple):
    primitive_bitwidth: int


@dataclass
class Work:
    """Of one program, with each loop's body counted as often as it runs."""

    load_bytes: float = 0
    store_bytes: float = 0
    atomic_bytes: float = 0
    accesses: float = 0
    #: The bytes of each access, times the logarithm of how many of them are contiguous.
    contiguity: float = 0
    arithmetic: float = 0
    reduced: float = 0
    reductions: float = 0
    scanned: float = 0
    flops: float = 0
    dots: float = 0
    #: Of the product with the most operations in all.
    dot_m: float = 0
    dot_n: float = 0
    dot_k: float = 0
    dot_bits: float = 0
    iterations: float = 0
    #: The most bytes that one iteration loads, in a loop with a product and in one without.
    staged_bytes: float = 0
    streamed_bytes: float = 0
    largest_tile: float = 0
    #: The most elements that variables hold at one time.
    live: float = 0

    @property
    def moved_bytes(self) -> float:
        return self.load_bytes + self.store_bytes + self.atomic_bytes

    def rounded(self) -> list[int]:
        return [round(getattr(self, field.name)) for field in dataclasses.fields(self)]


def as_tile(value: Any) -> Tile:
    return value if isinstance(value, Tile) else Tile(bits=0, estimate=value if isinstance(value, int) else None)


def shape_of(sizes: Any) -> tuple[int, ...]:
    return tuple(size if isinstance(size, int) else 1 for size in (sizes if type(sizes) is tuple else (sizes,)))


class Tally:
    def __init__(self, grid: tuple[int, ...]) -> None:
        self.grid = (*grid, 1, 1, 1)
        self.work = Work()
        #: How often the current statement runs.
        self.times = 1.0
        self.read: set[str] = set()
        self.written: set[str] = set()
        self.is_sure = True
        self._most_flops = 0.0

    def combine(self, values: list[Any], function: Callable[..., Any] | None = None, keeps_run: bool = False) -> Tile:
        """An elementwise operation. `function` does it on plain numbers."""
        tiles = [as_tile(value) for value in values] or [Tile()]
        sides = itertools.zip_longest(*(reversed(tile.shape) for tile in tiles), fillvalue=1)
        shape = tuple(map(max, sides))[::-1]
        pointers = [tile for tile in tiles if tile.origins]
        estimate = None
        if shape:
            self.work.arithmetic += self.times * math.prod(shape)
        elif function and all(tile.estimate is not None for tile in tiles):
            with contextlib.suppress(ArithmeticError, TypeError, ValueError):
                estimate = function(*(tile.estimate for tile in tiles))
        return Tile(
            shape,
            max(tile.bits for tile in pointers or tiles) or 32,
            frozenset().union(*(tile.origins for tile in pointers)),
            estimate,
            max(tile.run for tile in tiles) if keeps_run else 1,
        )

    def apply(self, name: str, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        """A function of triton.language, or the method of that name, whose tile is then the first argument."""

        def given(position: int, keyword: str) -> Any:
            return arguments[position] if position < len(arguments) else keywords.get(keyword)

        values = [*arguments, *keywords.values()]
        first = next((as_tile(value) for value in values if isinstance(value, Tile)), Tile())
        bits = next((each.primitive_bitwidth for each in values if hasattr(each, "primitive_bitwidth")), first.bits)
        if name in ("load", "store") or name.startswith("atomic_") or name.endswith("_tensor_descriptor"):
            if "make" not in name:
                return self._access(name.partition("_")[0], first)
        if name in ("make_block_ptr", "make_tensor_descriptor"):
            shape = shape_of(given(4 if name == "make_block_ptr" else 3, "block_shape"))
            strides = (as_tile(stride).estimate for stride in given(2, "strides"))
            run = max(size if stride == 1 else 1 for size, stride in zip(shape, strides, strict=False))
            return first._replace(shape=shape, run=run)
        if name in ("program_id", "num_programs"):
            return Tile(estimate=self.grid[given(0, "axis")] // (2 if name == "program_id" else 1))
        if name == "arange":
            length = shape_of(given(1, "end"))[0] - shape_of(given(0, "start"))[0]
            return Tile((length,), run=length)
        if name in ("zeros", "full"):
            return Tile(shape_of(given(0, "shape")), bits)
        if name in ("to", "cast"):
            return first if first.origins else first._replace(bits=bits)
        if name in ("dot", "dot_scaled"):
            return self._dot(first, as_tile(given(1 if name == "dot" else 3, "other")))
        if name in ("trans", "permute"):
            return first._replace(shape=first.shape[::-1])
        if name in ("reshape", "view", "broadcast_to"):
            sizes = tuple(arguments[1:]) if len(arguments) > 2 else given(1, "shape")
            return first._replace(shape=shape_of(sizes))
        if name == "expand_dims":
            axis = shape_of(given(1, "axis"))[0] % (len(first.shape) + 1)
            return first._replace(shape=(*first.shape[:axis], 1, *first.shape[axis:]))
        if name == "split":
            return (first._replace(shape=first.shape[:-1]),) * 2
        if name in _REDUCTIONS:
            return self._reduce(first, given(1, "axis"), keywords.get("keep_dims") is True)
        if name in _HINTS or name in _SILENT:
            return values[0] if values else None
        if name in _SCANS:
            self.work.scanned += self.times * first.elements
            self.work.reductions += self.times
        if name != "where" and any(as_tile(value).origins for value in values):
            self.is_sure = False  # there is no telling what it does with a pointer
        return self.combine(values)

    def _access(self, kind: str, pointers: Tile) -> Tile:
        size = self.times * pointers.elements * pointers.bits / 8
        setattr(self.work, f"{kind}_bytes", getattr(self.work, f"{kind}_bytes") + size)
        self.work.accesses += self.times
        self.work.contiguity += size * math.log2(max(pointers.run * pointers.bits / 8, 1))
        self.work.largest_tile = max(self.work.largest_tile, pointers.elements)
        if kind != "store":
            self.read |= pointers.origins
        if kind != "load":
            self.written |= pointers.origins
        self.is_sure &= bool(pointers.origins)
        return Tile(pointers.shape, pointers.bits)

    def _dot(self, left: Tile, right: Tile) -> Tile:
        *batch, m, k = (1, 1, *left.shape)
        n = (1, *right.shape)[-1]
        flops = self.times * 2 * math.prod(batch) * m * n * k
        self.work.flops += flops
        self.work.dots += self.times
        self.work.largest_tile = max(self.work.largest_tile, m * n)
        if flops > self._most_flops:
            self._most_flops = flops
            self.work.dot_m, self.work.dot_n, self.work.dot_k, self.work.dot_bits = m, n, k, left.bits
        return Tile((*left.shape[:-1], n))

    def _reduce(self, tile: Tile, axis: Any, keeps_axis: bool) -> Tile:
        if tile.shape:
            self.work.reduced += self.times * tile.elements
            self.work.reductions += self.times
        if not tile.shape or not isinstance(axis, int):
            return Tile(bits=tile.bits)
        axis %= len(tile.shape)
        return Tile((*tile.shape[:axis], *(1,) * keeps_axis, *tile.shape[axis + 1 :]), tile.bits)
