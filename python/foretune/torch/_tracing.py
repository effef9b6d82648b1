"""Traces a module's `forward` with `torch.fx`, and gives up wherever a trace might not do what the code does.

A module that cannot be traced stays a call in its parent's graph, so one awkward layer spoils nothing else.
"""

import dis
import functools
import gc
import inspect
import operator
import sys
import weakref
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.nn import functional
from torch.nn.utils.parametrizations import _WeightNorm
from torch.nn.utils.parametrize import ParametrizationList

from foretune.torch.convolution import Conv2d

# Those of PyTorch's modules that are worth looking into.
OPEN = {nn.Sequential, nn.Conv2d, nn.ConvTranspose2d, nn.Linear, nn.LayerNorm, nn.Identity, nn.Dropout, nn.Dropout2d}
OPEN |= {
    nn.ReLU,
    nn.ReLU6,
    nn.Hardtanh,
    nn.SiLU,
    nn.GELU,
    nn.MaxPool2d,
    nn.AdaptiveAvgPool2d,
    ParametrizationList,
    _WeightNorm,
}
# A trace would lose an assignment, a `with` or a `try`, and would fix the answer of these functions for ever.
UNTRACED_OPERATIONS = {"STORE_ATTR", "STORE_GLOBAL", "PUSH_EXC_INFO", "SETUP_FINALLY", "SETUP_WITH"}
UNTRACED_NAMES = {"is_grad_enabled", "is_inference_mode_enabled", "is_autocast_enabled", "random", "print", "setattr"}
MACHINERY = (__name__, "torch.fx.", "torch.overrides")
IN_PLACE = "iadd isub imul itruediv ifloordiv imod ipow iand ior ixor imatmul".split()


class Untraceable(Exception):
    pass


def in_place(name: str, left: Any, right: Any) -> Any:
    """`torch.fx` would trace `a += b` as `a + b`, which leaves other views of `a` as they were."""
    return getattr(operator, name)(left, right)


def has_hooks(module: nn.Module) -> bool:
    return bool(module._forward_hooks or module._forward_pre_hooks or module._backward_hooks)


def required_arguments(module: nn.Module) -> int:
    parameters = inspect.signature(module.forward).parameters.values()
    return sum(each.default is each.empty and each.kind <= each.POSITIONAL_OR_KEYWORD for each in parameters)


