"""Turns foretune on and off in Triton."""

import contextlib
import os
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from foretune._native import InputError
from foretune.triton._models import Prior, prior_among
from foretune.triton._summary import Account, Summary

if TYPE_CHECKING:
    from foretune.triton._learning import Sweeper
    from foretune.triton._running import Patch

Folder = str | os.PathLike[str]
VERSIONS = ("3.5", "3.6", "3.7", "3.8", "3.9")


@dataclass
class _State:
    patch: "Patch | None" = None
    accounts: list[Account] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


_state = _State()


def _knows_this_triton() -> bool:
    import triton

    if ".".join(triton.__version__.split(".")[:2]) in VERSIONS:
        return True
    _state.notes.append(f"foretune knows Triton {', '.join(VERSIONS)}, and leaves Triton {triton.__version__} alone")
    warnings.warn(_state.notes[-1], stacklevel=3)
    return False


def _patch_for(tries: int, folders: list[Path], prior: Prior, sweeper: "Sweeper | None" = None) -> "Patch":
    # These import parts of Triton that another version may lack.
    from foretune.triton._choosing import Settings
    from foretune.triton._running import Patch

    return Patch(Settings(tries, folders, prior, sweeper, _state.accounts))


def _switch_to(patch: "Patch | None") -> None:
    if _state.patch is not None:
        _state.patch.undo()
    _state.patch = patch
    if patch is not None:
        patch.apply()


def enable(tries: int = 3, models: Folder | Iterable[Folder] | None = None) -> None:
    """Has every autotuned kernel in the process skip its search, whether it is imported before or after.

    A kernel with a model in one of the folders `models` is not timed at all. For any other, the prior's best `tries`
    configurations are compiled together and timed. With `tries=1` nothing is timed, and the choice follows from the
    arguments alone. A second call replaces the first.
    """
    if type(tries) is not int or tries < 1:
        raise InputError(f"tries is {tries!r}; it must be a whole number, and at least 1")
    folders = [Path(each).absolute() for each in ([models] if isinstance(models, str | os.PathLike) else models or ())]
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"{folder} is no folder; `learning` makes one with models in it")
    prior = prior_among(folders)
    _state.accounts, _state.notes = [], []
    _switch_to(_patch_for(tries, folders, prior) if _knows_this_triton() else None)


def disable() -> None:
    """Gives the search back to Triton, and takes foretune's choices out of its caches."""
    _switch_to(None)


@contextlib.contextmanager
def sweeping(sweeper: "Sweeper") -> Iterator[None]:
    earlier = _state.patch
    _switch_to(_patch_for(1, [], prior_among([]), sweeper))
    try:
        yield
    finally:
        _switch_to(earlier)


@contextlib.contextmanager
def learning(folder: Folder) -> Iterator[None]:
    """Sweeps the autotuned kernels that run inside it, and leaves a model of each in `folder` at its end.

    Each sweep is stored as it finishes, so the same code resumes after an interruption, and more sizes can be added.
    """
    if Path(folder).is_file():
        raise InputError(f"{folder} is a file, and models need a folder")
    if not _knows_this_triton():
        yield
        return
    from foretune.triton._learning import DATABASE, Sweeper

    sweeper = Sweeper(Path(folder, DATABASE).absolute())
    with sweeping(sweeper):
        yield
    sweeper.train()


def summary() -> Summary:
    """For each kernel since `enable`: who chose, what, and the time saved."""
    return Summary([each.summary for each in _state.accounts], list(_state.notes))
