"""What `fuse` needs to know about the nodes of a traced graph."""

import functools
import operator
from typing import Any

import torch
from torch import Tensor, fx, nn

from foretune.torch._fused import fused_conv2d
from foretune.torch._tracing import has_hooks, in_place

OWN_MODULES = ("torch", "_operator", "builtins")
# What a network does to its parameters before it uses them, as frozen batch normalisation and standardised weights do.
OF_CONSTANTS = set(
    """add sub mul truediv div neg pow sqrt rsqrt mean std var sum reshape reshape_as view view_as flatten unsqueeze
    contiguous getitem getattr size batch_norm _weight_norm""".split()
)


def name_of(node: fx.Node) -> str:
    """Of a method, or of a function of PyTorch or Python. In-place forms end in an underscore. Empty for the rest."""
    if node.op == "call_method":
        return str(node.target)
    if node.target is in_place:
        return f"{node.args[0][1:]}_"
    if node.op == "call_function" and str(node.target.__module__).split(".")[0] in OWN_MODULES:
        return str(node.target.__name__)
    return ""


def arguments(node: fx.Node, **defaults: Any) -> list[Any]:
    """In the order of `defaults`, whether they were passed by position or by name. Any others follow."""
    by_position = node.args[1:] if node.target is in_place else node.args
    named = defaults | dict(zip(defaults, by_position, strict=False)) | dict(node.kwargs)
    return [*named.values(), *by_position[len(defaults) :]]


def is_pure(node: fx.Node, root: nn.Module) -> bool:
    """Whether it is known to change no tensor."""
    if node.op == "call_module":
        module = root.get_submodule(node.target)
        is_pytorchs = type(module).__module__.startswith("torch.nn.") and next(module.children(), None) is None
        return is_pytorchs and not getattr(module, "inplace", False) and not has_hooks(module)
    if node.op == "get_attr" or node.target is fused_conv2d:
        return True
    name = name_of(node)
    return name != "" and not name.endswith("_") and not node.kwargs.get("inplace") and "out" not in node.kwargs


def order_of(node: fx.Node) -> tuple[Any, ...] | None:
    """Of the dimensions, if it permutes them."""
    if name_of(node) != "permute" or node.kwargs:
        return None
    return tuple(node.args[1] if isinstance(node.args[1], tuple | list) else node.args[1:])


def remove_idle_nodes(graph: fx.Graph) -> None:
    """Dropout in evaluation, unused attributes, and assertions that a convolution's result has four dimensions."""
    for node in list(graph.nodes):
        is_dropout = name_of(node) in ("dropout", "dropout2d") and node.kwargs.get("training") is False
        is_dropped_path = getattr(node.target, "__module__", "") == "torchvision.ops.stochastic_depth" and (
            arguments(node, input=None, p=None, mode=None, training=True)[3] is False
        )
        if is_dropout or is_dropped_path:
            node.replace_all_uses_with(arguments(node, input=None)[0])
            graph.erase_node(node)
        elif node.target is getattr and not node.users:
            graph.erase_node(node)
        elif name_of(node) == "_assert" and (checking := _rank_check(node.args[0])):
            for each in (node, *checking):
                graph.erase_node(each)


def _rank_check(condition: Any) -> list[fx.Node]:
    if isinstance(condition, fx.Node) and condition.target is operator.eq and condition.args[1] == 4:
        rank = condition.args[0]
        is_rank = rank.target is getattr and rank.args[1] == "ndim" and name_of(rank.args[0]) == "conv2d"
        if is_rank and len(rank.users) == len(condition.users) == 1:
            return [condition, rank]
    return []


class Constants:
    """The values that follow from a module's parameters and buffers alone."""

    def __init__(self, graph: fx.Graph, root: nn.Module) -> None:
        self._root = root
        changed = (node.all_input_nodes[:1] for node in graph.nodes if not is_pure(node, root))
        self._changed = {node.target for nodes in changed for node in nodes if node.op == "get_attr"}
        self._known: dict[fx.Node, bool] = {}

    def has(self, value: Any) -> bool:
        if isinstance(value, fx.Node) and value not in self._known:
            if value.op == "get_attr":
                self._known[value] = value.target not in self._changed and not self.value(value).is_meta
            else:
                is_plain = name_of(value) in OF_CONSTANTS and is_pure(value, self._root)
                self._known[value] = is_plain and all(map(self.has, value.all_input_nodes))
        return not isinstance(value, fx.Node) or self._known[value]

    def value(self, value: Any) -> Any:
        if not isinstance(value, fx.Node):
            return value
        if value.op == "get_attr":
            return functools.reduce(getattr, value.target.split("."), self._root)
        args, kwargs = fx.node.map_arg((value.args, value.kwargs), self.value)
        if value.op == "call_method":
            return getattr(args[0], value.target)(*args[1:], **kwargs)
        return value.target(*args, **kwargs)

    def remove_unused(self, graph: fx.Graph) -> None:
        for node in reversed(graph.nodes):
            if not node.users and self.has(node):
                graph.erase_node(node)

    def stored(self, tensor: Tensor, beside: fx.Node) -> fx.Node:
        """A buffer of the module that `beside` comes from. It follows `to()`, and stays out of `state_dict()`."""
        graph = beside.graph
        while beside.op != "get_attr":
            beside = beside.all_input_nodes[0]
        path = beside.target.rpartition(".")[0]
        owner = self._root.get_submodule(path)
        folded = {name: each for name, each in owner.named_buffers(recurse=False) if name.startswith("_folded_")}
        # The graphs of the module's ancestors mostly want the same.
        name = next((name for name, each in folded.items() if _is_same(each, tensor)), f"_folded_{len(folded)}")
        if name not in folded:
            owner.register_buffer(name, tensor, persistent=False)
        return graph.get_attr(f"{path}.{name}" if path else name)


def _is_same(a: Tensor, b: Tensor) -> bool:
    return (a.dtype, a.device, a.stride()) == (b.dtype, b.device, b.stride()) and bool(torch.equal(a, b))
