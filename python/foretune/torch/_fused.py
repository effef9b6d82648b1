"""The operator that `fuse` leaves in a network: a convolution and its epilogue, on foretune's kernel or on cuDNN."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from foretune._native import InputError
from foretune.torch import switch
from foretune.torch._operators import OPERATORS, autocast_first, below_autograd, wants_derivative
from foretune.torch.convolution import ACTIVATIONS


def unfused(
    input: Tensor, weight: Tensor, bias: Any, residual: Any, window: Sequence[int], activation: str, in_place: bool
) -> Tensor:
    """`window` has the paddings, strides and dilations, the groups and, if it is transposed, the output's paddings."""
    if activation not in ACTIVATIONS or len(window) not in (7, 9):
        raise InputError(f"the activation {activation!r} or the window {list(window)} is unknown")
    if len(window) == 7:
        result = torch.conv2d(input, weight, bias, window[2:4], window[:2], window[4:6], window[6])
    else:
        result = torch.conv_transpose2d(
            input, weight, bias, window[2:4], window[:2], window[7:], window[6], window[4:6]
        )
    if residual is not None:
        result = result.add_(residual) if in_place else result + residual
    return ACTIVATIONS[activation](result)


def _run(*arguments: Any) -> Tensor:
    if arguments[0].is_cuda and switch.take_fused():
        return _operator(*arguments)
    return unfused(*arguments)


def _differentiate(*arguments: Any) -> Tensor:
    return unfused(*arguments) if wants_derivative(arguments) else below_autograd(_operator, arguments)


OPERATORS.define(
    "fused_conv2d(Tensor input, Tensor weight, Tensor? bias, Tensor? residual, int[] window, str activation,"
    " bool in_place) -> Tensor"
)
_operator = torch.ops.foretune.fused_conv2d.default
OPERATORS.impl("fused_conv2d", _run, "CompositeExplicitAutograd")
OPERATORS.impl("fused_conv2d", _differentiate, "Autograd")
torch.library.register_fake("foretune::fused_conv2d", unfused, lib=OPERATORS)
autocast_first(3, "fused_conv2d")


def fused_conv2d(
    input: Tensor, weight: Tensor, bias: Any, residual: Any, window: Sequence[int], activation: str, in_place: bool
) -> Tensor:
    """The residual may be any addend. What foretune's kernel can never run stays open to `torch.compile`."""
    is_half = weight.dtype in (torch.float16, torch.bfloat16) or torch.is_autocast_enabled("cuda")
    applies = input.is_cuda and is_half and (residual is None or isinstance(residual, Tensor))
    return (_operator if applies else unfused)(input, weight, bias, residual, window, activation, in_place)
