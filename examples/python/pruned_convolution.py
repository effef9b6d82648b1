"""A 2-D convolution whose filters are pruned to 2:4, as a product of its windows on sparse tensor cores."""

import functools

import torch
from timing import replayed_us
from torch import Tensor
from torch.nn import functional

import foretune.torch


def convolve(image: Tensor, filters: foretune.torch.Sparse24Weights, side: int) -> Tensor:
    """The image and the result are [n, h, w, channels]. A 1 by 1 filter's windows are the image itself."""
    if side > 1:
        padded = functional.pad(image, (0, 0, *[side // 2] * 4))
        image = padded.unfold(1, side, 1).unfold(2, side, 1).movedim(3, -1).flatten(3)
    return foretune.torch.sparse24_gemm(image, filters)


def main() -> None:
    torch.backends.cudnn.benchmark = True
    for channels, side in ((2048, 1), (512, 3)):
        image = torch.randn(32, 7, 7, channels, device="cuda").half()
        filters = foretune.torch.prune_to_2_of_4(torch.randn(512, side, side, channels, device="cuda").half() / 64)
        own = functools.partial(convolve, image, foretune.torch.Sparse24Weights(filters.flatten(1)), side)
        plain = functools.partial(torch.conv2d, image.movedim(3, 1), filters.movedim(3, 1), padding=side // 2)
        torch.testing.assert_close(own().movedim(3, 1), plain(), atol=0.01, rtol=0.01)
        print(f"{side} by {side}: foretune {replayed_us(own):.1f} µs, PyTorch, dense, {replayed_us(plain):.1f} µs")


if __name__ == "__main__":
    main()
