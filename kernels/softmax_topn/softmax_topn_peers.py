"""PyTorch's softmax and topk."""

from collections.abc import Iterator
from typing import Any

from pytorch_peer import Peer, Problem


def peers(problem: Problem) -> Iterator[Peer]:
    rows, beams, vocabulary, n = (problem[name] for name in ("rows", "beams", "vocabulary", "n"))
    logits = problem.tensor("logits").as_strided((rows * beams, vocabulary), (problem["pitch"], 1))
    scores = problem.tensor("scores")[:, None] if problem.buffers["scores"]["size"] else None

    def softmax_first() -> Any:
        if scores is None:
            return (logits.log_softmax(-1) if problem["log"] else logits.softmax(-1)).topk(n).values
        best = (logits.log_softmax(-1) + scores).view(rows, -1).topk(n).values
        return best if problem["log"] else best.exp()

    def topk_first() -> Any:
        best = logits.topk(n).values.float() - logits.logsumexp(-1, keepdim=True)
        if scores is not None:
            best = (best + scores).view(rows, -1).topk(n).values
        return best if problem["log"] else best.exp()

    # In fp16, PyTorch rounds probabilities, and even their normaliser, to fp16.
    slack = 10 if problem["dtype"] == "fp32" else 3000
    yield Peer("PyTorch softmax + topk", softmax_first, "values", slack, "indices")
    yield Peer("PyTorch topk + logsumexp", topk_first, "values", slack, "indices", counts=False)
