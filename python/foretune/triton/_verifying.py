"""With no reference to hold them to, a launch's configurations are held to each other."""

from typing import Any

import torch

from foretune.triton._arguments import bits_of
from foretune.triton._buffers import Saved, torch_tensors
from foretune.triton._launch import REFUSALS, Candidate, Launch

# More different results than this are not kept. The kernel's output then depends on its configuration.
MAX_RESULTS = 6
Result = dict[tuple[str, int], Any]


def _tolerance(launch: Launch, candidates: list[Candidate]) -> float:
    """Of an error against the whole tensor, from the coarsest type. A product of fp32 tiles is rounded to TF32."""
    types = [name for name, *_ in launch.described["tensors"].values() if "float" in name or "fp" in name]
    if any(bits_of(name) == 8 for name in types):
        return 0.1
    if "bfloat16" in types:
        return 0.02
    return 0.005 if "float16" in types or any(each.reading.work.dots for each in candidates) else 0.001 * bool(types)


def _agree(one: Any, other: Any, tolerance: float, where_both_wrote: bool) -> bool:
    if torch.equal(one, other):
        return True
    if not one.is_floating_point():
        return bool((one != other).sum() <= tolerance * one.numel())  # rounding can tip an index or a quantised value
    one, other = (each if each.dtype == torch.float64 else each.float() for each in (one, other))
    numbers = one.isfinite() & other.isfinite()
    gaps = (one.isnan() | other.isnan()) if where_both_wrote else (one.isnan() & other.isnan())
    error, scale = ((one - other).where(numbers, 0).abs(), torch.maximum(one.abs(), other.abs()).where(numbers, 0))
    largest = scale.max().clamp_min(1e-30)
    is_close = ((error / largest).norm() <= tolerance * (scale / largest).norm()) & (
        error.max() <= 5 * tolerance * largest
    )
    return bool(is_close & (numbers | gaps | (one == other)).all())


def _are_parts_of_one_sum(one: Any, other: Any, tolerance: float) -> bool:
    """A kernel may leave a partial sum for each tile, which its caller adds up. Larger tiles then fill fewer places."""
    if not one.is_floating_point():
        return False
    one, other = (each.double().nan_to_num(0) for each in (one, other))

    def places(tensor: Any, axis: int) -> int:
        return int(tensor.movedim(axis, 0).reshape(tensor.shape[axis], -1).any(1).sum())

    axes = (axis for axis in range(one.dim()) if places(one, axis) != places(other, axis))
    return any(_agree(one.sum(axis), other.sum(axis), tolerance, False) for axis in axes)


class _Results:
    """Different results, each with the configurations that gave it."""

    def __init__(self, tolerance: float) -> None:
        self._tolerance = tolerance
        self.groups: list[tuple[Result, list[str]]] = []

    def agree(self, one: Result, other: Result, where_both_wrote: bool = False) -> bool:
        return all(
            _agree(one[name], other[name], self._tolerance, where_both_wrote)
            or _are_parts_of_one_sum(one[name], other[name], self._tolerance)
            for name in one
        )

    def add(self, label: str, result: Result) -> None:
        labels = next((labels for kept, labels in self.groups if self.agree(kept, result)), None)
        if labels is not None:
            labels.append(label)
        elif len(self.groups) < MAX_RESULTS:
            self.groups.append(({name: tensor.clone() for name, tensor in result.items()}, [label]))

    def is_part_of_another(self, result: Result) -> bool:
        def gaps(each: Result) -> int:
            return sum(int(tensor.float().isnan().sum()) for tensor in each.values() if tensor.is_floating_point())

        return any(gaps(other) < gaps(result) and self.agree(result, other, True) for other, _ in self.groups)


def _run_once(launch: Launch, candidate: Candidate, outputs: list[Any]) -> None:
    """From the state in which a search would launch it, with NaN in what it only writes."""
    tuner, config = launch.autotuner, candidate.config
    named = launch.named | config.all_kwargs()
    for tensor in outputs:
        tensor.fill_(float("nan"))
    if config.pre_hook is not None:
        config.pre_hook(named)
    tuner.pre_hook(named, reset_only=True)
    tuner.fn.run(*launch.args, **launch.kwargs, **config.all_kwargs())


def _outputs(launch: Launch, candidates: list[Candidate], tensors: Result) -> list[Any]:
    """Those that no configuration reads, by any name. One that is all zeros may have been cleared on purpose."""
    if any(each.reading.read is None for each in candidates):
        return []
    only_written = {name for each in candidates for name in each.reading.written or ()}
    only_written -= {name for each in candidates for name in each.reading.read or ()}
    inputs = {each.untyped_storage().data_ptr() for (name, _), each in tensors.items() if name not in only_written}
    outputs = (each for each in tensors.values() if each.untyped_storage().data_ptr() not in inputs)
    return [each for each in outputs if each.is_floating_point() and 0 not in each.stride() and each.float().any()]


def verify(launch: Launch, candidates: list[Candidate], names: list[str], saved: Saved) -> tuple[dict[str, str], bool]:
    """Returns the outcome of each that failed, and whether most of the others agree. `names` may be written."""
    everything = {
        (name, i): tensor.data
        for name, value in launch.values.items()
        for i, tensor in enumerate(torch_tensors(value) or ())
    }
    tensors = {key: tensor for key, tensor in everything.items() if key[0] in names}
    outputs = _outputs(launch, candidates, everything)
    results, failures = _Results(_tolerance(launch, candidates)), {}
    for each in candidates:
        try:
            _run_once(launch, each, outputs)
            results.add(each.label, tensors)
        except REFUSALS:
            failures[each.label] = "does_not_fit"
        finally:
            saved.restore()
    whole = []
    for result, labels in results.groups:
        if results.is_part_of_another(result):
            failures |= dict.fromkeys(labels, "incomplete_output")
        else:
            whole.append(labels)
    rest = [each.label for each in candidates if each.label not in failures]
    most = max(whole, key=len, default=[])
    if 2 * len(most) <= len(rest):
        return failures, not rest
    return failures | {label: "wrong_result" for label in rest if label not in most}, True
