"""ResNet-50's 53 convolutions in fp16, by foretune and by PyTorch after cuDNN's search. Needs torchvision."""

import functools
from collections.abc import Callable
from typing import Any

import torch
import torchvision
from timing import replayed_us

import foretune.torch


def convolutions(batch: int) -> list[tuple[Any, ...]]:
    """The arguments of each."""
    network = torchvision.models.resnet50().eval().to("cuda", torch.float16, memory_format=torch.channels_last)
    calls: list[tuple[Any, ...]] = []
    for module in network.modules():
        if isinstance(module, torch.nn.Conv2d):
            module.register_forward_pre_hook(
                lambda own, given: calls.append((torch.randn_like(given[0]), own.weight, None, own.stride, own.padding))
            )
    network(torch.zeros(batch, 3, 224, 224, device="cuda").half().contiguous(memory_format=torch.channels_last))
    return calls


def run_all(convolve: Callable[..., Any], calls: list[tuple[Any, ...]]) -> list[Any]:
    return [convolve(*arguments) for arguments in calls]


@torch.no_grad()  # type: ignore[misc, untyped-decorator, unused-ignore]
def main() -> None:
    torch.backends.cudnn.benchmark = True
    for batch in (1, 32):
        calls = convolutions(batch)
        own, plain = (functools.partial(run_all, each, calls) for each in (foretune.torch.conv2d, torch.conv2d))
        torch.testing.assert_close(own(), plain(), atol=0.03, rtol=0.01)
        print(f"batch {batch}: foretune {replayed_us(own, 2):.0f} µs, PyTorch {replayed_us(plain, 2):.0f} µs")


if __name__ == "__main__":
    main()
