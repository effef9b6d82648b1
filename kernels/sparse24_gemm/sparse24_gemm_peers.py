"""cuSPARSELt."""

import ctypes
from collections.abc import Iterator
from typing import Any

import torch
from pytorch_peer import Peer, Problem, pointer, timed_us
from torch.nn import functional


class SparseProduct:
    """cuSPARSELt, from the copy that PyTorch has loaded. PyTorch's own search gives it too small a workspace."""

    FP16, BF16, FP32_SUMS, BY_COLUMNS, BY_ROWS = 2, 14, 2, 1, 2
    WORKSPACE_BYTES = 1 << 30

    def __init__(self, weights: Any, inputs: Any, result: Any, is_right: bool) -> None:
        self.library = ctypes.CDLL("libcusparseLt.so.0")
        self.opaque = torch.zeros(7, 1 << 14, dtype=torch.uint8)
        self.handle, sparse, dense, sums, product, choice, self.plan = (pointer(row) for row in self.opaque)
        (n, k), m = weights.shape, inputs.shape[0 if is_right else 1]
        dtype = self.FP16 if weights.dtype == torch.float16 else self.BF16

        def layout(rows: int, cols: int, order: int = self.BY_ROWS) -> tuple[Any, ...]:
            pitch = cols if order == self.BY_ROWS else rows
            return (*map(ctypes.c_int64, (rows, cols, pitch)), 16, dtype, order)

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


def peers(problem: Problem) -> Iterator[Peer]:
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
