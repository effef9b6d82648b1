"""Products with sparse weights, which are prepared once. They go to their tensor's GPU, or else to the current one."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from foretune._native import InputError
from foretune.torch._bridge import Prepared, call, gpu_for, held, require
from foretune.torch._operators import operator

FLOATS = (torch.float32, torch.float16)
BATCHES = (1, 4096)


def _on_host(matrix: Tensor, sizes: Sequence[int], suffix: object = "") -> dict[str, Any]:
    """A compressed matrix, as the library reads it."""
    if matrix.col_indices().numel() >= 2**31:
        raise InputError("the matrix has 2^31 entries or more")
    arrays = (matrix.crow_indices().int(), matrix.col_indices().int(), matrix.values().detach().float())
    parts = (*sizes, *(array.cpu().contiguous() for array in arrays))
    return {
        f"{name}{suffix}": part
        for name, part in zip(("rows", "cols", "offsets", "columns", "values"), parts, strict=True)
    }


class CsrMatrix(Prepared):
    """A matrix in fp32 or fp16, dense or sparse, prepared for products with `widths[0]` to `widths[1]` columns."""

    def __init__(self, matrix: Tensor, widths: tuple[int, int] = BATCHES) -> None:
        require("the matrix", matrix, [None, None], FLOATS, matrix.device)
        device, arrays = gpu_for(matrix), _on_host(matrix.to_sparse_csr(), matrix.shape)
        number = call("csr_matrix", device, **arrays, dtype=matrix.dtype, min_batch=widths[0], max_batch=widths[1])
        self._hold(number, matrix.shape, matrix.dtype, device)


class BlockSparseWeights(Prepared):
    """Weights of [outputs, inputs] in fp32 or fp16, dense or BSR, prepared for `batches[0]` to `batches[1]` rows."""

    def __init__(self, weights: Tensor, block: int, batches: tuple[int, int] = BATCHES) -> None:
        require("the weights", weights, [None, None], FLOATS, weights.device)
        if block not in (8, 16, 32, 64):
            raise InputError(f"the block is {block}; it must be 8, 16, 32 or 64")
        sizes, device = weights.shape, gpu_for(weights)
        if weights.layout != torch.sparse_bsr or weights.values().shape[1:] != (block, block):
            overhang = (0, -sizes[1] % block, 0, -sizes[0] % block)
            weights = torch.nn.functional.pad(weights.to_dense(), overhang).to_sparse_bsr((block, block))
        layout = {"block": block, "dtype": weights.dtype, "min_batch": batches[0], "max_batch": batches[1]}
        self._hold(
            call("block_sparse_weights", device, **_on_host(weights, sizes), **layout), sizes, weights.dtype, device
        )


def prune_to_2_of_4(weights: Tensor) -> Tensor:
    """Zeros all but the two largest magnitudes of every four neighbours in a row."""
    groups = torch.nn.functional.pad(weights, (0, -weights.shape[-1] % 4)).unflatten(-1, (-1, 4))
    smallest = groups.abs().argsort(dim=-1, descending=True, stable=True)[..., 2:]
    return groups.scatter(-1, smallest, 0).flatten(-2)[..., : weights.shape[-1]]


class Sparse24Weights(Prepared):
    """Weights of [outputs, inputs] in fp16. Raises InputError, naming the first fault, unless they are 2:4."""

    def __init__(self, weights: Tensor) -> None:
        require("the weights", weights, [None, None], [torch.float16], weights.device)
        dense = weights.to(gpu_for(weights)).contiguous()
        number = call("sparse24_weights", dense.device, dense=dense, rows=dense.shape[0], cols=dense.shape[1])
        self._hold(number, dense.shape, dense.dtype, dense.device)


def _allocate_columns(dense: Tensor, number: int) -> Tensor:
    matrix = held(number)
    require("the dense matrix", dense, [matrix.sizes[1], None], [matrix.dtype], matrix.device)
    return dense.new_empty((matrix.sizes[0], dense.shape[1]))


def _allocate_rows(input: Tensor, number: int) -> Tensor:
    weights = held(number)
    require("the input", input, [*input.shape[:-1], weights.sizes[1]], [weights.dtype], weights.device)
    return input.new_empty((*input.shape[:-1], weights.sizes[0]))


def _product(name: str, is_on_the_left: bool) -> Any:
    def launch(output: Tensor, dense: Tensor, number: int) -> None:
        batch = dense.shape[1] if is_on_the_left else dense.shape[:-1].numel()
        call(name, dense.device, operand=held(number).number, dense=dense.contiguous(), output=output, batch=batch)

    allocate = _allocate_columns if is_on_the_left else _allocate_rows
    return operator(f"{name}(Tensor dense, int operand) -> Tensor", allocate, launch)


_csr_spmm = _product("csr_spmm", True)
_block_sparse = _product("block_sparse", False)
_sparse24_gemm = _product("sparse24_gemm", False)


def csr_spmm(matrix: CsrMatrix, dense: Tensor) -> Tensor:
    """matrix @ dense."""
    return _csr_spmm(dense, matrix.number)


def block_sparse(input: Tensor, weights: BlockSparseWeights) -> Tensor:
    """input @ weights.T, as in a linear layer."""
    return _block_sparse(input, weights.number)


def sparse24_gemm(input: Tensor, weights: Sparse24Weights) -> Tensor:
    """input @ weights.T, as in a linear layer."""
    return _sparse24_gemm(input, weights.number)


class SparseNetwork(Prepared):
    """Layers of [inputs, outputs], by the Graph Challenge's rules. It waits for the GPU, so it is no operator."""

    def __init__(self, layers: Sequence[Tensor], bias: float, cap: float = 32) -> None:
        if not layers:
            raise InputError("a network has at least one layer")
        arrays: dict[str, Any] = {}
        for place, layer in enumerate(layers):
            arrays |= _on_host(layer.to_sparse_csr(), layer.shape, place)
        device = gpu_for(layers[0])
        number = call("sparse_network", device, layers=len(layers), **arrays, bias=float(bias), cap=float(cap))
        self._hold(number, (), torch.float32, device)

    def infer(self, input: Tensor) -> Tensor:
        """The rows that survive, counted from 0."""
        require("the input", input, [None, None], [input.dtype], input.device)
        arrays = _on_host(input.to_sparse_csr(), input.shape)
        return torch.tensor(
            call("infer", self._held.device, network=self._held.number, **arrays), dtype=torch.int64, device="cpu"
        )
