"""Fuses a network's convolutions with what follows them, for inference."""

import copy
import functools
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor, fx, nn

from foretune._call import call
from foretune._native import InputError
from foretune.torch import switch
from foretune.torch._chains import fuse_chains
from foretune.torch._pooling import replace_pooling
from foretune.torch._tracing import required_arguments, trace

Network = TypeVar("Network", bound=nn.Module)


class _Fused:
    """Stands before the class of a module whose `forward` has been rewritten. Its layers stay as they were."""

    unfused: Any

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """A new module, such as a slice of a `Sequential`, has other layers."""
        _unfuse(self).__init__(*args, **kwargs)

    def train(self, mode: bool = True) -> Any:
        return self.unfused.train(_unfuse(self) if mode else self, mode)

    def _load_from_state_dict(self, *args: Any, **kwargs: Any) -> None:
        warnings.warn("load_state_dict() has undone foretune.torch.fuse(); fuse after loading", stacklevel=1)
        _unfuse(self)._load_from_state_dict(*args, **kwargs)

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        twin = memo[id(self)] = object.__new__(type(self))
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Generated code cannot be pickled, so what is loaded is not fused."""
        return object.__new__, (self.unfused,), vars(self)


def _unfuse(module: Any) -> Any:
    if isinstance(module, _Fused):
        module.__class__ = module.unfused
    return module


def _install(module: nn.Module, fused: Callable[..., Any]) -> None:
    kind, count = type(module), required_arguments(module)

    @functools.wraps(kind.forward, assigned=("__name__", "__doc__"))
    def forward(self: nn.Module, *args: Any, **kwargs: Any) -> Any:
        if not kwargs and len(args) == count and all(isinstance(each, Tensor) for each in args):
            return fused(self, *args)
        return kind.forward(self, *args, **kwargs)

    module.__class__ = type(kind.__name__, (_Fused, kind), {"forward": forward, "unfused": kind})


def _copied(model: Network, shares_tensors: bool) -> Network:
    memo: dict[int, Any] = {}
    for module in model.modules():
        # `deepcopy` refuses what has been computed with gradients, as weight normalisation's weights are.
        computed = (each for each in vars(module).values() if isinstance(each, Tensor) and not each.is_leaf)
        memo |= {id(each): each.detach().clone() for each in computed}
    if shares_tensors:
        memo |= {id(each): each for each in (*model.parameters(), *model.buffers())}
    return copy.deepcopy(model, memo)


@functools.cache
def _activations() -> list[str]:
    return list(call("conv2d_activations", {}))


def _may_gain(module: nn.Module) -> bool:
    is_python = not isinstance(module, torch.jit.ScriptModule) and "forward" not in vars(module)
    return is_python and any(each.dim() == 4 for each in module.parameters()) and required_arguments(module) > 0


def fuse(model: Network) -> Network:
    """A copy of the model for inference, in which each convolution and what follows it are one call.

    Batch normalisation and other constant scales are folded into the weights. The bias, a residual and the activation
    join the convolution's kernel. Whatever cannot be fused stays as it was, and the copy keeps its classes, attributes
    and `state_dict`. It is in evaluation mode, and `train()` or `load_state_dict()` undoes the fusion. It does not
    need `enable`. Like that, it runs foretune's kernel on channels-last tensors in fp16 or bf16.
    """
    if not isinstance(model, nn.Module):
        raise InputError(f"fuse takes a torch.nn.Module, not {type(model).__name__}")
    fused = _copied(model, shares_tensors=False)
    for module in fused.modules():
        _unfuse(module)
    fused.eval()
    fused.requires_grad_(False)
    scratch = _copied(fused, shares_tensors=True)
    opaque: set[nn.Module] = set()
    forwards = []
    # Every level is rewritten, children first, since a parent may not be traceable or may be called in another way.
    with torch.no_grad(), torch.autocast("cuda", enabled=False), torch.autocast("cpu", enabled=False):
        for module, twin in reversed(list(zip(fused.modules(), scratch.modules(), strict=True))):
            graph = trace(twin, opaque) if _may_gain(module) else None
            if graph is not None and fuse_chains(graph, module, _activations()):
                replace_pooling(graph)
                forwards.append((module, type(fx.GraphModule(module, graph)).forward))
    for module, forward in forwards:
        _install(module, forward)
    if forwards and any(each.is_cuda for each in fused.parameters()):
        switch.take_fused()
    return fused
