"""spconv-triton, where it is installed, and gathers and products in PyTorch. Pairs are listed outside the clock."""

from collections.abc import Iterator
from typing import Any

import torch
from pytorch_peer import Peer, Problem


def peers(problem: Problem) -> Iterator[Peer]:
    c, k, taps = problem["c"], problem["k"], problem["taps"]
    features, gradient = problem.tensor("input").view(-1, c), problem.tensor("gradient").view(-1, k)
    table = problem.tensor("table").view(-1, taps).T.contiguous()
    targets = [(line >= 0).nonzero()[:, 0] for line in table]
    sources = [line[own] for line, own in zip(table, targets, strict=True)]

    def with_spconv() -> Any:
        from spconv_triton.pytorch._impl.gemm import conv_backward_weight

        return conv_backward_weight(features, gradient, table, (k, taps, c))

    def with_pytorch() -> Any:
        return torch.stack([gradient[a].T @ features[b] for a, b in zip(targets, sources, strict=True)], 1)

    yield Peer("spconv-triton", with_spconv, "result")
    yield Peer("PyTorch gather + product", with_pytorch, "result")
