"""Declares operators, each of which gives the right derivative or raises.

`torch.library.register_autograd` drops forward-mode tangents in silence, and an operator with no formula only warns.
So each operator has its own kernel under PyTorch's Autograd key, which serves one level of `torch.func` at a time, as
PyTorch's own kernels do.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.autograd.function import _SingleLevelFunction

from foretune._native import Error
from foretune.torch._bridge import Journal
from foretune.torch._recipes import HOT_PATH

OPERATORS = torch.library.Library("foretune", "DEF")


def _refusal(name: str) -> Error:
    return Error(f"foretune.torch.{name} has no derivative; detach its inputs, or call it under torch.no_grad()")


def _refuse(gradient: Tensor, size: Sequence[int], dtype: torch.dtype, name: str) -> Tensor:
    raise _refusal(name)


# `torch.compile` traces a backward pass that may never run, so the error must wait until it does.
OPERATORS.define("no_gradient(Tensor gradient, SymInt[] size, ScalarType dtype, str name) -> Tensor")
for _key in ("CPU", "CUDA"):
    OPERATORS.impl("no_gradient", _refuse, _key)
torch.library.register_fake(
    "foretune::no_gradient", lambda gradient, size, dtype, name: gradient.new_empty(size, dtype=dtype), lib=OPERATORS
)


class Derivatives:
    """The three methods of a `torch.autograd.Function`. These raise; an operator with formulas overrides them."""

    def __init__(self, name: str) -> None:
        self.name = name

    def setup_context(self, ctx: Any, inputs: Sequence[Any], output: Any) -> None:
        ctx.likes = [(each.shape, each.dtype) if isinstance(each, Tensor) else None for each in inputs]

    def backward(self, ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        return tuple(
            torch.ops.foretune.no_gradient(gradients[0], *like, self.name) if needed else None
            for like, needed in zip(ctx.likes, ctx.needs_input_grad, strict=True)
        )

    def jvp(self, ctx: Any, *tangents: Any) -> Tensor:
        raise _refusal(self.name)


class Bilinear(Derivatives):
    """For an operator that is linear in each of its first two arguments, and has no other tensor.

    `by_first` and `by_second` take the result's gradient and the arguments. If they are written with operators that
    have derivatives, this one has those of every order.
    """

    by_first: Callable[..., Tensor]
    by_second: Callable[..., Tensor]

    def setup_context(self, ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
        ctx.rest = inputs[2:]
        ctx.save_for_backward(*inputs[:2])
        ctx.save_for_forward(*inputs[:2])

    def backward(self, ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        arguments, needed = (gradients[0], *ctx.saved_tensors, *ctx.rest), ctx.needs_input_grad
        first = self.by_first(*arguments) if needed[0] else None
        return first, self.by_second(*arguments) if needed[1] else None, *[None] * len(ctx.rest)

    def jvp(self, ctx: Any, *tangents: Any) -> Tensor:
        defined = getattr(torch.ops.foretune, self.name).default
        with forward_ad._set_fwd_grad_enabled(True):
            first, second = (forward_ad.unpack_dual(each).primal for each in ctx.saved_tensors)
            return defined(tangents[0], second, *ctx.rest) + defined(first, tangents[1], *ctx.rest)


def wants_derivative(arguments: Sequence[Any]) -> bool:
    has_tangents = forward_ad._current_level >= 0 or torch._C._are_functorch_transforms_active()
    return bool(has_tangents or (torch.is_grad_enabled() and torch._C._any_requires_grad(*arguments)))


def below_autograd(defined: Any, arguments: Sequence[Any]) -> Any:
    with torch._C._AutoDispatchBelowAutograd():
        return defined(*arguments)


def autocast_first(count: int, name: str) -> None:
    """Under autocast, that many of the operator's first arguments get the lower precision."""
    defined = getattr(torch.ops.foretune, name).default

    def lowered(argument: Any) -> Any:
        is_eligible = argument is not None and argument.is_cuda and argument.is_floating_point()
        return argument.to(torch.get_autocast_dtype("cuda")) if is_eligible and argument.itemsize < 8 else argument

    def cast(*arguments: Any) -> Any:
        with torch._C._ExcludeDispatchKeyGuard(torch._C.DispatchKeySet(torch._C.DispatchKey.AutocastCUDA)):
            return defined(*map(lowered, arguments[:count]), *arguments[count:])

    OPERATORS.impl(name, cast, "AutocastCUDA")


def operator(
    schema: str,
    allocate: Callable[..., Any],
    launch: Callable[..., None],
    derivatives: type[Derivatives] = Derivatives,
    *,
    repeats: bool = False,
    autocasts: int = 0,
) -> Any:
    """`allocate(*arguments)` checks them and makes the outputs, also for tracing. `launch` then fills those.

    With `repeats`, native code takes the place of both once they have run on like arguments. They must then depend on
    nothing but the arguments' sizes, strides, types and numbers, and `launch` must do nothing but view or copy its
    arguments and `call` the library. `autocasts` is for `autocast_first`.
    """
    name = OPERATORS.define(schema)
    defined = getattr(torch.ops.foretune, name).default

    def run(*arguments: Any) -> Any:
        outputs = allocate(*arguments)
        if not (repeats and HOT_PATH.is_native):
            launch(outputs, *arguments)
            HOT_PATH.poll()
            return outputs
        with Journal() as journal:
            launch(outputs, *arguments)
        HOT_PATH.note(journal, (*arguments, *(outputs if isinstance(outputs, tuple) else [outputs])))
        return outputs

    def forward(*arguments: Any) -> Any:
        # A Function switches differentiation off, but outer levels of `torch.func` must still see the call.
        with torch.enable_grad(), forward_ad._set_fwd_grad_enabled(True), torch._C._AutoDispatchBelowAutograd():
            return defined(*arguments)

    rules = derivatives(name)
    methods = {"forward": forward, "setup_context": rules.setup_context, "backward": rules.backward, "jvp": rules.jvp}
    function: Any = type(name, (_SingleLevelFunction,), {key: staticmethod(each) for key, each in methods.items()})

    def differentiate(*arguments: Any) -> Any:
        if not wants_derivative(arguments):
            return below_autograd(defined, arguments)
        with enable_single_level_autograd_function():
            return function.apply(*arguments)

    # These are alias keys, so the native kernels for CUDA go before them, and can call them.
    OPERATORS.impl(name, run, "CompositeExplicitAutograd")
    OPERATORS.impl(name, differentiate, "Autograd")
    torch.library.register_fake(f"foretune::{name}", allocate, lib=OPERATORS)
    if autocasts:
        autocast_first(autocasts, name)
    if repeats:
        HOT_PATH.add(name)
    return defined
