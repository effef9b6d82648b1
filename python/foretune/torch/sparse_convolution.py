"""Convolution with filters that are 2:4 sparse along the channels."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from foretune.torch import convolution
from foretune.torch._bridge import Prepared, call, gpu_for, held, require
from foretune.torch._operators import Derivatives, operator
from foretune.torch.convolution import HALVES, NHWC, Pair, Window


class Sparse24Filters(Prepared):
    """Filters of [outputs, channels, height, width] in fp16 or bf16. Raises InputError unless they are 2:4."""

    def __init__(self, weight: Tensor) -> None:
        require("the weight", weight, [None] * 4, HALVES, weight.device)
        dense = weight.to(gpu_for(weight)).contiguous(memory_format=NHWC)
        sizes = dict(zip("kcrs", dense.shape, strict=True))
        number = call("sparse24_filters", dense.device, dense=dense, **sizes, dtype=dense.dtype)
        self._hold(number, dense.shape, dense.dtype, dense.device)


def _allocate_dense(like: Tensor, number: int) -> Tensor:
    filters = held(number)
    return torch.empty(filters.sizes, dtype=filters.dtype, device=filters.device, memory_format=NHWC)


def _launch_dense(output: Tensor, like: Tensor, number: int) -> None:
    call("sparse24_filters_to_dense", output.device, operand=held(number).number, output=output)


def _shape_only(number: int) -> Tensor:
    filters = held(number)
    return torch.empty((), dtype=filters.dtype, device=filters.device).expand(filters.sizes)


def _allocate(input: Tensor, number: int, bias: Any, residual: Any, window: Window, relu: bool) -> Tensor:
    return convolution._allocate(input, _shape_only(number), bias, residual, window, relu)


def _launch(output: Tensor, input: Tensor, number: int, bias: Any, residual: Any, window: Window, relu: bool) -> None:
    call(
        "sparse24_conv2d",
        input.device,
        input=input.contiguous(memory_format=NHWC),
        operand=held(number).number,
        output=output,
        **convolution._fields(input, _shape_only(number), window),
        bias=None if bias is None else bias.contiguous(),
        residual=None if residual is None else residual.contiguous(memory_format=NHWC),
        relu=relu,
    )


class _OfConvolution(Derivatives):
    def setup_context(self, ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
        ctx.input_shape, ctx.filters, ctx.window = inputs[0].shape, held(inputs[1]), inputs[4]
        for save in (ctx.save_for_backward, ctx.save_for_forward):
            save(output if inputs[5] else None)

    def backward(self, ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (rectified,) = ctx.saved_tensors
        gradient = gradients[0] if rectified is None else torch.where(rectified > 0, gradients[0], 0)
        needed, by_input = ctx.needs_input_grad, None
        if needed[0]:
            like = gradient.new_empty(())
            weight = _to_dense(like, ctx.filters.key)
            by_input = convolution._conv2d_gradient(gradient, like.expand(ctx.input_shape), weight, ctx.window, False)
        by_bias = gradient.sum((0, 2, 3)) if needed[2] else None
        return by_input, None, by_bias, gradient if needed[3] else None, None, None

    def jvp(self, ctx: Any, *tangents: Any) -> Tensor:
        (rectified,) = ctx.saved_tensors
        with forward_ad._set_fwd_grad_enabled(True):
            tangent = _sparse24_conv2d(tangents[0], ctx.filters.key, tangents[2], tangents[3], ctx.window, False)
            return tangent if rectified is None else torch.where(rectified > 0, tangent, 0)


# `like` only tells PyTorch where to dispatch.
_to_dense = operator("sparse24_filters_to_dense(Tensor like, int filters) -> Tensor", _allocate_dense, _launch_dense)
_sparse24_conv2d = operator(
    "sparse24_conv2d(Tensor input, int filters, Tensor? bias, Tensor? residual, int[] window, bool relu) -> Tensor",
    _allocate,
    _launch,
    _OfConvolution,
)


def sparse24_conv2d(
    input: Tensor,
    filters: Sparse24Filters,
    bias: Tensor | None = None,
    stride: Pair = 1,
    padding: Pair = 0,
    dilation: Pair = 1,
    *,
    residual: Tensor | None = None,
    relu: bool = False,
) -> Tensor:
    """As `conv2d`, with one group."""
    window = [size for each in (padding, stride, dilation) for size in convolution._pair(each)]
    return _sparse24_conv2d(input, filters.number, bias, residual, [*window, 1], relu)
