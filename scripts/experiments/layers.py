"""Draws conv2d's training problems from the layers of timm's networks, and prints them for `collect --problems`.

Each layer gets a picture size, a batch, a direction and an epilogue at random. The networks and the shapes of the test
lists are left out.
"""

import argparse
import contextlib
import csv
import random
import sys
from collections.abc import Mapping
from typing import Any

import timm
import torch
from running import ROOT

SIZES = ["c", "h", "w", "k", "r", "s", "pad_h", "pad_w", "stride_h", "stride_w", "dilation_h", "dilation_w", "groups"]
BATCHES = [1, 1, 1, 2, 4, 8, 8, 16, 16, 32, 32, 32, 64, 64, 128, 128, 256, 512]
SCALES = [1, 1, 1, 1, 1, 5 / 7, 6 / 7, 8 / 7, 9 / 7, 12 / 7, 16 / 7]
NETWORKS_PER_FAMILY = 8
MAX_OPERATIONS = 1.5e11
MAX_ELEMENTS = 1.1e8

Layer = dict[str, int]


class Recorder(torch.overrides.TorchFunctionMode):  # type: ignore[misc, unused-ignore]
    def __init__(self) -> None:
        super().__init__()
        self.layers: dict[tuple[int, ...], None] = {}

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is torch.conv2d and len(args) == 7 and all(isinstance(pair, tuple) for pair in args[3:6]):
            picture, weights, _, stride, padding, dilation, groups = args
            layer = *picture.shape[1:], weights.shape[0], *weights.shape[2:], *padding, *stride, *dilation, groups
            self.layers[layer] = None
        return function(*args, **(kwargs or {}))


def layers_of(name: str) -> list[Layer]:
    recorder = Recorder()
    # Some networks read a tensor's values, which the meta device does not have.
    with contextlib.suppress(RuntimeError), torch.device("meta"), torch.no_grad():
        network = timm.create_model(name).eval()
        with recorder:
            network(torch.empty(1, *network.default_cfg["input_size"]))
    return [dict(zip(SIZES, layer, strict=True)) for layer in recorder.layers]


def test_layers() -> list[dict[str, str]]:
    lists = [(ROOT / f"datasets/shipped/conv2d/{name}.csv").read_text().splitlines() for name in ("test", "networks")]
    return [row for lines in lists for row in csv.DictReader(line for line in lines if not line.startswith("#"))]


def shape_of(layer: Mapping[str, object]) -> tuple[str, ...]:
    return tuple(str(layer.get(size, 1)) for size in SIZES)


def networks(chance: random.Random) -> list[str]:
    tested = {layer.get("network", "").replace("_", "") for layer in test_layers()}
    names = []
    for family in timm.list_modules():
        members = timm.list_models(module=family, exclude_filters=["*giant*", "*huge*", "*gigantic*", "*enormous*"])
        others = [name for name in members if name.replace("_", "") not in tested]
        names += chance.sample(others, min(NETWORKS_PER_FAMILY, round(len(others) ** 0.5)))
    return names


def draw(layer: Layer, chance: random.Random) -> dict[str, int | str]:
    scale = chance.choice(SCALES)
    sizes = layer | {side: max(round(layer[side] * scale), layer[taps]) for side, taps in ("hr", "ws")}
    outputs = sizes["h"] * sizes["w"] * sizes["k"] / (sizes["stride_h"] * sizes["stride_w"])
    operations = 2 * outputs * sizes["r"] * sizes["s"] * sizes["c"] / sizes["groups"]
    elements = outputs + sizes["h"] * sizes["w"] * sizes["c"]
    batch = chance.choice(BATCHES)
    while batch > 1 and (batch * operations > MAX_OPERATIONS or batch * elements > MAX_ELEMENTS):
        batch //= 2
    direction = chance.choice(["forward"] * 3 + ["backward_data", "backward_weights"])
    is_fused = direction == "forward" and chance.random() < 0.25
    activation = chance.choice(["relu"] * 3 + ["silu", "none"]) if is_fused else "none"
    epilogue = {"bias": is_fused, "residual": is_fused and chance.random() < 0.3, "relu": activation == "relu"}
    words = {"direction": direction, "activation": "none" if activation == "relu" else activation}
    return {"n": batch, **sizes, **{name: int(is_on) for name, is_on in epilogue.items()}, **words}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    chance = random.Random(options.seed)
    layers = [layer for name in networks(chance) for layer in layers_of(name)]
    problems = [draw(layer, chance) for layer in chance.choices(layers, k=options.count)]
    writer = csv.DictWriter(sys.stdout, list(problems[0]), lineterminator="\n")
    writer.writeheader()
    tested = set(map(shape_of, test_layers()))
    writer.writerows(problem for problem in problems if shape_of(problem) not in tested)


if __name__ == "__main__":
    main()
