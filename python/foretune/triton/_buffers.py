"""Copies of the memory that a launch may write, so that trials leave no trace."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

import torch

from foretune.triton._arguments import tensors_in
from foretune.triton._launch import Candidate, Launch


def _bytes_of(tensor: Any) -> Any:
    """All from its first element to its last. Autograd does not see writes to this view, as it sees no kernel's."""
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    width = tensor.element_size()
    view = torch.empty(0, dtype=torch.uint8, device=tensor.device)
    return view.set_(tensor.untyped_storage(), tensor.storage_offset() * width, ((last + 1) * width,))


def torch_tensors(value: Any) -> list[Any] | None:
    """Those in an argument that have elements, or None if it holds memory of another kind."""
    tensors = [getattr(each, "base", each) for each in tensors_in(value)]  # triton.reinterpret wraps a tensor
    if any(type(each) not in (torch.Tensor, torch.nn.Parameter) or each.is_pinned() for each in tensors):
        return None
    return [each for each in tensors if each.numel() > 0]


def written_by(launch: Launch, candidates: Iterable[Candidate]) -> list[str]:
    """The arguments that the candidates or their hooks may write."""
    tuner = launch.autotuner
    names = {*tuner.reset_to_zero, *tuner.restore_value}
    for each in candidates:
        if each.reading.written is None or each.config.pre_hook or tuner.user_defined_pre_hook:
            return list(launch.values)
        names |= each.reading.written
    return [name for name in launch.values if name in names]


class Saved:
    def __init__(self, views: list[Any]) -> None:
        self._copies = [(view, view.clone()) for view in views]

    def restore(self) -> None:
        for view, copy in self._copies:
            view.copy_(copy)


@contextlib.contextmanager
def preserved(launch: Launch, names: Iterable[str], max_bytes: float) -> Iterator[Saved | None]:
    """Restores these arguments at the end. It gives None, and restores nothing, if they cannot be copied."""
    tensors = torch_tensors([launch.values[name] for name in names])
    views = [_bytes_of(each) for each in tensors or ()]
    saved = None
    if tensors is not None and sum(map(len, views)) <= max_bytes:
        with contextlib.suppress(torch.OutOfMemoryError):
            saved = Saved(views)
    try:
        yield saved
    finally:
        if saved is not None:
            saved.restore()
