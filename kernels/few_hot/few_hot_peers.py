"""PyTorch's embedding_bag."""

from collections.abc import Iterator

from pytorch_peer import Peer, Problem
from torch.nn import functional


def peers(problem: Problem) -> Iterator[Peer]:
    table = problem.tensor("table").view(-1, problem["width"])
    indices, offsets = problem.tensor("indices"), problem.tensor("offsets")
    weights = problem.tensor("weights") if problem["weighted"] else None
    yield Peer(
        "embedding_bag",
        lambda: functional.embedding_bag(
            indices, table, offsets, mode="sum", per_sample_weights=weights, include_last_offset=True
        ),
    )
