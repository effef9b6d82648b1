"""Dense convolutions."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.nn import functional

from foretune._native import InputError
from foretune.torch._bridge import call, channels_last, require
from foretune.torch._operators import Derivatives, operator, wants_derivative

HALVES = (torch.float16, torch.bfloat16)
CASTABLE = (*HALVES, torch.float32)
NHWC = torch.channels_last
Pair = int | Sequence[int]
# The paddings, the strides and the dilations, each as height and width, and then the groups.
Window = Sequence[int]
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {  # in the order of Conv2dActivation
    "none": lambda x: x,
    "relu": functional.relu,
    "relu6": functional.relu6,
    "silu": functional.silu,
    "gelu": functional.gelu,
}
FIELDS = "n c h w k r s pad_h pad_w stride_h stride_w dilation_h dilation_w groups dtype".split()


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


def _allocate(input: Tensor, weight: Tensor, bias: Any, residual: Any, window: Window, activation: int) -> Tensor:
    return _with_epilogue(_output_shape(input, weight, window), input, bias, residual)


def _with_epilogue(shape: Sequence[int], input: Tensor, bias: Any, residual: Any) -> Tensor:
    if bias is not None:
        require("the bias", bias, shape[1:2], [input.dtype], input.device)
    if residual is not None:
        require("the residual", residual, shape, [input.dtype], input.device)
    return _empty(input, shape)


def _convolve(function: str, output: Tensor, fields: dict[str, Any], operands: Sequence[Any], activation: int) -> None:
    input, weight, bias, residual = operands
    call(
        function,
        input.device,
        input=channels_last(input),
        weights=channels_last(weight),
        output=output,
        **fields,
        bias=None if bias is None else bias.contiguous(),
        residual=None if residual is None else channels_last(residual),
        activation=int(activation),
    )


def _launch(output: Tensor, *arguments: Any) -> None:
    _convolve("conv2d", output, _fields(arguments[0], arguments[1], arguments[4]), arguments[:4], arguments[5])


def _allocate_transposed(
    input: Tensor, weight: Tensor, bias: Any, residual: Any, window: Window, sides: Sequence[int], activation: int
) -> Tensor:
    shape = [input.shape[0], weight.shape[1] * window[6], *sides]
    output = _with_epilogue(shape, input, bias, residual)
    require("the input", input, _output_shape(output, weight, window), HALVES, input.device)
    return output


def _launch_transposed(output: Tensor, *arguments: Any) -> None:
    _convolve("conv2d_transposed", output, _fields(output, arguments[1], arguments[4]), arguments[:4], arguments[6])


def _allocate_gradient(gradient: Tensor, input: Tensor, weight: Tensor, window: Window, of_weight: bool) -> Tensor:
    require("the gradient", gradient, _output_shape(input, weight, window), [input.dtype], input.device)
    return _empty(input, weight.shape if of_weight else input.shape)


def _launch_gradient(
    result: Tensor, gradient: Tensor, input: Tensor, weight: Tensor, window: Window, of_weight: bool
) -> None:
    if input.shape[0] == 0:
        result.zero_()
        return
    name, other = (
        ("weights", {"input": channels_last(input)}) if of_weight else ("data", {"weights": channels_last(weight)})
    )
    call(
        f"conv2d_backward_{name}",
        input.device,
        **other,
        gradient=channels_last(gradient),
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
        gradient = channels_last(gradients[0] if rectified is None else torch.where(rectified > 0, gradients[0], 0))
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
    repeats=True,
    autocasts=4,
)
_conv2d_gradient = operator(
    "conv2d_gradient(Tensor gradient, Tensor input, Tensor weight, int[] window, bool of_weight) -> Tensor",
    _allocate_gradient,
    _launch_gradient,
    _OfGradient,
    repeats=True,
    autocasts=3,
)
# These two are for inference.
_activated = operator(
    "conv2d_activated(Tensor input, Tensor weight, Tensor? bias, Tensor? residual, int[] window, int activation)"
    " -> Tensor",
    _allocate,
    _launch,
    repeats=True,
    autocasts=4,
)
_transposed = operator(
    "conv2d_transposed(Tensor input, Tensor weight, Tensor? bias, Tensor? residual, int[] window, int[] sides,"
    " int activation) -> Tensor",
    _allocate_transposed,
    _launch_transposed,
    repeats=True,
    autocasts=4,
)


def _is_differentiated(operands: Sequence[Tensor | None]) -> bool:
    if torch.compiler.is_compiling():
        return torch.is_grad_enabled() and any(each is not None and each.requires_grad for each in operands)
    return wants_derivative(operands)


def _number_of(activation: str) -> int:
    if activation not in ACTIVATIONS:
        raise InputError(f"the activation is {activation!r}; it must be one of {', '.join(ACTIVATIONS)}")
    return list(ACTIVATIONS).index(activation)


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
    padding: Pair | str = 0,
    dilation: Pair = 1,
    groups: int = 1,
    *,
    residual: Tensor | None = None,
    relu: bool = False,
    activation: str = "none",
) -> Tensor:
    """`torch.nn.functional.conv2d` in fp16 or bf16, plus `residual`, then "relu", "relu6", "silu" or "gelu".

    `relu=True` is short for the first. The others run apart from the convolution where a derivative is wanted.
    It follows autocast. Channels-last tensors need no copy, and the result is always channels last.
    """
    if isinstance(padding, str):
        padding, extra = named_padding(padding, weight.shape[2:], _pair(stride), _pair(dilation))
        if any(extra):
            input = functional.pad(input, (0, extra[1], 0, extra[0]))
    window = _pair(padding) + _pair(stride) + _pair(dilation) + (groups,)
    if activation in ("none", "relu"):
        return _conv2d(input, weight, bias, residual, window, relu or activation == "relu")
    arguments = input, weight, bias, residual, window
    number = _number_of(activation)
    if relu:
        raise InputError("relu is an activation, so give only one")
    if _is_differentiated(arguments[:4]):
        return ACTIVATIONS[activation](_conv2d(*arguments, False))
    return _activated(*arguments, number)


def conv_transpose2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Pair = 1,
    padding: Pair = 0,
    output_padding: Pair = 0,
    groups: int = 1,
    dilation: Pair = 1,
    *,
    residual: Tensor | None = None,
    activation: str = "none",
) -> Tensor:
    """`torch.nn.functional.conv_transpose2d`, with `conv2d`'s epilogue, fused unless a derivative is wanted."""
    require("the input", input, [None] * 4, CASTABLE, input.device)
    require("the weight", weight, [input.shape[1], None, None, None], CASTABLE, input.device)
    window, number = [*_pair(padding), *_pair(stride), *_pair(dilation), groups], _number_of(activation)
    sides = [
        (input.shape[2 + i] - 1) * window[2 + i] - 2 * window[i] + window[4 + i] * (weight.shape[2 + i] - 1) + extra + 1
        for i, extra in enumerate(_pair(output_padding))
    ]
    if min(sides) < 1:
        raise InputError(f"a padding of {window[:2]} leaves no output")
    if not _is_differentiated((input, weight, bias, residual)):
        return _transposed(input, weight, bias, residual, window, sides, number)
    like = input.new_empty(()).expand(input.shape[0], weight.shape[1] * groups, *sides)
    result = _conv2d_gradient(input, like, weight, window, False)
    for addend in (None if bias is None else bias[:, None, None], residual):
        result = result if addend is None else result + addend.to(result.dtype)
    return ACTIVATIONS[activation](result)


class Conv2d(torch.nn.Conv2d):  # type: ignore[misc, unused-ignore]
    """`torch.nn.Conv2d`, on `conv2d` wherever that applies."""

    def forward(self, input: Tensor) -> Tensor:
        types = (input.dtype, self.weight.dtype)
        is_half = (types[0] == types[1] and types[0] in HALVES) or (
            torch.is_autocast_enabled("cuda") and types[0] in CASTABLE and types[1] in CASTABLE
        )
        if not input.is_cuda or input.dim() != 4 or not is_half or self.padding_mode != "zeros":
            return super().forward(input)
        return conv2d(input, self.weight, self.bias, self.stride, self.padding, self.dilation, self.groups)
