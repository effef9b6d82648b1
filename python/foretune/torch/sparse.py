"""Products with sparse weights, which are prepared once. They go to their tensor's GPU, or else to the current one."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from foretune._native import InputError
from foretune.torch._bridge import Held, Prepared, call, gpu_for, held, require
from foretune.torch._operators import Derivatives, operator

FLOATS = (torch.float32, torch.float16, torch.bfloat16)
BATCHES = (1, 4096)


def _on_host(matrix: Tensor, sizes: Sequence[int], suffix: object = "") -> dict[str, Any]:
    """A compressed matrix, as the library reads it."""
    if matrix.col_indices().numel() >= 2**31:
        raise InputError("the matrix has 2^31 entries or more")
    arrays = (matrix.crow_indices().int(), matrix.col_indices().int(), matrix.values().detach().float())
    parts = (*sizes, *(array.to("cpu", copy=True).contiguous() for array in arrays))
    return {
        f"{name}{suffix}": part
        for name, part in zip(("rows", "cols", "offsets", "columns", "values"), parts, strict=True)
    }


class Transposable(Held):
    """An operand that prepares its transpose, from arrays on the host, when a gradient first needs it."""

    def __init__(self, function: str, device: torch.device, differentiable: bool, **arguments: Any) -> None:
        prepare = functools.partial(call, function, device, **arguments)
        super().__init__(prepare(transposed=False), (arguments["rows"], arguments["cols"]), arguments["dtype"], device)
        self._prepare: Callable[..., int] | None = prepare if differentiable else None

    @functools.cached_property
    def transposed(self) -> Held:
        if self._prepare is None:
            raise InputError("the operand was prepared with differentiable=False, so its products have no gradient")
        result = Held(self._prepare(transposed=True), self.sizes[::-1], self.dtype, self.device)
        self._prepare = None
        return result


def prepare_csr(matrix: Tensor, widths: tuple[int, int], differentiable: bool, on_the_right: bool = False) -> Held:
    require("the matrix", matrix, [None, None], FLOATS, matrix.device)
    layout = {"dtype": matrix.dtype, "min_batch": widths[0], "max_batch": widths[1], "on_the_right": on_the_right}
    arrays = _on_host(matrix.detach().to_sparse_csr(), matrix.shape)
    return Transposable("csr_matrix", gpu_for(matrix), differentiable, **arrays, **layout)


def prepare_blocks(weights: Tensor, block: int, batches: tuple[int, int], differentiable: bool) -> Held:
    require("the weights", weights, [None, None], FLOATS, weights.device)
    if block not in (8, 16, 32, 64):
        raise InputError(f"the block is {block}; it must be 8, 16, 32 or 64")
    sizes, device = weights.shape, gpu_for(weights)
    if weights.layout != torch.sparse_bsr or weights.values().shape[1:] != (block, block):
        overhang = (0, -sizes[1] % block, 0, -sizes[0] % block)
        weights = torch.nn.functional.pad(weights.detach().to_dense(), overhang).to_sparse_bsr((block, block))
    layout = {"block": block, "dtype": weights.dtype, "min_batch": batches[0], "max_batch": batches[1]}
    return Transposable("block_sparse_weights", device, differentiable, **_on_host(weights, sizes), **layout)


def prepare_2_of_4(weights: Tensor) -> Held:
    require("the weights", weights, [None, None], FLOATS[1:], weights.device)
    dense = weights.to(gpu_for(weights)).contiguous()
    rows, cols = dense.shape
    number = call("sparse24_weights", dense.device, dense=dense, rows=rows, cols=cols, dtype=dense.dtype)
    return Held(number, dense.shape, dense.dtype, dense.device)


class CsrMatrix(Prepared):
    """A matrix, dense or sparse, prepared for products with `widths[0]` to `widths[1]` columns.

    If it is `differentiable`, the host keeps a copy until the first gradient, for which its transpose is prepared.
    """

    def __init__(self, matrix: Tensor, widths: tuple[int, int] = BATCHES, *, differentiable: bool = True) -> None:
        self._keep(prepare_csr(matrix, widths, differentiable))


class BlockSparseWeights(Prepared):
    """Weights of [outputs, inputs], dense or BSR, prepared for `batches[0]` to `batches[1]` rows.

    `differentiable` is as for `CsrMatrix`.
    """

    def __init__(
        self, weights: Tensor, block: int, batches: tuple[int, int] = BATCHES, *, differentiable: bool = True
    ) -> None:
        self._keep(prepare_blocks(weights, block, batches, differentiable))


def prune_to_2_of_4(weights: Tensor) -> Tensor:
    """Zeros all but the two largest magnitudes of every four neighbours in a row."""
    groups = torch.nn.functional.pad(weights, (0, -weights.shape[-1] % 4)).unflatten(-1, (-1, 4))
    smallest = groups.abs().argsort(dim=-1, descending=True, stable=True)[..., 2:]
    return groups.scatter(-1, smallest, 0).flatten(-2)[..., : weights.shape[-1]]


class Sparse24Weights(Prepared):
    """Weights of [outputs, inputs] in fp16 or bf16. Raises InputError, naming the first fault, unless they are 2:4."""

    def __init__(self, weights: Tensor) -> None:
        self._keep(prepare_2_of_4(weights))


def multiply(name: str, output: Tensor, dense: Tensor, operand: Held, batch: int) -> None:
    call(name, dense.device, operand=operand.number, dense=dense.contiguous(), output=output, batch=batch)


def _multiply_transposed(name: str, output: Tensor, dense: Tensor, operand: Held, batch: int) -> None:
    if isinstance(operand, Transposable):
        multiply(name, output, dense, operand.transposed, batch)
        return
    # The transpose of 2:4 weights is not 2:4.
    weights = dense.new_empty(operand.sizes)
    call("sparse24_to_dense", dense.device, operand=operand.number, output=weights)
    torch.mm(dense.reshape(batch, operand.sizes[0]), weights, out=output.view(batch, operand.sizes[1]))


def _product(name: str, is_on_the_left: bool) -> Any:
    """Declares the product and the one with the transposed operand. Each is the other's adjoint."""

    def declare(is_transposed: bool) -> Any:
        def allocate(dense: Tensor, number: int) -> Tensor:
            operand = held(number)
            outputs, inputs = operand.sizes[::-1] if is_transposed else operand.sizes
            if is_on_the_left:
                require("the dense matrix", dense, [inputs, None], [operand.dtype], operand.device)
                return dense.new_empty((outputs, dense.shape[1]))
            require("the input", dense, [*dense.shape[:-1], inputs], [operand.dtype], operand.device)
            return dense.new_empty((*dense.shape[:-1], outputs))

        def launch(output: Tensor, dense: Tensor, number: int) -> None:
            batch = dense.shape[1] if is_on_the_left else dense.shape[:-1].numel()
            (_multiply_transposed if is_transposed else multiply)(name, output, dense, held(number), batch)

        class OfProduct(Derivatives):
            def setup_context(self, ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
                ctx.operand = held(inputs[1])

            def backward(self, ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
                return pair[not is_transposed](gradients[0], ctx.operand.key), None

            def jvp(self, ctx: Any, *tangents: Any) -> Tensor:
                with forward_ad._set_fwd_grad_enabled(True):
                    return pair[is_transposed](tangents[0], ctx.operand.key)

        suffix = "_transposed" if is_transposed else ""
        schema = f"{name}{suffix}(Tensor dense, int operand) -> Tensor"
        return operator(schema, allocate, launch, OfProduct, repeats=not is_transposed)

    pair: list[Any] = [declare(False), declare(True)]
    return pair[0]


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
