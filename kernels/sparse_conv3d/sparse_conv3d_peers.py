"""spconv-triton, where it is installed, with a map that is made outside the clock."""

from collections.abc import Iterator
from typing import Any

import torch
from pytorch_peer import Peer, Problem


def peers(problem: Problem) -> Iterator[Peer]:
    outputs, taps = problem["outputs"], problem["taps"]
    features = problem.tensor("input").view(-1, problem["c"])
    weights = problem.tensor("weights").view(problem["k"], taps, -1)
    table = problem.tensor("table").view(outputs, taps).T.contiguous()
    bits = (table >= 0) << torch.arange(taps, device="cuda")[:, None]
    masks, order = (each.int() for each in bits.sum(0).sort(stable=True))

    def run() -> Any:
        from spconv_triton.pytorch._impl.gemm import conv_forward

        return conv_forward(features, weights, table, outputs, pair_mask=masks, mask_argsort=order)

    yield Peer("spconv-triton", run)
