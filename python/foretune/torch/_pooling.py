"""The pooling that `fuse` leaves in a network. PyTorch's takes up to a third of a fused network's time."""

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, fx
from torch.nn import functional

from foretune._native import InputError
from foretune.torch._bridge import call, channels_last, require
from foretune.torch._graphs import arguments, name_of
from foretune.torch._operators import operator, wants_derivative
from foretune.torch.convolution import HALVES, _pair

MAX_ELEMENTS = 2**31 - 1
# Above this, PyTorch's mean is faster for a few images, since it divides each among several blocks.
MAX_PIXELS = 128 * 128


def _allocate(input: Tensor, h: int, w: int) -> Tensor:
    require("the input", input, [None] * 4, HALVES, input.device)
    output = torch.empty(
        (*input.shape[:2], max(h, 0), max(w, 0)),
        dtype=input.dtype,
        device=input.device,
        memory_format=torch.channels_last,
    )
    if not all(0 < each.numel() <= MAX_ELEMENTS for each in (input, output)):
        raise InputError(f"cannot pool {list(input.shape)} to {h} by {w} pixels")
    return output


def _operands(output: Tensor, input: Tensor) -> dict[str, Any]:
    n, c, h, w = input.shape
    return {"input": channels_last(input), "output": output, "n": n, "c": c, "h": h, "w": w, "dtype": input.dtype}


def _allocate_maxima(input: Tensor, window: Sequence[int], ceil_mode: bool) -> Tensor:
    """`window` has two sides, two strides and two paddings."""
    if len(window) != 6 or min(window[:4]) < 1 or not all(0 <= 2 * window[4 + i] <= window[i] for i in (0, 1)):
        raise InputError(f"{list(window)} is not a pooling window; its padding may be at most half of it")

    def windows(size: int, side: int, stride: int, pad: int) -> int:
        count = (size + 2 * pad - side + (stride - 1 if ceil_mode else 0)) // stride + 1
        return count - 1 if (count - 1) * stride >= size + pad else count

    return _allocate(input, *(windows(input.shape[i - 2], *window[i::2]) for i in (0, 1)))


def _launch_maxima(output: Tensor, input: Tensor, window: Sequence[int], ceil_mode: bool) -> None:
    names = ("out_h", "out_w", "r", "s", "stride_h", "stride_w", "pad_h", "pad_w")
    sizes = dict(zip(names, (*output.shape[2:], *window), strict=True))
    call("max_pool", input.device, **_operands(output, input), **sizes)


_max_pool = operator(
    "max_pool(Tensor input, int[] window, bool ceil_mode) -> Tensor", _allocate_maxima, _launch_maxima, repeats=True
)
_mean_of_pixels = operator(
    "mean_of_pixels(Tensor input) -> Tensor",
    lambda input: _allocate(input, 1, 1),
    lambda output, input: call("mean_of_pixels", input.device, **_operands(output, input)),
    repeats=True,
)


@functools.cache
def _has_kernels(gpu: int) -> bool:
    return bool(torch.cuda.get_device_capability(gpu) >= (8, 0))


def _applies(input: Any) -> bool:
    """A compiler fuses PyTorch's pooling by itself, and a trace would keep this answer for other inputs."""
    if torch.compiler.is_compiling() or torch.jit.is_tracing() or type(input) is not Tensor:
        return False
    is_image = input.is_cuda and input.dtype in HALVES and input.dim() == 4 and input.shape[1] % 8 == 0
    is_plain = is_image and input.is_contiguous(memory_format=torch.channels_last) and not wants_derivative((input,))
    return is_plain and 0 < input.numel() <= MAX_ELEMENTS // 4 and _has_kernels(input.get_device())


def max_pool(input: Tensor, window: Sequence[int], ceil_mode: bool) -> Tensor:
    if _applies(input) and not input.is_contiguous():
        return _max_pool(input, window, ceil_mode)
    return functional.max_pool2d(input, window[:2], window[2:4], window[4:], ceil_mode=ceil_mode)


def mean_of_pixels(input: Tensor, dimensions: Sequence[int] | None) -> Tensor:
    """`dimensions` are those that the network gave `mean`, unless it called `adaptive_avg_pool2d`."""
    if _applies(input) and input.shape[2] * input.shape[3] <= MAX_PIXELS:
        return _mean_of_pixels(input)
    return functional.adaptive_avg_pool2d(input, 1) if dimensions is None else input.mean(dimensions, keepdim=True)


def _replacement(node: fx.Node) -> tuple[Any, tuple[Any, ...]] | None:
    if len(node.all_input_nodes) != 1:
        return None
    if node.target is functional.max_pool2d:
        defaults = {"stride": None, "padding": 0, "dilation": 1, "ceil_mode": False, "return_indices": False}
        input, side, stride, padding, dilation, ceil_mode, has_indices = arguments(
            node, input=None, kernel_size=None, **defaults
        )
        window = [*_pair(side), *_pair(stride or side), *_pair(padding)]
        if tuple(_pair(dilation)) == (1, 1) and not has_indices:
            return max_pool, (input, window, bool(ceil_mode))
    if name_of(node) == "adaptive_avg_pool2d":
        input, size = arguments(node, input=None, output_size=None)
        if size in (1, (1, 1), [1, 1]):
            return mean_of_pixels, (input, None)
    if name_of(node) == "mean":
        input, dimensions, *rest = arguments(node, input=None, dim=None, keepdim=False)
        if rest == [True] and isinstance(dimensions, tuple | list) and sorted(dimensions) in ([2, 3], [-2, -1]):
            return mean_of_pixels, (input, dimensions)
    return None


def replace_pooling(graph: fx.Graph) -> None:
    for node in graph.nodes:
        if replacement := _replacement(node):
            node.op, (node.target, node.args), node.kwargs = "call_function", replacement, {}
