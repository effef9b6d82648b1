"""Depthwise convolutions along a sequence."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from foretune._native import InputError
from foretune.torch._bridge import call, require
from foretune.torch._operators import Bilinear, Derivatives, operator
from foretune.torch.convolution import HALVES, Pair, _pair

MAX_CAUSAL_TAPS = 8


def _require_operands(input: Tensor, filters: Tensor, bias: Tensor | None = None) -> None:
    require("the input", input, [None] * 3, HALVES, input.device)
    require("the filters", filters, [input.shape[1], None], [input.dtype], input.device)
    if bias is not None:
        require("the bias", bias, input.shape[1:2], [input.dtype], input.device)


def _sizes(input: Tensor, filters: Tensor) -> dict[str, Any]:
    names = ("batch", "channels", "length", "taps", "dtype")
    return dict(zip(names, (*input.shape, filters.shape[1], input.dtype), strict=True))


def _allocate(input: Tensor, filters: Tensor, pad_left: int, pad_right: int) -> Tensor:
    _require_operands(input, filters)
    length = input.shape[2] + pad_left + pad_right - filters.shape[1] + 1
    if length < 1:
        raise InputError(f"a filter of {filters.shape[1]} taps is longer than the padded input")
    return input.new_empty((*input.shape[:2], length))


def _launch(output: Tensor, input: Tensor, filters: Tensor, pad_left: int, pad_right: int) -> None:
    operands = {"input": input.contiguous(), "filters": filters.contiguous(), "output": output}
    call("conv1d", input.device, **operands, **_sizes(input, filters), pad_left=pad_left, pad_right=pad_right)


class _OfConvolution(Bilinear):
    def by_first(self, gradient: Tensor, input: Tensor, filters: Tensor, *pads: int) -> Tensor:
        left, right = (filters.shape[1] - 1 - pad for pad in pads)
        reached = gradient[..., max(-left, 0) : gradient.shape[2] - max(-right, 0)]
        return _conv1d(reached, filters.flip(1), max(left, 0), max(right, 0))

    def by_second(self, gradient: Tensor, input: Tensor, filters: Tensor, *pads: int) -> Tensor:
        shape = filters[:, None].shape
        return torch.nn.grad.conv1d_weight(functional.pad(input, pads), shape, gradient, groups=shape[0])[:, 0]


_conv1d = operator(
    "conv1d(Tensor input, Tensor filters, int pad_left, int pad_right) -> Tensor",
    _allocate,
    _launch,
    _OfConvolution,
    repeats=True,
    autocasts=2,
)


def _is_channels_last(input: Tensor) -> bool:
    return bool(input.stride(1) == 1 and input.stride(2) != 1)


def _allocate_causal(input: Tensor, filters: Tensor, bias: Tensor | None, silu: bool) -> Tensor:
    _require_operands(input, filters, bias)
    batch, channels, length = input.shape
    if _is_channels_last(input):
        return input.new_empty_strided(input.shape, (channels * length, 1, channels))
    return input.new_empty(input.shape)


def _causal_operands(input: Tensor, filters: Tensor, bias: Tensor | None, silu: bool) -> dict[str, Any]:
    is_last = _is_channels_last(input)
    lines = input.transpose(1, 2) if is_last else input
    if lines.stride(2) != 1 or 0 in lines.stride():
        lines = lines.contiguous()
    # The stride along an axis of one element means nothing, and must not spoil the alignment.
    batch_pitch, pitch = (lines.stride(axis) if lines.shape[axis] > 1 else 0 for axis in (0, 1))
    operands = {"input": lines, "filters": filters.contiguous(), "bias": None if bias is None else bias.contiguous()}
    layout = {"channels_last": is_last, "silu": silu, "pitch": pitch, "batch_pitch": batch_pitch}
    return operands | _sizes(input, filters) | layout


def _launch_causal(output: Tensor, input: Tensor, *rest: Any) -> None:
    if output.numel() > 0:
        call("causal_conv1d", input.device, output=output, **_causal_operands(input, *rest))


def _allocate_gradients(gradient: Tensor, input: Tensor, filters: Tensor, bias: Any, silu: bool) -> tuple[Tensor, ...]:
    require("the gradient", gradient, input.shape, [input.dtype], input.device)
    by_bias = input.new_empty(0 if bias is None else bias.shape)
    return _allocate_causal(input, filters, bias, silu), input.new_empty(filters.shape), by_bias


def _launch_gradients(results: Any, gradient: Tensor, input: Tensor, filters: Tensor, bias: Any, silu: bool) -> None:
    if input.numel() == 0:
        torch._foreach_zero_(results)
        return
    packed = (gradient.transpose(1, 2) if _is_channels_last(input) else gradient).contiguous()
    outputs = {"by_input": results[0], "by_filters": results[1], "by_bias": None if bias is None else results[2]}
    operands = _causal_operands(input, filters, bias, silu)
    call("causal_conv1d_backward", input.device, gradient=packed, **outputs, **operands)


class _OfCausal(Derivatives):
    def setup_context(self, ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
        ctx.silu = inputs[3]
        ctx.save_for_backward(*inputs[:3])

    def backward(self, ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        input, filters, bias = ctx.saved_tensors
        by_input, by_filters, by_bias = _causal_gradients(gradients[0], input, filters, bias, ctx.silu)
        return by_input, by_filters, None if bias is None else by_bias, None


_causal_conv1d = operator(
    "causal_conv1d(Tensor input, Tensor filters, Tensor? bias, bool silu) -> Tensor",
    _allocate_causal,
    _launch_causal,
    _OfCausal,
    repeats=True,
    autocasts=3,
)
_causal_gradients = operator(
    "causal_conv1d_gradients(Tensor gradient, Tensor input, Tensor filters, Tensor? bias, bool silu)"
    " -> (Tensor, Tensor, Tensor)",
    _allocate_gradients,
    _launch_gradients,
    repeats=True,
)


def _is_silu(activation: str | None) -> bool:
    if activation not in (None, "silu", "swish"):
        raise InputError(f'the activation is {activation!r}; it must be None, or "silu", which is also called "swish"')
    return activation is not None


def causal_conv1d(input: Tensor, filters: Tensor, bias: Tensor | None = None, activation: str | None = None) -> Tensor:
    """As state-space models call it: of [batch, channels, length] with [channels, taps], for up to 8 taps.

    The input may be channels last, and a slice of a wider tensor. The result has the same layout.
    """
    return _causal_conv1d(input, filters, bias, _is_silu(activation))


def conv1d(
    input: Tensor, filters: Tensor, padding: Pair = 0, *, bias: Tensor | None = None, activation: str | None = None
) -> Tensor:
    """Depthwise, of [batch, channels, length] with [channels, taps]. `padding` may be (left, right).

    The bias and SiLU are fused wherever `causal_conv1d` applies, and the result is then laid out as the input is.
    """
    pads, silu = _pair(padding), _is_silu(activation)
    if (silu or bias is not None) and pads == (filters.shape[-1] - 1, 0) and filters.shape[-1] <= MAX_CAUSAL_TAPS:
        return _causal_conv1d(input, filters, bias, silu)
    result = _conv1d(input, filters, *pads)
    if bias is not None:
        require("the bias", bias, result.shape[1:2], [bias.dtype], result.device)
        result = result + bias[:, None].to(result.dtype)
    return functional.silu(result) if silu else result
