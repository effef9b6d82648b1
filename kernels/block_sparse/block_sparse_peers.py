"""PyTorch's BSR product."""

from collections.abc import Iterator

import torch
from pytorch_peer import Peer, Problem
from torch.nn import functional


def peers(problem: Problem) -> Iterator[Peer]:
    n, k, block = problem["n"], problem["k"], problem["block"]
    if n % block or k % block:
        return
    blocks = problem.tensor("weights").view(-1, block, block)
    weights = torch.sparse_bsr_tensor(problem.tensor("row_offsets"), problem.tensor("places"), blocks, (n, k))
    inputs = problem.tensor("input").view(-1, k)
    yield Peer("PyTorch BSR", lambda: functional.linear(inputs, weights))
