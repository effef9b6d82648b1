"""Convolution over the occupied voxels of point clouds."""

import torch
from torch import Tensor

from foretune._native import InputError
from foretune.torch._bridge import Prepared, call, gpu_for, held, require
from foretune.torch._operators import operator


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
        self._take(
            device,
            **call(
                "voxels", device, points=points, count=count, voxel_size=float(voxel_size), pitch=pitch, clouds=clouds
            ),
        )
        self.of_points: Tensor | None = self._copied(True, points.shape[0])

    def __len__(self) -> int:
        return int(self.coordinates.shape[0])

    def _take(self, device: torch.device, number: int, count: int) -> None:
        self._hold(number, (count,), torch.int32, device)
        self.coordinates = self._copied(False, 4 * count).view(count, 4)
        self.of_points = None

    def _copied(self, of_points: bool, count: int) -> Tensor:
        copy = torch.empty(count, dtype=torch.int32, device=self._held.device)
        if count > 0:
            call("copy_voxels", copy.device, voxels=self._held.number, of_points=of_points, output=copy, count=count)
        return copy


class NeighbourMap(Prepared):
    """Which inputs each output reads, for every layer with these voxels, filter and stride."""

    def __init__(self, inputs: Voxels, filter: int = 3, stride: int = 1) -> None:
        device = inputs.coordinates.device
        made = call("neighbour_map", device, voxels=inputs._held.number, filter=filter, stride=stride)
        self._hold(made["number"], (len(inputs), made["outputs"]["count"], filter), torch.float16, device)
        self.outputs = Voxels.__new__(Voxels)
        self.outputs._take(device, **made["outputs"])


def _allocate(input: Tensor, weight: Tensor, number: int) -> Tensor:
    own = held(number)
    inputs, outputs, side = own.sizes
    require("the input", input, [inputs, None], [own.dtype], own.device)
    require("the weight", weight, [None, side, side, side, input.shape[1]], [own.dtype], own.device)
    return input.new_empty((outputs, weight.shape[0]))


def _launch(output: Tensor, input: Tensor, weight: Tensor, number: int) -> None:
    call(
        "sparse_conv3d",
        input.device,
        input=input.contiguous(),
        weights=weight.contiguous(),
        output=output,
        map=held(number).number,
        channels=input.shape[1],
        filters=weight.shape[0],
    )


_sparse_conv3d = operator("sparse_conv3d(Tensor input, Tensor weight, int map) -> Tensor", _allocate, _launch)


def sparse_conv3d(input: Tensor, weight: Tensor, neighbours: NeighbourMap) -> Tensor:
    """Of [voxels, channels] with [filters, x, y, z, channels], in fp16. It gives [len(neighbours.outputs), filters]."""
    return _sparse_conv3d(input, weight, neighbours.number)
