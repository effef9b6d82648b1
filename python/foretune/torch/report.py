"""Says where the convolutions ran."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import torch

from foretune._call import call

# A transposed convolution is the gradient of an ordinary one, and the other way round.
PASSES = {"forward": "forward", "backward_data": "input gradient", "backward_weights": "weight gradient"}
TRANSPOSED_PASSES = PASSES | {"forward": "input gradient", "backward_data": "forward"}
FORM = "k c r s stride_h stride_w dilation_h dilation_w groups".split()


@dataclass(frozen=True)
class SummaryRow:
    """The calls of one convolution that ran in one place for one reason."""

    layers: tuple[str, ...]
    convolution: str
    step: str
    ran_on: str
    calls: int
    reason: str


@dataclass(frozen=True)
class Summary:
    """It prints as a table. `uncounted` are the calls of convolutions beyond the first 4,096 distinct ones."""

    rows: list[SummaryRow] = field(default_factory=list)
    uncounted: int = 0

    def calls(self, ran_on: str) -> int:
        """On "foretune", or on "PyTorch"."""
        return sum(row.calls for row in self.rows if row.ran_on == ran_on)

    def __str__(self) -> str:
        if not self.rows:
            return "No convolution on a GPU has come to foretune: it is not enabled, or its native part is compiling."
        table = [("layers", "convolution", "step", "ran on", "calls", "why")]
        for row in self.rows:
            layers = row.layers[0] + f" and {len(row.layers) - 1} more" * (len(row.layers) > 1) if row.layers else ""
            table.append((layers, row.convolution, row.step, row.ran_on, str(row.calls), row.reason))
        first = 0 if any(row.layers for row in self.rows) else 1
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ["  ".join(map(str.ljust, cells[first:], widths[first:])).rstrip() for cells in table]
        total = f"{self.calls('foretune'):,} calls ran on foretune, and {self.calls('PyTorch'):,} on PyTorch."
        return "\n".join([*lines, total + f" {self.uncounted:,} more were not counted." * (self.uncounted > 0)])


def _described(entry: dict[str, Any]) -> str:
    sizes = entry["sizes"]
    if sizes["r"] == 0:
        return "other"
    channels = "{k}→{c} transposed" if entry["transposed"] else "{c}→{k}"
    words = [f"{{n}}×{{h}}×{{w}} {channels} {{r}}×{{s}}".format(**sizes)]
    for name, usual in (("stride", 1), ("pad", 0), ("dilation", 1)):
        pair = sizes[f"{name}_h"], sizes[f"{name}_w"]
        if pair != (usual, usual):
            words.append(f"{name} {'×'.join(map(str, dict.fromkeys(pair)))}")
    words += [f"groups {sizes['groups']}"] * (sizes["groups"] > 1)
    words += [f"+{part}" for part in ("bias", "residual") if entry[part]]
    return " ".join(words + [f"+{entry['activation']}"] * (entry["activation"] != "none"))


def _forms(model: torch.nn.Module) -> Iterator[tuple[str, tuple[int, ...]]]:
    for name, layer in model.named_modules():
        if isinstance(layer, torch.nn.Conv2d | torch.nn.ConvTranspose2d):
            k, c = (layer.out_channels, layer.in_channels)[:: -1 if layer.transposed else 1]
            yield name, (layer.transposed, k, c, *layer.kernel_size, *layer.stride, *layer.dilation, layer.groups)


def summary(model: torch.nn.Module | None = None, reset: bool = False) -> Summary:
    """Where each convolution has run under `enable` or `fuse`, and why. Replays of a CUDA graph are not counted.

    With a `model`, each row names its layers that have the row's channels, filter, stride, dilation and groups. With
    `reset`, counting starts again afterwards.
    """
    tally = call("read_tally", {"resets": reset})
    forms = list(_forms(model)) if model is not None else []
    rows = []
    for entry in tally["convolutions"]:
        form = (entry["transposed"], *(entry["sizes"][name] for name in FORM))
        layers = tuple(name for name, other in forms if other == form)
        step = (TRANSPOSED_PASSES if entry["transposed"] else PASSES)[entry["direction"]]
        for is_own, reason, calls in entry["places"]:
            rows.append(SummaryRow(layers, _described(entry), step, "foretune" if is_own else "PyTorch", calls, reason))
    return Summary(rows, tally["untallied"])
