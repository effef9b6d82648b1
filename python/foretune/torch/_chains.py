"""Finds a convolution and what follows it in a graph, and puts one call of `fused_conv2d` in their place.

In order, a chain has any scales and shifts of its channels, which are folded into the weights; a residual; and an
activation. Only the last of its values may have other users.
"""

from collections.abc import Collection
from typing import Any

import torch
from torch import Tensor, fx, nn

from foretune.torch._fused import fused_conv2d
from foretune.torch._graphs import Constants, arguments, is_pure, name_of, order_of, remove_idle_nodes
from foretune.torch.convolution import HALVES, _pair, named_padding

TO_LAST, TO_FIRST = (0, 2, 3, 1), (0, 3, 1, 2)


def _activation_of(node: fx.Node) -> str | None:
    name = name_of(node).removesuffix("_")
    if name == "hardtanh":
        return "relu6" if arguments(node, input=None, min_val=-1, max_val=1)[1:3] == [0, 6] else None
    is_exact = name != "gelu" or arguments(node, input=None, approximate="none")[1] == "none"
    return name if name in ("relu", "relu6", "silu", "gelu") and is_exact and "out" not in node.kwargs else None


def _has_pixels_as_rows(node: Any) -> bool:
    """Whether it is known to be [n, h, w, c], so that a linear layer on it is a 1×1 convolution."""
    while (
        isinstance(node, fx.Node) and node.args and (name_of(node) in ("layer_norm", "linear") or _activation_of(node))
    ):
        node = node.args[0]
    return isinstance(node, fx.Node) and order_of(node) == TO_LAST


