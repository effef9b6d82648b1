"""cuDNN's and PyTorch's depthwise convolutions."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from pytorch_peer import Peer, Problem


def peers(problem: Problem) -> Iterator[Peer]:
    channels, taps = problem["channels"], problem["taps"]
    signals = problem.tensor("input").view(-1, channels, 1, problem["length"])
    filters = problem.tensor("filters").view(channels, 1, 1, taps)
    # Both pad the two ends alike, so their results are cut, for free.
    padding = max(problem["pad_left"], problem["pad_right"])
    kept = slice(padding - problem["pad_left"], padding - problem["pad_left"] + problem["out_length"])

    def with_cudnn(searches: bool) -> Callable[[], Any]:
        # PyTorch keeps one plan for each setting of allow_tf32, which means nothing for fp16.
        settings = ((0, padding), (1, 1), (1, 1), channels, searches, False, searches)
        return lambda: torch.cudnn_convolution(signals, filters, *settings)[..., kept]

    yield Peer("cuDNN heuristic", with_cudnn(False))
    yield Peer("cuDNN search", with_cudnn(True))
    native = torch.ops.aten._conv_depthwise2d
    yield Peer(
        "PyTorch depthwise", lambda: native(signals, filters, (1, taps), None, (1, 1), (0, padding), (1, 1))[..., kept]
    )
