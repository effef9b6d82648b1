"""The peers that exist only in PyTorch.

`foretune bench` starts this script, which loads the benchmark's library and answers its requests. A peer runs while
the benchmark captures its stream, so it is timed like everything else.
"""

import ctypes
import json
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

try:
    import torch
    from torch.nn import functional
except ImportError:
    HAS_PYTORCH = False
else:
    HAS_PYTORCH = torch.cuda.is_available()

Ask = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p)
TYPE_CODES = {"fp16": "<f2", "fp32": "<f4", "int32": "<i4", "uint16": "<i2", "uint32": "<i4", "uint8": "|u1"}


@dataclass
class Peer:
    """See `Peer` in kernels/peer.hpp. `run` returns what belongs in the buffer `output`."""

    name: str
    run: Callable[[], Any]
    output: str = "output"
    slack: float = 10
    unchecked: str = ""
    counts: bool = True
    preparation_us: float = 0


@dataclass
class Problem:
    """The spec's names, and the benchmark's own buffers."""

    names: dict[str, Any]
    buffers: dict[str, Any]

    def __getitem__(self, name: str) -> Any:
        return self.names[name]

    def tensor(self, name: str) -> Any:
        buffer = self.buffers[name]
        interface = {
            "shape": (buffer["size"],),
            "typestr": TYPE_CODES[buffer["type"]],
            "data": (buffer["address"], False),
            "version": 2,
        }
        return torch.as_tensor(type("View", (), {"__cuda_array_interface__": interface})(), device="cuda")


def softmax_topn(problem: Problem) -> Iterator[Peer]:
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


def few_hot(problem: Problem) -> Iterator[Peer]:
    table = problem.tensor("table").view(-1, problem["width"])
    indices, offsets = problem.tensor("indices"), problem.tensor("offsets")
    weights = problem.tensor("weights") if problem["weighted"] else None
    yield Peer(
        "embedding_bag",
        lambda: functional.embedding_bag(
            indices, table, offsets, mode="sum", per_sample_weights=weights, include_last_offset=True
        ),
    )


def block_sparse(problem: Problem) -> Iterator[Peer]:
    n, k, block = problem["n"], problem["k"], problem["block"]
    if n % block or k % block:
        return
    blocks = problem.tensor("weights").view(-1, block, block)
    weights = torch.sparse_bsr_tensor(problem.tensor("row_offsets"), problem.tensor("places"), blocks, (n, k))
    inputs = problem.tensor("input").view(-1, k)
    yield Peer("PyTorch BSR", lambda: functional.linear(inputs, weights))


class SparseProduct:
    """cuSPARSELt, from the copy that PyTorch has loaded. PyTorch's own search gives it too small a workspace."""

    FP16, FP32_SUMS, BY_COLUMNS, BY_ROWS = 2, 2, 1, 2
    WORKSPACE_BYTES = 1 << 30

    def __init__(self, weights: Any, inputs: Any, result: Any, is_right: bool) -> None:
        self.library = ctypes.CDLL("libcusparseLt.so.0")
        self.opaque = torch.zeros(7, 1 << 14, dtype=torch.uint8)
        self.handle, sparse, dense, sums, product, choice, self.plan = (pointer(row) for row in self.opaque)
        (n, k), m = weights.shape, inputs.shape[0 if is_right else 1]

        def layout(rows: int, cols: int, order: int = self.BY_ROWS) -> tuple[Any, ...]:
            pitch = cols if order == self.BY_ROWS else rows
            return (*map(ctypes.c_int64, (rows, cols, pitch)), 16, self.FP16, order)

        self.call("Init")
        self.call("StructuredDescriptorInit", sparse, *layout(n, k), 0)
        self.call("DenseDescriptorInit", dense, *layout(*inputs.shape))
        self.call("DenseDescriptorInit", sums, *layout(n, m, self.BY_COLUMNS if is_right else self.BY_ROWS))
        self.call("MatmulDescriptorInit", product, 0, int(is_right), sparse, dense, sums, sums, self.FP32_SUMS)
        self.call("MatmulAlgSelectionInit", choice, product, 0)
        self.call("MatmulPlanInit", self.plan, product, choice)
        sizes = torch.zeros(2, dtype=torch.int64)
        self.call("SpMMACompressedSize", self.plan, pointer(sizes[0]), pointer(sizes[1]))
        compressed = torch.empty(int(sizes[0]), dtype=torch.uint8, device="cuda")
        workspace = torch.zeros(max(int(sizes[1]), self.WORKSPACE_BYTES), dtype=torch.uint8, device="cuda")
        self.stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
        self.call("SpMMACompress", self.plan, *map(pointer, (weights, compressed, workspace)), self.stream)
        workspace.zero_()
        self.operands = (torch.ones(1), compressed, inputs, torch.zeros(1), result, result, workspace)

    def call(self, name: str, *arguments: Any) -> None:
        if status := getattr(self.library, "cusparseLt" + name)(self.handle, *arguments):
            raise RuntimeError(f"cusparseLt{name} gave status {status}")

    def run(self, name: str = "Matmul") -> Any:
        self.call(name, self.plan, *map(pointer, self.operands), ctypes.byref(self.stream), 1)
        return self.operands[4]