class _Chain:
    def __init__(self, start: fx.Node, root: nn.Module, constants: Constants) -> None:
        self.nodes, self.root, self.constants = [start], root, constants
        self.is_linear = self.is_last = name_of(start) == "linear"
        self.is_transposed = name_of(start) == "conv_transpose2d"
        defaults: dict[str, Any] = {"input": None, "weight": None, "bias": None, "stride": 1, "padding": 0}
        defaults |= (
            {"output_padding": 0, "groups": 1, "dilation": 1} if self.is_transposed else {"dilation": 1, "groups": 1}
        )
        self.given = dict(zip(defaults, arguments(start, **defaults), strict=False))
        self.residual: Any = None
        self.adds_in_place, self.activation, self.place = False, "none", start
        self.folded: tuple[Tensor, Tensor] | None = None

    def can_start(self) -> bool:
        given = self.given
        if any(each not in (given["input"], given["weight"], given["bias"]) for each in self.nodes[0].all_input_nodes):
            return False
        if not self.constants.has(given["weight"]) or not self.constants.has(given["bias"]):
            return False
        self.weight = self.constants.value(given["weight"])
        if self.is_linear:
            # In fp32 a convolution would use TF32 where a product does not.
            if self.weight.dtype not in HALVES or self.weight.dim() != 2 or not _has_pixels_as_rows(given["input"]):
                return False
            self.weight = self.weight.contiguous()[:, None, None].permute(TO_FIRST)
        if self.weight.dim() != 4 or not self.weight.is_floating_point():
            return False
        stride, dilation = _pair(given["stride"]), _pair(given["dilation"])
        padding, extra = given["padding"], [0]
        if isinstance(padding, str):
            padding, extra = named_padding(padding, self.weight.shape[2:], stride, dilation)
        self.window = [*_pair(padding), *stride, *dilation, given["groups"]]
        self.window += _pair(given["output_padding"]) if self.is_transposed else ()
        self.channels = self.weight.shape[1] * given["groups"] if self.is_transposed else self.weight.shape[0]
        # What has been folded so far is exact in these, and is rounded once.
        exact = torch.promote_types(self.weight.dtype, torch.float32)
        self.scale = self.weight.new_ones(self.channels, dtype=exact)
        bias = self.constants.value(given["bias"])
        self.shift = torch.zeros_like(self.scale) if bias is None else bias.to(exact)
        return not any(extra)

    def extend(self, activations: Collection[str]) -> None:
        while len(self.nodes[-1].users) == 1:
            (user,) = self.nodes[-1].users
            is_open = self.residual is None and self.activation == "none"
            if self.is_last and order_of(user) == TO_FIRST:
                self.is_last = False
            elif self.activation == "none" and (activation := _activation_of(user)) in activations:
                self.activation = str(activation)
            elif not (is_open and (self._fold_batch_norm(user) or self._take_arithmetic(user))):
                return
            self.nodes.append(user)

    def _fold_batch_norm(self, node: fx.Node) -> bool:
        if name_of(node) != "batch_norm" or node.target is torch.batch_norm or self.is_last:
            return False
        names = dict.fromkeys(["input", "running_mean", "running_var", "weight", "bias", "training", "momentum"])
        input, *given = arguments(node, **names, eps=1e-5)
        if input is not self.nodes[-1] or not all(map(self.constants.has, given)):
            return False
        mean, variance, gain, offset, is_training, _, epsilon = map(self.constants.value, given)
        if is_training or mean is None or mean.shape != self.scale.shape:
            return False
        gain = torch.ones_like(self.scale) if gain is None else gain.to(self.scale)
        scale = gain / (variance.to(self.scale) + epsilon).sqrt()
        return self._fold(scale, (0 if offset is None else offset.to(self.scale)) - mean.to(self.scale) * scale, gain)

    def _take_arithmetic(self, node: fx.Node) -> bool:
        name, operands = name_of(node), arguments(node, input=None, other=None)
        if name.removesuffix("_") not in ("add", "mul") or len(operands) != 2 or operands[0] is operands[1]:
            return False
        is_left = operands[0] is self.nodes[-1]
        other = operands[1 if is_left else 0]
        if name.endswith("_") and not is_left:
            return False
        if (values := self._by_channel(other)) is not None:
            if name.startswith("add"):
                return self._fold(1, values)
            # A channel that underflows does no harm beside a residual, or beside far larger channels.
            largest = 1 if self._is_summand(node) else float(torch.as_tensor(values).abs().max()) or 1
            return self._fold(values, 0, values / largest)
        if name.startswith("mul") or self.is_last or not self._can_wait_for(node):
            return False
        self.residual, self.adds_in_place, self.place = other, name == "add_", node
        return True

    def _is_summand(self, node: fx.Node) -> bool:
        if len(node.users) != 1:
            return False
        (user,) = node.users
        if order_of(user):
            return self._is_summand(user)
        return name_of(user) in ("add", "add_") and sum(not self.constants.has(each) for each in user.args[-2:]) == 2

    def _by_channel(self, operand: Any) -> Any:
        """Its values, if it is a constant that changes neither the result's shape nor its type."""
        value = self.constants.value(operand) if self.constants.has(operand) else None
        if isinstance(value, int | float):
            return value
        if not isinstance(value, Tensor) or value.dtype != self.weight.dtype or value.dim() > 4:
            return None
        along = (1, 1, 1, 1, *value.shape)[-1 if self.is_last else -3]
        return value.flatten().to(self.scale) if value.numel() == along and along in (1, self.channels) else None

    def _can_wait_for(self, node: fx.Node) -> bool:
        """Whether the convolution's input is still the same there."""
        while (node := node.prev) is not self.nodes[0]:
            if node not in self.nodes and not is_pure(node, self.root):
                return False
        return True

    def _fold(self, scale: Any, shift: Any, gain: Any = 0) -> bool:
        """Refuses what the weights' type cannot hold. `gain` is the size of the results, if that is known."""
        scale, shift = self.scale * scale, self.shift * scale + shift
        by_channel = self.weight
        if self.is_transposed:
            by_channel = by_channel.unflatten(0, (self.given["groups"], -1)).transpose(1, 2).flatten(0, 1)
        exact = by_channel * scale[:, None, None, None]
        rounded, bias = exact.to(self.weight.dtype), shift.to(self.weight.dtype)
        lost = (rounded - exact).flatten(1).norm(dim=1) / exact.flatten(1).norm(dim=1).clamp_min(1e-30)
        allowed = 4 * torch.finfo(rounded.dtype).eps * max(1, float(torch.as_tensor(gain).abs().max()))
        if not (rounded.isfinite().all() and bias.isfinite().all() and (lost * abs(gain) <= allowed).all()):
            return False
        if self.is_transposed:
            rounded = rounded.unflatten(0, (self.given["groups"], -1)).transpose(1, 2).flatten(0, 1)
        self.scale, self.shift, self.folded = scale, shift, (torch.empty_like(self.weight).copy_(rounded), bias)
        return True

    @property
    def gains(self) -> bool:
        """A linear layer with no epilogue is better left to cuBLAS."""
        return not self.is_linear or self.activation != "none" or self.residual is not None

    def replace(self, graph: fx.Graph) -> None:
        input, weight, bias = (self.given[name] for name in ("input", "weight", "bias"))
        with graph.inserting_before(self.place):
            if self.folded is not None:
                weight, bias = (self.constants.stored(each, weight) for each in self.folded)
            elif self.is_linear or weight.op != "get_attr":
                weight = self.constants.stored(self.weight.detach(), weight)
            if self.is_linear:
                input = graph.call_method("permute", (input, *TO_FIRST))
            epilogue = (self.residual, self.window, self.activation, self.adds_in_place)
            result = graph.call_function(fused_conv2d, (input, weight, bias, *epilogue))
            if self.is_last:
                result = graph.call_method("permute", (result, *TO_LAST))
        self.nodes[-1].replace_all_uses_with(result)
        for node in reversed(self.nodes):
            graph.erase_node(node)


def fuse_chains(graph: fx.Graph, root: nn.Module, activations: Collection[str]) -> bool:
    """Returns whether there were any. Folded weights become buffers of the modules of `root`."""
    remove_idle_nodes(graph)
    constants, has_fused = Constants(graph, root), False
    # Backwards, so that what lies between a convolution and its residual has been fused, and changes nothing in place.
    for node in [each for each in reversed(graph.nodes) if name_of(each) in ("conv2d", "conv_transpose2d", "linear")]:
        chain = _Chain(node, root, constants)
        if chain.can_start():
            chain.extend(activations)
            if chain.gains:
                chain.replace(graph)
                has_fused = True
    constants.remove_unused(graph)
    return has_fused
