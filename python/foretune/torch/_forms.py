"""The sparse forms that a linear layer's weights can take, and the race that picks one."""

import bisect
import functools
import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from foretune.torch._bridge import Held
from foretune.torch.sparse import FLOATS, multiply, prepare_2_of_4, prepare_blocks, prepare_csr

# A form must take less than this share of the dense product's time, or the gain may be noise.
WINNING_SHARE = 0.97
# With more non-zeros than these, a form has never been seen to win.
MOST_BLOCKS, MOST_ON_TENSOR_CORES, MOST_ON_CUDA_CORES = 0.7, 0.6, {2: 0.05, 4: 0.4}


@dataclass(frozen=True)
class Form:
    """`kernel` names the library's function. A product `on_the_left` takes and gives transposed matrices."""

    name: str
    kernel: str
    block: int = 0
    on_the_left: bool = False

    def prepare(self, weight: Tensor, tokens: Sequence[int]) -> Held:
        batches = (tokens[0], tokens[-1])
        if self.kernel == "sparse24_gemm":
            return prepare_2_of_4(weight)
        if self.kernel == "block_sparse":
            return prepare_blocks(weight, self.block, batches, False)
        return prepare_csr(weight, batches, False, not self.on_the_left)

    def multiply(self, output: Tensor, input: Tensor, operand: Held, bias: Tensor | None) -> None:
        """Both matrices have a row for each token."""
        if self.on_the_left:
            columns = output.new_empty(output.shape[::-1])
            multiply(self.kernel, columns, input.T, operand, len(input))
            output.copy_(columns.T)
        else:
            multiply(self.kernel, output, input, operand, len(input))
        if bias is not None:
            output.add_(bias)


def _grouped(kept: Tensor, rows: int, cols: int) -> Tensor:
    padded = functional.pad(kept, (0, -kept.shape[1] % cols, 0, -kept.shape[0] % rows))
    return padded.view(-1, rows, padded.shape[1] // cols, cols)


def forms_for(weight: Tensor) -> dict[Form, float]:
    """Those that could beat a dense product, each with the share of the weights that it stores."""
    capability = torch.cuda.get_device_capability(weight.device)[0]
    if weight.dtype not in FLOATS or weight.numel() == 0 or capability < 8:
        return {}
    kept, is_half = weight != 0, weight.element_size() == 2
    density = kept.count_nonzero().item() / kept.numel()
    forms: dict[Form, float] = {}
    stored = MOST_BLOCKS
    for block in (64, 32, 16, 8):
        share = _grouped(kept, block, block).any(3).any(1).float().mean().item()
        if share < 0.95 * stored:
            forms[Form(f"blocks of {block}", "block_sparse", block)] = stored = share
    if is_half and _grouped(kept, 1, 4).sum(3, dtype=torch.uint8).max() <= 2:
        forms[Form("2:4", "sparse24_gemm")] = 0.5
        stored = min(stored, 0.45)
    if density < 0.95 * stored:
        if is_half and capability == 9 and density <= MOST_ON_TENSOR_CORES:
            forms[Form("CSR", "csr_spmm")] = density
        if density <= MOST_ON_CUDA_CORES[weight.element_size()]:
            forms[Form("transposed CSR", "csr_spmm", on_the_left=True)] = density
    return forms


@dataclass(frozen=True)
class Winner:
    """A form, and whether it beat the dense product at each of the rising counts of `tokens`."""

    form: Form
    tokens: tuple[int, ...]
    wins: tuple[bool, ...]

    def serves(self, count: int) -> bool:
        """A count that was not timed needs wins on both sides of it. Below the first, that one decides."""
        above = bisect.bisect_left(self.tokens, count)
        if count == 0 or above == len(self.tokens):
            return False
        return self.wins[above] and (above == 0 or self.tokens[above] == count or self.wins[above - 1])


def _time_ms(work: Callable[[], object], flush: Tensor) -> float:
    """With a cold L2 cache, as in a model. Emptying it also keeps the GPU busy while the host enqueues the work."""
    work()
    spans = [(torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)) for _ in range(5)]
    for start, end in spans:
        for _ in range(8):
            flush.max()
        start.record()
        work()
        end.record()
    spans[-1][1].synchronize()
    return float(statistics.median(start.elapsed_time(end) for start, end in spans))


def race(weight: Tensor, bias: Tensor | None, forms: Sequence[Form], tokens: tuple[int, ...]) -> Winner | None:
    """Times the forms against the dense product. None if that is the fastest at every count of tokens."""
    flush = weight.new_zeros(torch.cuda.get_device_properties(weight.device).L2_cache_size // 2, dtype=torch.float32)
    # A generator of its own leaves the program's random numbers as they were.
    random = torch.Generator(weight.device)
    inputs = weight.new_empty((tokens[-1], weight.shape[1])).normal_(generator=random)
    outputs = weight.new_empty((tokens[-1], weight.shape[0]))
    dense = [_time_ms(functools.partial(functional.linear, inputs[:count], weight, bias), flush) for count in tokens]
    best, least = None, 1.0
    for form in forms:
        operand = form.prepare(weight, tokens)
        shares = [
            _time_ms(functools.partial(form.multiply, outputs[:count], inputs[:count], operand, bias), flush) / time
            for count, time in zip(tokens, dense, strict=True)
        ]
        if (total := math.prod(share for share in shares if share < WINNING_SHARE)) < least:
            best, least = Winner(form, tokens, tuple(share < WINNING_SHARE for share in shares)), total
    return best
