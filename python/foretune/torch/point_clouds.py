"""Convolution over the occupied voxels of point clouds."""

import torch
from torch import Tensor

from foretune._native import InputError
from foretune.torch._bridge import Held, address, call, gpu_for, held, hold, operator, real_word, require


class Voxels:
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
        made = call(b"voxels", device, address(points), address(clouds), *points.shape, real_word(voxel_size))
        self._take(made[0], made[1], device)
        self.of_points: Tensor | None = self._copied(True, points.shape[0])

    def __len__(self) -> int:
        return int(self.coordinates.shape[0])

    def _take(self, number: int, count: int, device: torch.device) -> None:
        self.number = hold(self, number, Held((count,), torch.int32, device))
        self.coordinates = self._copied(False, 4 * count).view(count, 4)
        self.of_points = None

    def _copied(self, of_points: bool, count: int) -> Tensor:
        copy = torch.empty(count, dtype=torch.int32, device=held(self.number).device)
        if count > 0:
            call(b"copy_voxels", copy.device, self.number, of_points, address(copy), 4 * count)
        return copy


class NeighbourMap:
    """Which inputs each output reads, for every layer with these voxels, filter and stride."""

    def __init__(self, inputs: Voxels, filter: int = 3, stride: int = 1) -> None:
        device = inputs.coordinates.device
        number, outputs, count = call(b"neighbour_map", device, inputs.number, filter, stride)
        self.number = hold(self, number, Held((len(inputs), count, filter), torch.float16, device))
        self.outputs = Voxels.__new__(Voxels)
        self.outputs._take(outputs, count, device)


def _allocate(input: Tensor, weight: Tensor, number: int) -> Tensor:
    own = held(number)
    inputs, outputs, side = own.sizes
    require("the input", input, [inputs, None], [own.dtype], own.device)
    require("the weight", weight, [None, side, side, side, input.shape[1]], [own.dtype], own.device)
    return input.new_empty((outputs, weight.shape[0]))


def _launch(output: Tensor, input: Tensor, weight: Tensor, number: int) -> None:
    tensors = (input.contiguous(), weight.contiguous(), output)
    call(b"sparse_conv3d", input.device, number, *map(address, tensors), input.shape[1], weight.shape[0])


_sparse_conv3d = operator("sparse_conv3d(Tensor input, Tensor weight, int map) -> Tensor", _allocate, _launch)


def sparse_conv3d(input: Tensor, weight: Tensor, neighbours: NeighbourMap) -> Tensor:
    """Of [voxels, channels] with [filters, x, y, z, channels], in fp16. It gives [len(neighbours.outputs), filters]."""
    return _sparse_conv3d(input, weight, neighbours.number)
