"""Dense convolutions."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from foretune._native import InputError
from foretune.torch._bridge import call, require
from foretune.torch._operators import Derivatives, operator

HALVES = (torch.float16, torch.bfloat16)
NHWC = torch.channels_last
Pair = int | Sequence[int]
# The paddings, the strides and the dilations, each as height and width, and then the groups.
Window = Sequence[int]
FIELDS = "n c h w k r s pad_h pad_w stride_h stride_w dilation_h dilation_w groups dtype".split()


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


def _fields(input: Tensor, weight: Tensor, window: Window) -> dict[str, Any]:
    return dict(zip(FIELDS, (*input.shape, weight.shape[0], *weight.shape[2:], *window, input.dtype), strict=True))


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
    call(
        "conv2d",
        input.device,
        input=_nhwc(input),
        weights=_nhwc(weight),
        output=output,
        **_fields(input, weight, window),
        bias=None if bias is None else bias.contiguous(),
        residual=None if residual is None else _nhwc(residual),
        relu=relu,
    )


def _allocate_gradient(gradient: Tensor, input: Tensor, weight: Tensor, window: Window, of_weight: bool) -> Tensor:
    require("the gradient", gradient, _output_shape(input, weight, window), [input.dtype], input.device)
    return _empty(input, weight.shape if of_weight else input.shape)


def _launch_gradient(
    result: Tensor, gradient: Tensor, input: Tensor, weight: Tensor, window: Window, of_weight: bool
) -> None:
    if input.shape[0] == 0:
        result.zero_()
        return
    name, other = ("weights", {"input": _nhwc(input)}) if of_weight else ("data", {"weights": _nhwc(weight)})
    call(
        f"conv2d_backward_{name}",
        input.device,
        **other,
        gradient=_nhwc(gradient),
        output=result,
        **_fields(input, weight, window),
    )


def _plain(input: Tensor, weight: Tensor, window: Window) -> Tensor:
    return _conv2d(input, weight, None, None, window, False)


class _OfConvolution(Derivatives):
    def setup_context(self, ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
        ctx.window = inputs[4]
        for save in (ctx.save_for_backward, ctx.save_for_forward):
            save(inputs[0], inputs[1], output if inputs[5] else None)

    def backward(self, ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        input, weight, rectified = ctx.saved_tensors
        gradient = _nhwc(gradients[0] if rectified is None else torch.where(rectified > 0, gradients[0], 0))
        needed = ctx.needs_input_grad
        return (
            _conv2d_gradient(gradient, input, weight, ctx.window, False) if needed[0] else None,
            _conv2d_gradient(gradient, input, weight, ctx.window, True) if needed[1] else None,
            gradient.sum((0, 2, 3)) if needed[2] else None,
            gradient if needed[3] else None,
            None,
            None,
        )

    def jvp(self, ctx: Any, *tangents: Any) -> Tensor:
        input, weight, rectified = ctx.saved_tensors
        by_input, by_weight, by_bias, by_residual = tangents[:4]
        with forward_ad._set_fwd_grad_enabled(True):
            input, weight = (forward_ad.unpack_dual(each).primal for each in (input, weight))
            tangent = _conv2d(by_input, weight, by_bias, by_residual, ctx.window, False)
            tangent = _conv2d(input, by_weight, None, tangent, ctx.window, False)
            return tangent if rectified is None else torch.where(rectified > 0, tangent, 0)


class _OfGradient(Derivatives):
    """A gradient is linear in the output's gradient and in one factor. The other factor gives only its shape."""

    def setup_context(self, ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
        ctx.window, ctx.of_weight = inputs[3:]
        for save in (ctx.save_for_backward, ctx.save_for_forward):
            save(*inputs[:3])

    def backward(self, ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        gradient, input, weight = ctx.saved_tensors
        input, weight = (input, gradients[0]) if ctx.of_weight else (gradients[0], weight)
        needed = ctx.needs_input_grad
        return (
            _plain(input, weight, ctx.window) if needed[0] else None,
            _conv2d_gradient(gradient, input, weight, ctx.window, False) if needed[1] and ctx.of_weight else None,
            _conv2d_gradient(gradient, input, weight, ctx.window, True) if needed[2] and not ctx.of_weight else None,
            None,
            None,
        )

    def jvp(self, ctx: Any, *tangents: Any) -> Tensor:
        rest = (ctx.window, ctx.of_weight)
        with forward_ad._set_fwd_grad_enabled(True):
            gradient, *factors = (forward_ad.unpack_dual(each).primal for each in ctx.saved_tensors)
            return _conv2d_gradient(tangents[0], *factors, *rest) + _conv2d_gradient(gradient, *tangents[1:3], *rest)


_conv2d = operator(
    "conv2d(Tensor input, Tensor weight, Tensor? bias, Tensor? residual, int[] window, bool relu) -> Tensor",
    _allocate,
    _launch,
    _OfConvolution,
)
_conv2d_gradient = operator(
    "conv2d_gradient(Tensor gradient, Tensor input, Tensor weight, int[] window, bool of_weight) -> Tensor",
    _allocate_gradient,
    _launch_gradient,
    _OfGradient,
)


def _pair(value: Pair) -> tuple[int, int]:
    return (value, value) if isinstance(value, int) else (value[0], value[-1])


def named_padding(
    name: str, filter: Sequence[int], stride: Sequence[int], dilation: Sequence[int]
) -> tuple[list[int], list[int]]:
    """For "same" or "valid": the padding on both sides, and what the bottom and the right need beyond it."""
    if name not in ("same", "valid"):
        raise InputError(f'the padding is {name!r}; it must be "same", "valid" or numbers')
    if name == "same" and tuple(stride) != (1, 1):
        raise InputError(f'padding="same" needs a stride of 1, not {list(stride)}')
    totals = [step * (size - 1) if name == "same" else 0 for size, step in zip(filter, dilation, strict=False)]
    return [total // 2 for total in totals], [total % 2 for total in totals]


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
    batch, channels, length = input.shape
    call(
        "conv1d",
        input.device,
        input=input.contiguous(),
        filters=filters.contiguous(),
        output=output,
        batch=batch,
        channels=channels,
        length=length,
        taps=filters.shape[1],
        pad_left=pad_left,
        pad_right=pad_right,
    )


_conv1d = operator(
    "conv1d(Tensor input, Tensor filters, int pad_left, int pad_right) -> Tensor", _allocate_1d, _launch_1d
)


def conv1d(input: Tensor, filters: Tensor, padding: Pair = 0) -> Tensor:
    """Depthwise, of [batch, channels, length] with [channels, taps], in fp16. `padding` may be (left, right)."""
    return _conv1d(input, filters, *_pair(padding))
