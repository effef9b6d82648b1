"""One step of beam search, by foretune and in plain PyTorch."""

import functools

import torch
from timing import replayed_us
from torch import Tensor

import foretune.torch

BEAMS = 5
VOCABULARY = 128_256


def plain_step(logits: Tensor, scores: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Returns the new scores, the beams that they extend, and their tokens."""
    best, places = (logits.log_softmax(-1) + scores[..., None]).flatten(1).topk(BEAMS)
    return best, places // VOCABULARY, places % VOCABULARY


def fused_step(logits: Tensor, scores: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    best, places = foretune.torch.softmax_topn(logits, BEAMS, log=True, scores=scores)
    return best, places // VOCABULARY, places % VOCABULARY


def main() -> None:
    for sentences in (1, 64):
        given = (3 * torch.randn(sentences, BEAMS, VOCABULARY, device="cuda"), -torch.rand(sentences, BEAMS).cuda())
        own, plain = (functools.partial(step, *given) for step in (fused_step, plain_step))
        torch.testing.assert_close(own()[0], plain()[0], atol=1e-4, rtol=1e-4)
        print(f"{sentences} sentences: foretune {replayed_us(own):.1f} µs, PyTorch {replayed_us(plain):.1f} µs")


if __name__ == "__main__":
    main()
