"""Turns pruned linear layers into whichever sparse form is fastest."""

import weakref
from collections.abc import Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.nn import functional

from foretune._native import InputError
from foretune.torch._bridge import require
from foretune.torch._forms import Winner, forms_for, race
from foretune.torch._operators import Derivatives, operator

TOKENS = (1, 16, 64, 512, 8192)
Module = TypeVar("Module", bound=torch.nn.Module)


def _state_of(weight: Tensor) -> tuple[object, ...]:
    return weight.data_ptr(), weight.shape, weight.stride(), 0 if weight.is_inference() else weight._version


class _SparseCopy:
    """A layer's weights in a sparse form."""

    def __init__(self, weight: Tensor, winner: Winner) -> None:
        self.winner, self.operand = winner, winner.form.prepare(weight, winner.tokens)
        # While the storage lives, no other tensor can come to have its address.
        self._state, self._storage = _state_of(weight), weight.untyped_storage()
        _COPIES[self.operand.key] = self

    def is_of(self, weight: Tensor) -> bool:
        return _state_of(weight) == self._state


_COPIES: weakref.WeakValueDictionary[int, _SparseCopy] = weakref.WeakValueDictionary()


def _allocate(input: Tensor, weight: Tensor, bias: Any, number: int) -> Tensor:
    require("the input", input, [*input.shape[:-1], weight.shape[1]], [weight.dtype], weight.device)
    if bias is not None:
        require("the bias", bias, weight.shape[:1], [weight.dtype], weight.device)
    return input.new_empty((*input.shape[:-1], weight.shape[0]))


def _launch(output: Tensor, input: Tensor, weight: Tensor, bias: Any, number: int) -> None:
    copy = _COPIES.get(number)
    rows, result = input.reshape(-1, weight.shape[1]), output.view(-1, weight.shape[0])
    if copy is not None and copy.winner.serves(len(rows)) and copy.is_of(weight):
        copy.winner.form.multiply(result, rows, copy.operand, bias)
    elif bias is None:
        torch.mm(rows, weight.T, out=result)
    else:
        torch.addmm(bias, rows, weight.T, out=result)


class _OfLinear(Derivatives):
    def setup_context(self, ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
        ctx.save_for_backward(inputs[0] if ctx.needs_input_grad[1] else None, inputs[1])
        ctx.save_for_forward(*inputs[:2])

    def backward(self, ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        input, weight = ctx.saved_tensors
        needed, rows = ctx.needs_input_grad, gradients[0].reshape(-1, weight.shape[0])
        return (
            gradients[0] @ weight if needed[0] else None,
            rows.T @ input.reshape(-1, weight.shape[1]) if needed[1] else None,
            rows.sum(0) if needed[2] else None,
            None,
        )

    def jvp(self, ctx: Any, *tangents: Any) -> Tensor:
        with forward_ad._set_fwd_grad_enabled(True):
            input, weight = (forward_ad.unpack_dual(each).primal for each in ctx.saved_tensors)
            return functional.linear(tangents[0], weight, tangents[2]) + functional.linear(input, tangents[1])


_sparse_linear = operator(
    "sparse_linear(Tensor input, Tensor weight, Tensor? bias, int copy) -> Tensor", _allocate, _launch, _OfLinear
)


class SparseLinear(torch.nn.Linear):  # type: ignore[misc, unused-ignore]
    """What `sparsify` makes of a layer. It keeps its parameters, and is dense again once its weight changes."""

    _copy: _SparseCopy | None = None
    _number = 0

    @property
    def form(self) -> str:
        """Such as "2:4", "blocks of 32", "CSR" or "dense"."""
        return self._copy.winner.form.name if self._copy is not None and self._copy.is_of(self.weight) else "dense"

    def forward(self, input: Tensor) -> Tensor:
        is_cast = torch.is_autocast_enabled("cuda") and torch.get_autocast_dtype("cuda") != input.dtype
        if self._number == 0 or is_cast or input.dtype != self.weight.dtype or input.is_nested:
            return super().forward(input)
        return _sparse_linear(input, self.weight, self.bias, self._number)

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, form={self.form}"

    def _set_copy(self, copy: _SparseCopy | None) -> None:
        self._copy, self._number = copy, 0 if copy is None else copy.operand.key

    def _apply(self, *arguments: Any, **keywords: Any) -> Any:
        super()._apply(*arguments, **keywords)
        if self.form == "dense":  # moved or converted, so its memory on the GPU is freed
            self._set_copy(None)
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_copy": None, "_number": 0}


def sparsify(model: Module, tokens: Sequence[int] = TOKENS) -> Module:
    """Converts, in place, each pruned `torch.nn.Linear` of a model on the GPU, or the one layer that it is given.

    The forms that suit a layer's zeros are timed against the dense product, at each count of `tokens`. A layer takes
    the fastest, and uses it for the counts at which it won. Layers with the same shape and sparsity are timed once.
    """
    counts = tuple(sorted(set(tokens)))
    if not counts or counts[0] < 1:
        raise InputError(f"tokens is {list(tokens)}; it must list positive counts")
    layers = {name: each for name, each in model.named_modules() if type(each) in (torch.nn.Linear, SparseLinear)}
    for name, layer in layers.items():
        if not isinstance(layer.weight, torch.nn.Parameter):
            raise InputError(
                f"the weight of {name or 'the layer'} is computed anew for each call; "
                "make its pruning permanent first, as torch.nn.utils.prune.remove does"
            )
    if layers and not any(layer.weight.is_cuda for layer in layers.values()):
        raise InputError("no linear layer is on a GPU; move the model there first")

    winners: dict[object, Winner | None] = {}
    for layer in layers.values():
        weight = layer.weight
        if not weight.is_cuda or type(weight.data) is not Tensor:
            continue
        with torch.no_grad(), torch.cuda.device(weight.device), torch.autocast("cuda", enabled=False):
            forms = forms_for(weight)
            shares = tuple((form, round(share, 2)) for form, share in forms.items())
            kind = (weight.shape, weight.dtype, weight.device, layer.bias is None, shares)
            if kind not in winners:
                winners[kind] = race(weight, layer.bias, list(forms), counts) if forms else None
            winner = winners[kind]
            if winner is not None:
                layer.__class__ = SparseLinear
            if isinstance(layer, SparseLinear):
                layer._set_copy(None if winner is None else _SparseCopy(weight, winner))
    return model
