"""Products with sparse weights, which are prepared once. They go to their tensor's GPU, or else to the current one."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from foretune._native import InputError
from foretune.torch._bridge import TYPE_CODES, Held, address, call, gpu_for, held, hold, operator, real_word, require

FLOATS = (torch.float32, torch.float16)
BATCHES = (1, 4096)


class _HostArrays:
    """The offsets, columns and values of a compressed matrix, as the bridge reads them."""

    def __init__(self, matrix: Tensor) -> None:
        if matrix.col_indices().numel() >= 2**31:
            raise InputError("the matrix has 2^31 entries or more")
        parts = (matrix.crow_indices().int(), matrix.col_indices().int(), matrix.values().detach().float())
        self.parts = [part.cpu().contiguous() for part in parts]
        self.words = [word for part in self.parts for word in (address(part), part.numel())]


class CsrMatrix:
    """A matrix in fp32 or fp16, dense or sparse, prepared for products with `widths[0]` to `widths[1]` columns."""

    def __init__(self, matrix: Tensor, widths: tuple[int, int] = BATCHES) -> None:
        require("the matrix", matrix, [None, None], FLOATS, matrix.device)
        arrays = _HostArrays(matrix.to_sparse_csr())
        own = Held(tuple(matrix.shape), matrix.dtype, gpu_for(matrix))
        made = call(b"csr_matrix", own.device, *own.sizes, *arrays.words, TYPE_CODES[own.dtype], *widths)
        self.number = hold(self, made[0], own)


class BlockSparseWeights:
    """Weights of [outputs, inputs] in fp32 or fp16, dense or BSR, prepared for `batches[0]` to `batches[1]` rows."""

    def __init__(self, weights: Tensor, block: int, batches: tuple[int, int] = BATCHES) -> None:
        require("the weights", weights, [None, None], FLOATS, weights.device)
        if block not in (8, 16, 32, 64):
            raise InputError(f"the block is {block}; it must be 8, 16, 32 or 64")
        own = Held(tuple(weights.shape), weights.dtype, gpu_for(weights))
        if weights.layout != torch.sparse_bsr or weights.values().shape[1:] != (block, block):
            overhang = (0, -own.sizes[1] % block, 0, -own.sizes[0] % block)
            weights = torch.nn.functional.pad(weights.to_dense(), overhang).to_sparse_bsr((block, block))
        arrays = _HostArrays(weights)
        words = (*own.sizes, block, *arrays.words, TYPE_CODES[own.dtype], *batches)
        self.number = hold(self, call(b"block_sparse_weights", own.device, *words)[0], own)


def prune_to_2_of_4(weights: Tensor) -> Tensor:
    """Zeros all but the two largest magnitudes of every four neighbours in a row."""
    groups = torch.nn.functional.pad(weights, (0, -weights.shape[-1] % 4)).unflatten(-1, (-1, 4))
    smallest = groups.abs().argsort(dim=-1, descending=True, stable=True)[..., 2:]
    return groups.scatter(-1, smallest, 0).flatten(-2)[..., : weights.shape[-1]]


class Sparse24Weights:
    """Weights of [outputs, inputs] in fp16. Raises InputError, naming the first fault, unless they are 2:4."""

    def __init__(self, weights: Tensor) -> None:
        require("the weights", weights, [None, None], [torch.float16], weights.device)
        own = Held(tuple(weights.shape), weights.dtype, gpu_for(weights))
        dense = weights.to(own.device).contiguous()
        self.number = hold(self, call(b"sparse24_weights", own.device, address(dense), *own.sizes)[0], own)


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
        dense = dense.contiguous()
        call(name.encode(), dense.device, number, address(dense), address(output), batch)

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


class SparseNetwork:
    """Layers of [inputs, outputs], by the Graph Challenge's rules. It waits for the GPU, so it is no operator."""

    def __init__(self, layers: Sequence[Tensor], bias: float, cap: float = 32) -> None:
        if not layers:
            raise InputError("a network has at least one layer")
        arrays = [_HostArrays(layer.to_sparse_csr()) for layer in layers]
        words = [word for layer, own in zip(layers, arrays, strict=True) for word in (*layer.shape, *own.words)]
        self._device = gpu_for(layers[0])
        made = call(b"sparse_network", self._device, len(layers), *words, real_word(bias), real_word(cap))
        self._number = hold(self, made[0], Held((), torch.float32, self._device))

    def infer(self, input: Tensor) -> Tensor:
        """The rows that survive, counted from 0."""
        require("the input", input, [None, None], [input.dtype], input.device)
        arrays = _HostArrays(input.to_sparse_csr())
        rows = torch.empty(input.shape[0], dtype=torch.int64, device="cpu")
        return rows[: call(b"infer", self._device, self._number, *input.shape, *arrays.words, address(rows))[0]]
