"""A 2-D convolution whose filters are pruned to 2:4 along the channels, on sparse tensor cores."""

import functools

import torch
from timing import replayed_us

import foretune.torch


def main() -> None:
    torch.backends.cudnn.benchmark = True
    for channels, side in ((2048, 1), (512, 3)):
        image = torch.randn(32, 7, 7, channels, device="cuda").half().movedim(3, 1)
        filters = torch.randn(512, side, side, channels, device="cuda").half() / 64
        filters = foretune.torch.prune_to_2_of_4(filters).movedim(3, 1)
        prepared = foretune.torch.Sparse24Filters(filters)
        own = functools.partial(foretune.torch.sparse24_conv2d, image, prepared, padding=side // 2)
        plain = functools.partial(torch.conv2d, image, filters, padding=side // 2)
        torch.testing.assert_close(own(), plain(), atol=0.01, rtol=0.01)
        print(f"{side} by {side}: foretune {replayed_us(own):.1f} µs, PyTorch, dense, {replayed_us(plain):.1f} µs")


if __name__ == "__main__":
    main()
