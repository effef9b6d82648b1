"""causal-conv1d and fla-core, where they are installed, and PyTorch's convolution and SiLU."""

from collections.abc import Iterator
from typing import Any

import torch
from pytorch_peer import Peer, Problem
from torch.nn import functional


def peers(problem: Problem) -> Iterator[Peer]:
    batch, channels, length, taps = (problem[name] for name in ("batch", "channels", "length", "taps"))
    is_last, is_backward, silu = problem["is_last"], problem["is_backward"], bool(problem["silu"])
    sizes = (batch, length, channels) if is_last else (batch, channels, length)
    stored = problem.tensor("input").as_strided(sizes, (problem["sequence_pitch"], problem["line_pitch"], 1))
    stored_gradient: Any = problem.tensor("gradient").view(sizes) if is_backward else None
    filters = problem.tensor("filters").view(channels, taps)
    biases = problem.tensor("biases") if problem["bias"] else None

    def turned(tensor: Any) -> Any:
        """Between the stored order and [batch, channels, length]."""
        return tensor.transpose(1, 2) if is_last and tensor is not None else tensor

    x, gradient = turned(stored), turned(stored_gradient)

    def with_causal_conv1d() -> Any:
        from causal_conv1d import cpp_functions as library

        if not is_backward:
            return turned(library.causal_conv1d_fwd_function(x, filters, biases, None, None, None, silu))
        results = library.causal_conv1d_bwd_function(x, filters, biases, gradient, None, None, None, None, False, silu)
        return turned(results[0]), *results[1:3]

    def with_fla() -> Any:
        from fla.modules.causal_conv1d import ops

        given = {"weight": filters, "bias": biases, "residual": None, "activation": "silu" if silu else None}
        if is_backward:
            return ops.causal_conv1d_bwd(x=stored, dy=stored_gradient, dht=None, **given)[:3]
        return ops.causal_conv1d_fwd(x=stored, **given)[0]

    def convolved() -> Any:
        return functional.conv1d(x, filters[:, None], biases, padding=taps - 1, groups=channels)[..., :length]

    sums = convolved() if is_backward else None  # which a forward pass would have kept

    def with_pytorch() -> Any:
        if not is_backward:
            return turned(functional.silu(convolved()) if silu else convolved())
        above = functional.pad(torch.ops.aten.silu_backward(gradient, sums) if silu else gradient, (0, taps - 1))
        window = ([1], [taps - 1], [1], False, [0], channels, [True, True, biases is not None])
        results = torch.ops.aten.convolution_backward(above, x, filters[:, None], [channels], *window)
        return turned(results[0]), *results[1:]

    outputs = "result filter_gradient bias_gradient" if is_backward else "result"
    yield Peer("causal-conv1d", with_causal_conv1d, outputs)
    if is_last:
        yield Peer("fla-core", with_fla, outputs)
    yield Peer("PyTorch", with_pytorch, outputs)
