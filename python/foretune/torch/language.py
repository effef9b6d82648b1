"""The two ends of a language model."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from foretune._native import InputError
from foretune.torch._bridge import call, require
from foretune.torch._operators import Derivatives, operator

FLOATS = (torch.float32, torch.float16, torch.bfloat16)
INDICES = (torch.int32, torch.int64)


def _allocate_top(logits: Tensor, n: int, log: bool, scores: Tensor | None) -> tuple[Tensor, Tensor]:
    require("the logits", logits, [None] * (max(logits.dim(), 1) if scores is None else 3), FLOATS, logits.device)
    if scores is not None:
        require("the scores", scores, logits.shape[:2], [torch.float32], logits.device)
    if n < 1:
        raise InputError(f"n is {n}; it must be from 1 to 256")
    shape = (*logits.shape[: -1 if scores is None else 1], n)
    return logits.new_empty(shape, dtype=torch.float32), logits.new_empty(shape, dtype=torch.int32)


def _launch_top(outputs: Any, logits: Tensor, n: int, log: bool, scores: Tensor | None) -> None:
    vocabulary = logits.shape[-1]
    lines = logits.reshape(logits.shape[:-1].numel(), vocabulary)
    if lines.stride(1) != 1 or lines.stride(0) < vocabulary:
        lines = lines.contiguous()
    beams = 1 if scores is None else logits.shape[1]
    pitch = 0 if lines.is_contiguous() else lines.stride(0)
    call(
        "softmax_topn",
        logits.device,
        logits=lines,
        values=outputs[0],
        indices=outputs[1],
        rows=outputs[0].numel() // n,
        vocabulary=vocabulary,
        n=n,
        beams=beams,
        dtype=logits.dtype,
        log=log,
        pitch=pitch,
        scores=None if scores is None else scores.contiguous(),
    )


_softmax_topn = operator(
    "softmax_topn(Tensor logits, int n, bool log, Tensor? scores) -> (Tensor, Tensor)",
    _allocate_top,
    _launch_top,
    repeats=True,
)


def softmax_topn(logits: Tensor, n: int, log: bool = False, scores: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """The n largest probabilities along the last axis, in fp32 and best first, and their int32 indices.

    With `scores` of [sentences, beams] it is a beam-search step over logits of [sentences, beams, vocabulary]. Each
    score is added to its beam's log-probabilities, and an index is beam * vocabulary + token.
    """
    values, indices = _softmax_topn(logits, n, log, scores)
    return values, indices


def _allocate_bags(table: Tensor, offsets: Tensor, indices: Tensor, weights: Tensor | None, zipf: float) -> Tensor:
    require("the table", table, [None, None], FLOATS, table.device)
    require("the offsets", offsets, [None], INDICES, table.device)
    require("the indices", indices, [None], INDICES, table.device)
    if weights is not None:
        require("the weights", weights, indices.shape, [table.dtype], table.device)
    if offsets.shape[0] == 0:
        raise InputError("there must be an offset for each row, and one more")
    return table.new_empty((offsets.shape[0] - 1, table.shape[1]))


def _narrow(numbers: Tensor) -> Tensor:
    """What was out of range stays so."""
    return numbers.contiguous() if numbers.dtype == torch.int32 else numbers.clamp(-1, 2**31 - 1).int().contiguous()


def _launch_bags(
    output: Tensor, table: Tensor, offsets: Tensor, indices: Tensor, weights: Tensor | None, zipf: float
) -> None:
    call(
        "few_hot",
        table.device,
        table=table.contiguous(),
        offsets=_narrow(offsets),
        indices=_narrow(indices),
        weights=None if weights is None else weights.contiguous(),
        output=output,
        rows=output.shape[0],
        entries=indices.shape[0],
        vocabulary=table.shape[0],
        width=table.shape[1],
        dtype=table.dtype,
        zipf=zipf,
    )


class _OfBags(Derivatives):
    def setup_context(self, ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
        ctx.zipf = inputs[4]
        ctx.save_for_backward(*inputs[:4])
        ctx.save_for_forward(*inputs[:4])

    def backward(self, ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        table, offsets, indices, weights = ctx.saved_tensors
        gradient, by_table, by_weights = gradients[0], None, None
        if gradient.shape[0] == 0:
            return torch.zeros_like(table), None, None, None if weights is None else torch.zeros_like(weights), None
        # An entry before the first row, or after the last, gets a row that is out of range.
        entries = torch.arange(indices.shape[0], dtype=offsets.dtype, device=offsets.device)
        rows = torch.searchsorted(offsets.contiguous(), entries, right=True, out_int32=True) - 1
        if ctx.needs_input_grad[0]:  # the same product, with the transposed batch
            by_index, order = _narrow(indices).sort(stable=True)
            every_index = torch.arange(table.shape[0] + 1, dtype=torch.int32, device=table.device)
            starts = torch.searchsorted(by_index, every_index, out_int32=True)
            by_table = _few_hot(gradient, starts, rows[order], None if weights is None else weights[order], 0)
        if ctx.needs_input_grad[3]:
            singly = torch.arange(indices.shape[0] + 1, dtype=torch.int32, device=table.device)
            products = _few_hot(gradient, singly, rows, None, 0).float() * _few_hot(
                table, singly, indices, None, ctx.zipf
            )
            by_weights = products.sum(1).to(weights.dtype)
        return by_table, None, None, by_weights, None

    def jvp(self, ctx: Any, *tangents: Any) -> Tensor:
        table, offsets, indices, weights = ctx.saved_tensors
        with forward_ad._set_fwd_grad_enabled(True):
            if weights is None:
                return _few_hot(tangents[0], offsets, indices, None, ctx.zipf)
            table, weights = (forward_ad.unpack_dual(each).primal for each in (table, weights))
            by_table = _few_hot(tangents[0], offsets, indices, weights, ctx.zipf)
            return by_table + _few_hot(table, offsets, indices, tangents[3], ctx.zipf)


_few_hot = operator(
    "few_hot(Tensor table, Tensor offsets, Tensor indices, Tensor? weights, float zipf) -> Tensor",
    _allocate_bags,
    _launch_bags,
    _OfBags,
    repeats=True,
)


def few_hot(table: Tensor, offsets: Tensor, indices: Tensor, weights: Tensor | None = None, zipf: float = 1) -> Tensor:
    """Row i is the sum of weights[j] * table[indices[j]] for j in range(offsets[i], offsets[i + 1]).

    int32 offsets and indices need no copy. One that is out of range adds nothing. `zipf` is a hint for speed: near
    1 if the indices are distributed as words are, and 0 if uniformly. Gradients need offsets that never fall.
    """
    return _few_hot(table, offsets, indices, weights, zipf)
