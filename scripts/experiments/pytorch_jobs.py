"""What pytorch.py measures. Each job has a process of its own, and calls `alone` before it times anything."""

import contextlib
import copy
import math
import operator
import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
import torchvision
from taking_turns import alone, searching
from torch import Tensor, nn
from torch._inductor.runtime.triton_heuristics import CachingAutotuner

import foretune.torch as ft
from foretune.torch import _fused

NHWC = torch.channels_last
ROUNDS, ROUND_SECONDS = 11, 0.04
Work = Callable[[], object]
#: Whether foretune is enabled, and what runs.
Side = tuple[bool, Work]
#: The measure, the case, and the seconds of the peer and of foretune. A job may have only one of the two.
Row = tuple[str, str, float | None, float | None]


class UNet(nn.Module):  # type: ignore[misc, unused-ignore]
    """After Ronneberger, Fischer and Brox (2015), with padding and batch normalisation."""

    def __init__(self, widths: tuple[int, ...] = (64, 128, 256, 512, 1024)) -> None:
        super().__init__()

        def stage(inputs: int, outputs: int) -> Any:
            convolutions = (nn.Conv2d(each, outputs, 3, padding=1, bias=False) for each in (inputs, outputs))
            return nn.Sequential(
                *(layer for each in convolutions for layer in (each, nn.BatchNorm2d(outputs), nn.ReLU(True)))
            )

        self.down = nn.ModuleList(map(stage, (3, *widths), widths))
        self.grow = nn.ModuleList(nn.ConvTranspose2d(2 * width, width, 2, 2) for width in widths[-2::-1])
        self.up = nn.ModuleList(stage(2 * width, width) for width in widths[-2::-1])
        self.head = nn.Conv2d(widths[0], 2, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips = [self.down[0](x)]
        for stage in self.down[1:]:
            skips.append(stage(nn.functional.max_pool2d(skips[-1], 2)))
        x = skips.pop()
        for grow, stage in zip(self.grow, self.up, strict=True):
            x = stage(torch.cat([skips.pop(), grow(x)], 1))
        return self.head(x)


def network(name: str, dtype: torch.dtype) -> Any:
    if name == "unet":
        model = UNet()
    elif name in torchvision.models.list_models():
        model = torchvision.models.get_model(name)
    else:
        model = __import__("timm").create_model(name)
    return model.to("cuda", dtype, memory_format=NHWC)


def normal(*shape: int, dtype: torch.dtype = torch.float16) -> Tensor:
    return torch.randn(*shape, device="cuda", dtype=dtype).contiguous(memory_format=NHWC)


def seconds(work: Work, runs: int = 1, waits: bool = True) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(runs):
        work()
    if waits:
        torch.cuda.synchronize()
    return (time.perf_counter() - start) / runs


def warm_up(is_enabled: bool, work: Work) -> None:
    (ft.enable if is_enabled else ft.disable)()
    work()
    ft.wait()


def build_kernels(work: Work) -> None:
    warm_up(True, work)
    ft.disable()
    torch.cuda.empty_cache()


def race(*sides: Side, waits: bool = True) -> list[float]:
    """The time of each. They take turns. Unless it `waits` for the GPU, the time is the host's.

    A shared host's speed changes from second to second. So a side's time is the first side's median, times the median
    of their ratios within a round.
    """
    for side in (*sides, *sides):
        warm_up(*side)
    runs = math.ceil(ROUND_SECONDS / seconds(sides[-1][1], 2)) if waits else 100
    times: list[list[float]] = [[] for _ in sides]
    for _ in range(ROUNDS if waits else 3 * ROUNDS):
        for side, own in zip(sides, times, strict=True):
            warm_up(*side)
            own.append(seconds(side[1], runs, waits))
    ft.disable()
    return [statistics.median(times[0]) * statistics.median(map(operator.truediv, each, times[0])) for each in times]


def against_stock(work: Work) -> tuple[float, float]:
    stock, own = race((False, work), (True, work))
    return stock, own


def captured(work: Work, is_enabled: bool = False) -> Side:
    warm_up(is_enabled, work)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        work()
    ft.disable()
    return False, graph.replay


def fused_by_cudnn(input: Tensor, weight: Tensor, bias: Any, residual: Any, window: Any, *rest: Any) -> Tensor:
    if rest[0] != "relu" or len(window) != 7:
        return _fused.unfused(input, weight, bias, residual, window, *rest)
    steps = (window[2:4], window[:2], window[4:6], window[6])
    if residual is None:
        return torch.cudnn_convolution_relu(input, weight, bias, *steps)
    return torch.cudnn_convolution_add_relu(input, weight, residual, 1, bias, *steps)


def search(model: Any, work: Work) -> None:
    """cuDNN searches before foretune is enabled. For groups that is mostly compiling, which needs no turn."""
    torch.backends.cudnn.benchmark = True
    has_groups = any(getattr(layer, "groups", 1) > 1 for layer in model.modules())
    with contextlib.nullcontext() if has_groups else searching():
        seconds(work)
        torch.cuda.empty_cache()


CachingAutotuner.benchmark_all_configs = searching()(CachingAutotuner.benchmark_all_configs)  # and so does Inductor


def inference(mode: str, name: str, batch: str) -> Iterator[Row]:
    torch.set_grad_enabled(False)
    model, x, case = network(name, torch.float16), normal(int(batch), 3, 224, 224), f"{name}, batch {batch}"
    for layer in model.modules():  # statistics that fit the data keep it from vanishing or overflowing
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
    search(model, lambda: model(x))
    fused = ft.fuse(model.eval())
    if mode == "compiled":
        whole, frozen = torch.compile(model), torch.compile(copy.deepcopy(model), options={"freezing": True})
        freezing = mock.patch("torch._inductor.config.freezing", True)
        whole(x)
        with freezing:
            frozen(x)
    build_kernels(lambda: (model(x), fused(x)))
    alone()
    yield "eager inference", case, *against_stock(lambda: model(x))
    stock, own = race(captured(lambda: model(x)), captured(lambda: model(x), is_enabled=True))
    yield "inference in a graph", case, stock, own
    stock, own = race((False, lambda: model(x)), (False, lambda: fused(x)))
    yield "eager fuse, against eager", case, stock, own
    print("fuse differs by", float((fused(x) - model(x)).float().norm() / model(x).float().norm()))
    if mode == "compiled":
        yield "compiled inference", case, *against_stock(lambda: whole(x))
        peers = [captured(lambda: whole(x))]
        with freezing:
            peers.append(captured(lambda: frozen(x)))
        for stand_in in (fused_by_cudnn, _fused.unfused):
            with mock.patch.object(_fused, "_operator", stand_in):
                peers.append(captured(lambda: fused(x)))
        *others, own = race(*peers, captured(lambda: fused(x)))
        print("compiled, frozen, fused by cuDNN, folded:", *(f"{1000 * each:.3f} ms" for each in others))
        yield "fuse in a graph", case, min(others), own
    print(ft.summary(model))


def training(mode: str, name: str, batch: str) -> Iterator[Row]:
    model, x = network(name, torch.float32), normal(int(batch), 3, 224, 224, dtype=torch.float32)
    optimiser = torch.optim.SGD(model.parameters(), lr=1e-4, momentum=0.9)

    def step(forward: Any) -> None:
        optimiser.zero_grad()
        with torch.autocast("cuda", torch.bfloat16):
            loss = forward(x).float().square().mean()
        loss.backward()
        optimiser.step()

    search(model, lambda: step(model))
    steps = {"eager": lambda: step(model)}
    if mode == "compiled":
        whole = torch.compile(model)
        steps["compiled"] = lambda: step(whole)
        step(whole)
    build_kernels(steps["eager"])
    alone()
    for kind, work in steps.items():
        yield f"{kind} training", f"{name}, batch {batch}", *against_stock(work)
    print(ft.summary(model))


def host() -> Iterator[Row]:
    """The GPU's work is too small to hold the host up."""
    print(torch.cuda.get_device_name(), "with PyTorch", torch.__version__)
    torch.backends.cudnn.benchmark = True
    alone()
    for size in (1, 3):
        for gradients in ("no gradients", "with gradients", "forward and backward"):
            given = [normal(*shape) for shape in ((1, 64, 14, 14), (64, 64, size, size))]
            given = [each.requires_grad_(gradients != "no gradients") for each in given]

            def work(convolve: Any, given: Any = given, goes_back: bool = "backward" in gradients) -> Work:
                if goes_back:
                    return lambda: torch.autograd.grad(result := convolve(*given), given, result)
                return lambda: convolve(*given)

            pytorchs = work(torch.conv2d)
            stock, enabled, direct = race((False, pytorchs), (True, pytorchs), (False, work(ft.conv2d)), waits=False)
            yield "host time, enable", f"{size}×{size}, {gradients}", stock, enabled
            yield "host time, conv2d", f"{size}×{size}, {gradients}", stock, direct


def first(side: str, run: str) -> Iterator[Row]:
    """ResNet-50's first forwards at batch 32. Run 0 goes on to other resolutions, each after the last has compiled."""
    torch.set_grad_enabled(False)
    torch.backends.cudnn.benchmark = side == "benchmark"
    model = network("resnet50", torch.float16).eval()
    goes_on = run == "0" and side != "nothing-cached"
    inputs = [normal(32, 3, size, size) for size in (224, 160, 192, 200, 256, 288, 320, 384)[: 8 if goes_on else 1]]
    alone()
    enabling = seconds(ft.enable) if side.endswith("cached") else 0
    times = []
    for x in inputs:
        times.append(seconds(lambda x=x: model(x)))  # type: ignore[misc]
        if goes_on:
            ft.wait()
            model(x)

    for case in ("no-kernel-cached", "nothing-cached"):
        for measure, taken in (("first forward", times[0]), ("first forward, with enable()", enabling + times[0])):
            yield measure, case, taken if side == "heuristic" else None, taken if side == case else None
    for peer in ("heuristic", "benchmark") if goes_on else ():
        for case, taken in (("median", statistics.median(times[1:])), ("worst", max(times[1:]))):
            own = taken if side == "no-kernel-cached" else None
            yield f"new resolution, against cuDNN's {peer}", case, taken if side == peer else None, own