def sparse24_gemm(problem: Problem) -> Iterator[Peer]:
    m, n, k, is_right = problem["m"], problem["n"], problem["k"], problem["side"] == "right"
    # cuSPARSELt wants whole eights of tokens. It gets them padded, and its result cut, for free.
    padding = -m % 8
    inputs = problem.tensor("input").view((m, k) if is_right else (k, m))
    inputs = functional.pad(inputs, (0, 0, 0, padding) if is_right else (0, padding))
    result = inputs.new_empty((m + padding, n) if is_right else (n, m + padding))
    kept = (slice(m),) if is_right else (..., slice(m))

    def peer(searches: bool) -> Peer:
        weights = problem.tensor("dense").view(n, k)
        product, preparation_us = timed_us(lambda: SparseProduct(weights, inputs, result, is_right))
        preparation_us += timed_us(lambda: product.run("MatmulSearch"))[1] if searches else 0
        return Peer("cuSPARSELt", lambda: product.run()[kept], preparation_us=preparation_us)

    yield peer(False)
    yield peer(True)


def conv1d(problem: Problem) -> Iterator[Peer]:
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


MAKERS = {maker.__name__: maker for maker in (softmax_topn, few_hot, block_sparse, sparse24_gemm, conv1d)}


def pointer(tensor: Any) -> ctypes.c_void_p:
    return ctypes.c_void_p(tensor.data_ptr())


def timed_us(work: Callable[[], Any]) -> tuple[Any, float]:
    torch.cuda.synchronize()
    start = time.perf_counter()
    result = work()
    torch.cuda.synchronize()
    return result, 1e6 * (time.perf_counter() - start)


class Server:
    def __init__(self) -> None:
        self.problem = Problem({}, {})
        self.peers: list[Peer] = []
        self.stream: Any = None
        self.result: Any = None
        self.answer = ctypes.create_string_buffer(1)

    def offer(self, request: dict[str, Any]) -> dict[str, Any]:
        self.peers, self.result = [], None
        torch.cuda.empty_cache()
        self.problem = Problem(request["names"], request["buffers"])
        self.stream = torch.cuda.ExternalStream(request["stream"])
        with torch.cuda.stream(self.stream):
            self.peers = list(MAKERS[request["kernel"]](self.problem))
        return {"peers": [{name: value for name, value in vars(peer).items() if name != "run"} for peer in self.peers]}

    def perform(self, request: dict[str, Any]) -> dict[str, Any]:
        if request["do"] == "offer":
            return self.offer(request)
        peer = self.peers[request["peer"]]
        with torch.cuda.stream(self.stream):
            if request["do"] == "run":
                self.result = None
                self.result = peer.run()
            else:
                self.problem.tensor(peer.output).view(self.result.shape).copy_(self.result)
        return {}

    def __call__(self, request: bytes) -> int:
        try:
            with torch.no_grad():
                answer = self.perform(json.loads(request))
        except Exception as error:  # an exception cannot cross the C call
            answer = {"error": f"PyTorch failed: {error}"}
        self.answer = ctypes.create_string_buffer(json.dumps(answer).encode())
        return ctypes.addressof(self.answer)


def main(library: str, *words: str) -> int:
    warnings.simplefilter("ignore")
    arguments = (ctypes.c_char_p * len(words))(*(word.encode(errors="surrogateescape") for word in words))
    return int(ctypes.CDLL(library).foretune_bench(len(words), arguments, Ask(Server()) if HAS_PYTORCH else None))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
