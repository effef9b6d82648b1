"""Tunes the stencil and launches it. Words such as samples=100 go to `tune`."""

import sys

import foretune

tuned = foretune.tune("stencil.toml", **dict(word.split("=", 1) for word in sys.argv[1:]))
print(f"{tuned['model']['geomean']:.3f} of the optimum")
if foretune.has_gpu():
    import torch

    heat, later = torch.zeros(2, 1080, 1920, device="cuda")
    heat[540, 960] = 100
    foretune.Runner("stencil.toml").launch(heat, later, height=1080, width=1920)
    print(f"{later[540, 960]:g} is left")