def _is_machinery(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith(MACHINERY)


def _is_the_networks(frame: Any) -> bool:
    """Whether it runs for a `forward`, and not for the machinery that records one."""
    if _is_machinery(frame):
        return False
    while frame is not None and not _is_machinery(frame):
        frame = frame.f_back
    return frame is not None and frame.f_code.co_name == "_inlined"


@functools.cache
def _is_traceable(code: CodeType) -> bool:
    operations = {each.opname for each in dis.get_instructions(code)}
    return operations.isdisjoint(UNTRACED_OPERATIONS) and UNTRACED_NAMES.isdisjoint(code.co_names)


class _Value(fx.Proxy):  # type: ignore[misc, unused-ignore]
    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """`isinstance` looks here before it says no, which for a tensor might be the wrong answer."""
        caller = sys._getframe(1)
        if "isinstance" in caller.f_code.co_names and _is_the_networks(caller):
            self.tracer.was_inspected = True
        return _Value

    def _updated(self, other: Any, name: str) -> Any:
        return self.tracer.create_proxy("call_function", in_place, (name, self, other), {})


for _name in IN_PLACE:
    setattr(_Value, f"__{_name}__", functools.partialmethod(_Value._updated, name=_name))


class _Tracer(fx.Tracer):  # type: ignore[misc, unused-ignore]
    def __init__(self, root: nn.Module, opaque: set[nn.Module]) -> None:
        super().__init__()
        self.opaque = opaque
        self.was_inspected = False
        self.values: list[weakref.ref[_Value]] = []
        tensors = (*root.named_parameters(), *root.named_buffers())
        self.paths = {id(tensor): path for path, tensor in tensors}

    def proxy(self, node: fx.Node) -> _Value:
        frame: FrameType | None = sys._getframe()
        while frame is not None and not (_is_machinery(frame) and frame.f_code.co_name == "trace"):
            if not _is_machinery(frame) and not _is_traceable(frame.f_code):
                raise Untraceable
            frame = frame.f_back
        value = _Value(node, self)
        self.values.append(weakref.ref(value))
        return value

    def getattr(self, name: str, value: Any, cache: object) -> Any:
        return self.create_proxy("get_attr", self.paths[id(value)], (), {}) if id(value) in self.paths else value

    def create_arg(self, value: Any) -> Any:
        if id(value) in self.paths:
            return self.create_node("get_attr", self.paths[id(value)], (), {})
        # A tensor made in `forward` would become a constant, and a subclass of a container a plain one.
        is_container = issubclass(type(value), dict | list) and type(value) not in (dict, list)
        if is_container or issubclass(type(value), Tensor | nn.Module):
            raise Untraceable
        return super().create_arg(value)

    def create_args_for_root(self, *unused: object) -> tuple[Callable[..., Any], list[Any]]:
        """Optional arguments keep their defaults."""
        inputs = [self.create_proxy("placeholder", f"x{i}", (), {}) for i in range(required_arguments(self.root))]

        def forward(*given: Any) -> Any:
            return self._inlined(self.root, given, {})

        return forward, inputs

    def call_module(self, module: nn.Module, forward: object, args: Any, kwargs: Any) -> Any:
        is_open = type(module) in OPEN or not type(module).__module__.startswith("torch.")
        is_open = is_open or _is_plain_batch_norm(module) or isinstance(module, nn.Conv2d)
        if is_open and module not in self.opaque and not has_hooks(module) and "forward" not in vars(module):
            last, was_inspected = self._last_node(), self.was_inspected
            try:
                return self._inlined(module, args, kwargs)
            except Exception:
                self.was_inspected = was_inspected
                while (node := self._last_node()) is not last:
                    self.graph.erase_node(node)
        if any(type(each) in (list, dict) for each in (*args, *kwargs.values())):
            raise Untraceable  # the module might change it
        return self.create_proxy("call_module", self.path_of_module(module), args, kwargs)

    def _last_node(self) -> fx.Node:
        return next(iter(reversed(self.graph.nodes)))

    def _inlined(self, module: nn.Module, args: Any, kwargs: Any) -> Any:
        if _is_plain_batch_norm(module):
            statistics = (module.running_mean, module.running_var, module.weight, module.bias)
            input = args[0] if args else kwargs["input"]
            return functional.batch_norm(input, *statistics, False, 0.0, module.eps)
        forward = nn.Conv2d.forward if type(module) is Conv2d else type(module).forward
        if not _is_traceable(forward.__code__):
            raise Untraceable
        result = forward(module, *args, **kwargs)
        if self.was_inspected:
            raise Untraceable
        return result


def _is_plain_batch_norm(module: nn.Module) -> bool:
    forwards = (nn.BatchNorm2d.forward, nn.SyncBatchNorm.forward)
    return type(module).forward in forwards and module.running_mean is not None and not module.training


def trace(module: nn.Module, opaque: set[nn.Module]) -> fx.Graph | None:
    """The graph of a call with tensors for the required arguments. Tracing may leave the module spoilt.

    The modules of `opaque` are not looked into. This one joins them if it keeps some value for later.
    """
    tracer = _Tracer(module, opaque)
    try:
        graph = tracer.trace(module)
    except Exception:
        return None

    def is_kept() -> bool:
        return any(value() is not None for value in tracer.values)

    if is_kept():
        gc.collect()
    if is_kept():
        opaque.add(module)
        return None
    # A value that the code has turned into text is of use only to an assertion's message.
    texts = (repr((node.args, node.kwargs)) for node in graph.nodes if node.target is not torch._assert)
    return None if any("Proxy(" in each for each in texts) else graph
