"""Times a point-cloud UNet from raw points, with voxels and maps made anew in each step, against spconv-triton.

Usage: point_cloud_unet.py CLOUD VOXEL_SIZE [CLOUD VOXEL_SIZE ...]. A cloud is a file of fp32 x, y and z, as NumPy's
`tofile` writes it. The network is MinkUNet's: four levels down and up, with two submanifold layers at each.
"""

import argparse
import copy
import functools
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import spconv_triton.pytorch as spconv
import torch
from running import ROOT, print_row
from torch import Tensor, nn

sys.path.append(str(ROOT / "python"))
import foretune.torch as ft

DOWN, UP = (32, 32, 64, 128, 256), (96, 96, 128, 256)
LEVELS = range(len(UP))
CLASSES = 24


class Layer(nn.Module):  # type: ignore[misc, unused-ignore]
    """One set of weights, which either library can apply, with batch normalisation and ReLU."""

    def __init__(self, kind: str, level: int, channels: int, filters: int) -> None:
        super().__init__()
        self.map = kind, level
        if kind == "same":
            self.peer = spconv.SubMConv3d(channels, filters, 3, bias=False, indice_key=f"same{level}")
        elif kind == "down":
            self.peer = spconv.SparseConv3d(channels, filters, 2, 2, bias=False, indice_key=f"down{level}")
        else:
            self.peer = spconv.SparseInverseConv3d(channels, filters, 2, bias=False, indice_key=f"down{level}")
        self.finish = nn.Sequential(nn.BatchNorm1d(filters), nn.ReLU(inplace=True))

    def forward(self, x: Any, maps: dict[tuple[str, int], ft.NeighbourMap] | None) -> Any:
        if maps is not None:
            return self.finish(ft.sparse_conv3d(x, self.peer.weight, maps[self.map]))
        x = self.peer(x)
        return x.replace_feature(self.finish(x.features))


class UNet(nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self) -> None:
        super().__init__()

        def stage(level: int, channels: int, filters: int) -> list[Layer]:
            return [Layer("same", level, channels, filters), Layer("same", level, filters, filters)]

        below = (*UP[1:], DOWN[-1])
        self.stem = nn.ModuleList(stage(0, 3, DOWN[0]))
        self.down = nn.ModuleList(
            nn.ModuleList([Layer("down", i, DOWN[i], DOWN[i]), *stage(i + 1, DOWN[i], DOWN[i + 1])]) for i in LEVELS
        )
        self.up = nn.ModuleList(
            nn.ModuleList([Layer("up", i, below[i], UP[i]), *stage(i, UP[i] + DOWN[i], UP[i])]) for i in LEVELS
        )
        self.head = nn.Linear(UP[0], CLASSES)

    def forward(self, x: Any, maps: dict[tuple[str, int], ft.NeighbourMap] | None = None) -> Tensor:
        def through(layers: Any, x: Any) -> Any:
            for layer in layers:
                x = layer(x, maps)
            return x

        def features(x: Any) -> Any:
            return x.features if maps is None else x

        skips = [through(self.stem, x)]
        for layers in self.down:
            skips.append(through(layers, skips[-1]))
        x = skips.pop()
        for layers in reversed(self.up):
            x = through(layers[:1], x)
            joined = torch.cat([features(x), features(skips.pop())], 1)
            x = through(layers[1:], x.replace_feature(joined) if maps is None else joined)
        return self.head(features(x))


def voxel_features(points: Tensor, of_points: Tensor, count: int) -> Tensor:
    return points.new_zeros(count, 3).index_add_(0, of_points, points).tanh().half()


def with_foretune(network: UNet, points: Tensor, size: float) -> Tensor:
    voxels = first = ft.Voxels(points, size)
    maps = {("same", 0): ft.NeighbourMap(voxels)}
    for level in LEVELS:
        down = maps["down", level] = ft.NeighbourMap(voxels, 2, 2)
        voxels = down.outputs
        maps["up", level], maps["same", level + 1] = down.transposed(), ft.NeighbourMap(voxels)
    return network(voxel_features(points, first.of_points, len(first)), maps)[first.of_points]


def with_spconv(network: UNet, points: Tensor, size: float, side: int) -> Tensor:
    """`side` is that of a grid that is known ahead to hold the cloud, as in spconv's own pipelines."""
    cells = (points / torch.full((), size, device="cuda")).floor().long() + side // 2
    keys, of_points = torch.unique((cells[:, 0] * side + cells[:, 1]) * side + cells[:, 2], return_inverse=True)
    indices = torch.stack([torch.zeros_like(keys), keys // side**2, keys // side % side, keys % side], 1).int()
    x = spconv.SparseConvTensor(voxel_features(points, of_points, len(keys)), indices, [side] * 3, 1)
    return network(x)[of_points]


def step_ms(steps: list[Callable[[], object]]) -> list[float]:
    """In turns, on the host's clock."""
    times: list[list[float]] = [[] for _ in steps]
    for _ in range(25):
        for step, taken in zip(steps, times, strict=True):
            torch.cuda.synchronize()
            start = time.perf_counter()
            step()
            torch.cuda.synchronize()
            taken.append(1000 * (time.perf_counter() - start))
    return [statistics.median(taken[4:]) for taken in times]


def measure(points: Tensor, size: float) -> list[str]:
    torch.manual_seed(0)
    network = UNet().cuda().half()
    side = (int(points.abs().max() / size) // 16 + 2) * 32
    labels = torch.randint(CLASSES, (len(points),), device="cuda")
    sides = [
        (network, lambda net: with_spconv(net, points, size, side)),
        (copy.deepcopy(network), lambda net: with_foretune(net, points, size)),
    ]

    def train(net: UNet, forward: Callable[[UNet], Tensor]) -> Callable[[], Tensor]:
        optimiser = torch.optim.SGD(net.parameters(), lr=1e-6, fused=True)

        def step() -> Tensor:
            optimiser.zero_grad()
            scores = forward(net)
            (1024 * nn.functional.cross_entropy(scores.float(), labels)).backward()
            optimiser.step()
            return scores

        return step

    steps = [train(*each) for each in sides]
    scores = [step().detach().float() for step in steps]
    gradients = [torch.cat([each.grad.flatten().float() for each in net.parameters()]) for net, _ in sides]
    errors = [f"{float((own - peer).norm() / peer.norm()):.0e}" for peer, own in (scores, gradients)]
    training = step_ms(list(steps))
    with torch.no_grad():
        inference = step_ms([functools.partial(forward, net.eval()) for net, forward in sides])
    return [f"{peer:.1f}, {own:.1f}: {peer / own:.2f}×" for peer, own in (inference, training)] + [", ".join(errors)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clouds", nargs="+")
    words = parser.parse_args().clouds
    titles = [
        "Cloud",
        "Voxels",
        "Forward, ms: spconv-triton, foretune",
        "Training step",
        "Scores and gradients differ by",
    ]
    print_row(titles, is_header=True)
    for name, size in zip(words[::2], map(float, words[1::2]), strict=True):
        points = torch.frombuffer(bytearray(Path(name).read_bytes()), dtype=torch.float32).view(-1, 3).cuda()
        print_row([Path(name).name, len(ft.Voxels(points, size)), *measure(points, size)])


if __name__ == "__main__":
    main()
