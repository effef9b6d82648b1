"""Convolution over the occupied voxels of point clouds."""

import copy
import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from foretune._call import Native
from foretune._native import InputError
from foretune.torch._bridge import Held, Prepared, call, gpu_for, held, require
from foretune.torch._operators import Bilinear, operator
from foretune.torch.convolution import HALVES


class Voxels(Prepared):
    """The voxels of `points`, whose first three columns are x, y and z. `clouds` may say which of a batch each is in.

    `coordinates` has the cloud, x, y and z of each voxel, in the order that features must have. `of_points` has the
    voxel of each point; it is None for the outputs of a strided convolution.
    """

    def __init__(self, points: Tensor, voxel_size: float, clouds: Tensor | None = None) -> None:
        if points.dim() != 2 or points.shape[1] < 3:
            raise InputError(f"the points are {list(points.shape)}; each needs x, y and z")
        device = gpu_for(points)
        points = points.to(device, torch.float32).contiguous()
        if clouds is not None:
            clouds = clouds.to(device, torch.int32).contiguous()
            require("the clouds", clouds, points.shape[:1], [torch.int32], device)
        count, pitch = points.shape
        given = {"points": points, "count": count, "voxel_size": float(voxel_size), "pitch": pitch, "clouds": clouds}
        self._take(device, **call("voxels", device, **given))
        self.of_points: Tensor | None = self._copied(True, count)

    def __len__(self) -> int:
        return self._held.sizes[0]

    def _take(self, device: torch.device, number: int, count: int) -> None:
        self._hold(number, (count,), torch.int32, device)
        self.coordinates = self._copied(False, 4 * count).view(count, 4)
        self.of_points = None

    def _copied(self, of_points: bool, count: int) -> Tensor:
        result = torch.empty(count, dtype=torch.int32, device=self._held.device)
        if count > 0:
            call(
                "copy_voxels", result.device, voxels=self._held.number, of_points=of_points, output=result, count=count
            )
        return result


class _Map(Held):
    """Its sizes are the inputs, the outputs and the filter."""

    @functools.cached_property
    def transposed(self) -> Native:
        return Native(call("transposed_map", self.device, map=self.number))


class NeighbourMap(Prepared):
    """Which inputs each output reads, for every layer with these voxels, filter and stride."""

    def __init__(self, inputs: Voxels, filter: int = 3, stride: int = 1) -> None:
        device = inputs.coordinates.device
        made = call("neighbour_map", device, voxels=inputs._held.number, filter=filter, stride=stride)
        self._keep(_Map(made["number"], (len(inputs), made["outputs"]["count"], filter), torch.float16, device))
        self.inputs, self.outputs = inputs, Voxels.__new__(Voxels)
        self.outputs._take(device, **made["outputs"])
        self._is_transposed = False

    def transposed(self) -> "NeighbourMap":
        """The same pairs, from the outputs to the inputs, for the layer that takes a UNet back to its finer voxels.

        Its lists are made when a layer or a gradient first needs them, which must not be while a graph is captured.
        """
        other = copy.copy(self)
        other.inputs, other.outputs, other._is_transposed = self.outputs, self.inputs, not self._is_transposed
        return other


class _Direction:
    """The operators on a map, or on its transpose."""

    def __init__(self, is_transposed: bool) -> None:
        self._is_transposed = is_transposed
        name = "sparse_conv3d_transposed" if is_transposed else "sparse_conv3d"

        class OnMap(Bilinear):
            def setup_context(self, ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
                super().setup_context(ctx, inputs, output)
                ctx.map = held(inputs[2])  # which keeps it alive

        def back(gradient: Tensor, weight: Tensor, key: int) -> Tensor:
            return _DIRECTIONS[not is_transposed].convolve(gradient, weight.permute(4, 1, 2, 3, 0), key)

        class OfLayer(OnMap):
            by_first = staticmethod(lambda gradient, input, weight, key: back(gradient, weight, key))
            by_second = staticmethod(lambda gradient, input, weight, key: self.by_weight(input, gradient, key))

        class OfGradient(OnMap):
            by_first = staticmethod(lambda weight, input, gradient, key: back(gradient, weight, key))
            by_second = staticmethod(lambda weight, input, gradient, key: self.convolve(input, weight, key))

        schema = f"{name}(Tensor input, Tensor weight, int map) -> Tensor"
        self.convolve = operator(schema, self._allocate, self._launch, OfLayer, repeats=True, autocasts=2)
        schema = f"{name}_weight_gradient(Tensor input, Tensor gradient, int map) -> Tensor"
        self.by_weight = operator(schema, self._allocate_gradient, self._launch_gradient, OfGradient, repeats=True)

    def _checked(self, input: Tensor, key: int) -> tuple[int, int]:
        """Returns the number of outputs, and the filter."""
        own = held(key)
        inputs, outputs = own.sizes[1::-1] if self._is_transposed else own.sizes[:2]
        require("the input", input, [inputs, None], HALVES, own.device)
        return outputs, own.sizes[2]

    def _call(self, function: str, input: Tensor, key: int, **rest: Any) -> None:
        own: Any = held(key)
        number = (own.transposed if self._is_transposed else own).number
        given = {"input": input.contiguous(), "map": number, "channels": input.shape[1], "dtype": input.dtype}
        call(function, input.device, **given, **rest)

    def _allocate(self, input: Tensor, weight: Tensor, key: int) -> Tensor:
        outputs, side = self._checked(input, key)
        require("the weight", weight, [None, side, side, side, input.shape[1]], [input.dtype], input.device)
        return input.new_empty((outputs, weight.shape[0]))

    def _launch(self, output: Tensor, input: Tensor, weight: Tensor, key: int) -> None:
        self._call("sparse_conv3d", input, key, weights=weight.contiguous(), output=output, filters=weight.shape[0])

    def _allocate_gradient(self, input: Tensor, gradient: Tensor, key: int) -> Tensor:
        outputs, side = self._checked(input, key)
        require("the gradient", gradient, [outputs, None], [input.dtype], input.device)
        return input.new_empty((gradient.shape[1], side, side, side, input.shape[1]))

    def _launch_gradient(self, output: Tensor, input: Tensor, gradient: Tensor, key: int) -> None:
        given = {"gradient": gradient.contiguous(), "output": output, "filters": gradient.shape[1]}
        self._call("sparse_conv3d_backward_weights", input, key, **given)


_DIRECTIONS: tuple[_Direction, _Direction] = (_Direction(False), _Direction(True))


def sparse_conv3d(input: Tensor, weight: Tensor, neighbours: NeighbourMap) -> Tensor:
    """Of [voxels, channels] with [filters, x, y, z, channels]. It gives [len(neighbours.outputs), filters]."""
    return _DIRECTIONS[int(neighbours._is_transposed)].convolve(input, weight, neighbours.number)
