"""Dense convolutions."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from foretune._native import InputError
from foretune.torch._bridge import OPERATORS, TYPE_CODES, address, call, operator, require

HALVES = (torch.float16, torch.bfloat16)
NHWC = torch.channels_last
Pair = int | Sequence[int]
# The paddings, the strides and the dilations, each as height and width, and then the groups.
Window = Sequence[int]


def _nhwc(tensor: Tensor) -> Tensor:
    return tensor.contiguous(memory_format=NHWC)


def _empty(like: Tensor, shape: Sequence[int]) -> Tensor:
    return torch.empty(tuple(shape), dtype=like.dtype, device=like.device, memory_format=NHWC)


def _output_shape(input: Tensor, weight: Tensor, window: Window) -> list[int]:
    require("the input", input, [None] * 4, HALVES, input.device)
    if min(window[2:]) < 1 or min(window[:2]) < 0 or input.shape[1] % window[6] != 0:
        raise InputError(f"padding, stride, dilation and groups are {list(window)}, with {input.shape[1]} channels")
    require("the weight", weight, [None, input.shape[1] // window[6], None, None], [input.dtype], input.device)
    sides = [
        (input.shape[2 + i] + 2 * window[i] - window[4 + i] * (weight.shape[2 + i] - 1) - 1) // window[2 + i] + 1
        for i in range(2)
    ]
    if sides[0] < 1 or sides[1] < 1:
        raise InputError(f"a filter of {list(weight.shape[2:])} is larger than the padded input")
    return [input.shape[0], weight.shape[0], *sides]


def _shape_words(input: Tensor, weight: Tensor, window: Window) -> list[int]:
    return [*input.shape, weight.shape[0], *weight.shape[2:], *window, TYPE_CODES[input.dtype]]


def _allocate(input: Tensor, weight: Tensor, bias: Any, residual: Any, window: Window, relu: bool) -> Tensor:
    shape = _output_shape(input, weight, window)
    if bias is not None:
        require("the bias", bias, shape[1:2], [input.dtype], input.device)
    if residual is not None:
        require("the residual", residual, shape, [input.dtype], input.device)
    return _empty(input, shape)


def _launch(
    output: Tensor, input: Tensor, weight: Tensor, bias: Any, residual: Any, window: Window, relu: bool
) -> None:
    added = (None if bias is None else bias.contiguous(), None if residual is None else _nhwc(residual))
    tensors = (_nhwc(input), _nhwc(weight), output, *added)
    call(b"conv2d", input.device, *map(address, tensors), relu, *_shape_words(input, weight, window))


def _allocate_gradient(gradient: Tensor, input: Tensor, weight: Tensor, window: Window, of_weight: bool) -> Tensor:
    require("the gradient", gradient, _output_shape(input, weight, window), [input.dtype], input.device)
    return _empty(input, weight.shape if of_weight else input.shape)


def _launch_gradient(
    result: Tensor, gradient: Tensor, input: Tensor, weight: Tensor, window: Window, of_weight: bool
) -> None:
    if input.shape[0] == 0:
        result.zero_()
        return
    tensors = (_nhwc(input), _nhwc(gradient), result) if of_weight else (_nhwc(gradient), _nhwc(weight), result)
    name = b"conv2d_backward_weights" if of_weight else b"conv2d_backward_data"
    call(name, input.device, *map(address, tensors), *_shape_words(input, weight, window))


_conv2d = operator(
    "conv2d(Tensor input, Tensor weight, Tensor? bias, Tensor? residual, int[] window, bool relu) -> Tensor",
    _allocate,
    _launch,
)
_conv2d_gradient = operator(
    "conv2d_gradient(Tensor gradient, Tensor input, Tensor weight, int[] window, bool of_weight) -> Tensor",
    _allocate_gradient,
    _launch_gradient,
)


def _remember(ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
    ctx.window = inputs[4]
    ctx.save_for_backward(inputs[0], inputs[1], output if inputs[5] else None)


def _backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    input, weight, rectified = ctx.saved_tensors
    gradient = _nhwc(gradient if rectified is None else torch.where(rectified > 0, gradient, 0))
    needed = ctx.needs_input_grad
    return (
        _conv2d_gradient(gradient, input, weight, ctx.window, False) if needed[0] else None,
        _conv2d_gradient(gradient, input, weight, ctx.window, True) if needed[1] else None,
        gradient.sum((0, 2, 3)) if needed[2] else None,
        gradient if needed[3] else None,
        None,
        None,
    )


torch.library.register_autograd("foretune::conv2d", _backward, setup_context=_remember, lib=OPERATORS)


def _pair(value: Pair) -> tuple[int, int]:
    return (value, value) if isinstance(value, int) else (value[0], value[-1])


def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Pair = 1,
    padding: Pair = 0,
    dilation: Pair = 1,
    groups: int = 1,
    *,
    residual: Tensor | None = None,
    relu: bool = False,
) -> Tensor:
    """`torch.nn.functional.conv2d` in fp16 or bf16, plus `residual`, then ReLU. Channels-last tensors need no copy."""
    return _conv2d(input, weight, bias, residual, [*_pair(padding), *_pair(stride), *_pair(dilation), groups], relu)


class Conv2d(torch.nn.Conv2d):  # type: ignore[misc, unused-ignore]
    """`torch.nn.Conv2d`, on `conv2d` wherever that applies."""

    def forward(self, input: Tensor) -> Tensor:
        applies = input.is_cuda and input.dim() == 4 and input.dtype == self.weight.dtype and input.dtype in HALVES
        if not applies or self.padding_mode != "zeros" or isinstance(self.padding, str):
            return super().forward(input)
        return conv2d(input, self.weight, self.bias, self.stride, self.padding, self.dilation, self.groups)


def _allocate_1d(input: Tensor, filters: Tensor, pad_left: int, pad_right: int) -> Tensor:
    require("the input", input, [None] * 3, [torch.float16], input.device)
    require("the filters", filters, [input.shape[1], None], [torch.float16], input.device)
    length = input.shape[2] + pad_left + pad_right - filters.shape[1] + 1
    if length < 1:
        raise InputError(f"a filter of {filters.shape[1]} taps is longer than the padded input")
    return input.new_empty((*input.shape[:2], length))


def _launch_1d(output: Tensor, input: Tensor, filters: Tensor, pad_left: int, pad_right: int) -> None:
    tensors = (input.contiguous(), filters.contiguous(), output)
    call(b"conv1d", input.device, *map(address, tensors), *input.shape, filters.shape[1], pad_left, pad_right)


_conv1d = operator(
    "conv1d(Tensor input, Tensor filters, int pad_left, int pad_right) -> Tensor", _allocate_1d, _launch_1d
)


def conv1d(input: Tensor, filters: Tensor, padding: Pair = 0) -> Tensor:
    """Depthwise, of [batch, channels, length] with [channels, taps], in fp16. `padding` may be (left, right)."""
    return _conv1d(input, filters, *_pair(padding))
