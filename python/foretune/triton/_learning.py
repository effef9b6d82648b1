"""Sweeps each launch of a size that the folder's database lacks."""

import contextlib
import fcntl
import math
from collections.abc import Callable, Iterator
from pathlib import Path

import torch

from foretune.triton import _sweeps, _training
from foretune.triton._buffers import Saved, preserved, torch_tensors, written_by
from foretune.triton._compiling import Binaries
from foretune.triton._launch import Candidate, Launch
from foretune.triton._models import size_digest
from foretune.triton._portfolio import best_first
from foretune.triton._summary import Account
from foretune.triton._sweeps import WRONG, Sweep, Trial
from foretune.triton._timing import is_capturing, timer_for
from foretune.triton._verifying import verify

DATABASE = "measurements.db"
# Those within this much of the best are timed twice more, and keep their median.
CONTENDERS = 1.15


class Sweeper:
    def __init__(self, database: Path, wants: Callable[[Launch], bool] = lambda launch: True) -> None:
        self._database, self._folder, self._wants = database, database.parent, wants
        self._folder.mkdir(parents=True, exist_ok=True)
        self._known = {self._key(each.kernel, each.device["name"], each.call): each for each in self.stored()}

    @staticmethod
    def _key(kernel: str, device: str, described: dict[str, object]) -> object:
        return kernel, device, size_digest(described)

    def stored(self) -> list[Sweep]:
        file = self._database
        return _sweeps.read(file) if file.exists() and file.stat().st_size else []

    def train(self) -> None:
        _training.train_models(self.stored(), self._folder)

    def __call__(self, launch: Launch, binaries: Binaries, account: Account) -> list[Candidate]:
        key = self._key(launch.source.identity, launch.device["name"], launch.described)
        if key not in self._known:
            if is_capturing() or not self._wants(launch):
                return []
            try:
                sweep = self._sweep(launch, binaries, account)
            except MemoryError:
                account.note(
                    "some sizes were not swept, since there was no memory for copies of their buffers", warns=True
                )
                return []
            _sweeps.add(self._database, sweep)
            self._known[key] = sweep
        labels = best_first(self._known[key].shares())
        return [launch.candidates[label] for label in labels if label in launch.candidates]

    @contextlib.contextmanager
    def _turn(self, launch: Launch) -> Iterator[None]:
        """Processes that share a folder and a GPU compile side by side, and take turns to time."""
        gpu = torch.cuda.get_device_properties(launch.gpu).uuid if torch.cuda.is_initialized() else "host"
        with (self._folder / f".turn-{gpu}").open("w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    def _sweep(self, launch: Launch, binaries: Binaries, account: Account) -> Sweep:
        everyone = list(launch.candidates.values())
        facts = [each.facts | {"position": i} for i, each in enumerate(everyone)]
        runnable = binaries.build(launch, everyone)
        names = written_by(launch, runnable)
        can_copy = torch_tensors([launch.values[name] for name in names]) is not None
        with self._turn(launch), preserved(launch, names, math.inf) as saved:
            if saved is None and can_copy:
                raise MemoryError
            try:
                failures = _failures(launch, runnable, names, saved, account)
            except torch.OutOfMemoryError as error:
                raise MemoryError from error
            times = _times(launch, runnable, saved)
        account.summary.timings += len(times)
        trials = []
        for each, own in zip(everyone, facts, strict=True):
            time = times.get(each.label, math.inf)
            refusal = "does_not_fit" if binaries.error_of(each) in (None, "OutOfResources") else "compile_error"
            outcome = failures.get(each.label, "ok" if 0 < time < math.inf else refusal)
            trials.append(Trial(each.label, outcome, time if outcome == "ok" else 0, own))
            if outcome in WRONG:
                own["time_us"] = time if time < math.inf else 0
                account.note(f"{each.label} gives another result than the others, and is never chosen", warns=True)
        return Sweep(launch.source.identity, launch.device, launch.compiler, launch.described, trials)


def _failures(
    launch: Launch, candidates: list[Candidate], names: list[str], saved: Saved | None, account: Account
) -> dict[str, str]:
    if saved is None or launch.source.writes_elsewhere:
        account.note("it writes memory that foretune cannot copy, so it is neither verified nor restored", warns=True)
        return {}
    failures, is_verified = verify(launch, candidates, names, saved)
    if not is_verified:
        account.note("no result is that of most configurations, so they are not verified", warns=True)
    return failures


def _times(launch: Launch, candidates: list[Candidate], saved: Saved | None) -> dict[str, float]:
    runs: dict[str, list[float]] = {each.label: [] for each in candidates}
    with timer_for(launch) as time_us:
        for _ in range(3):
            for each in candidates:
                runs[each.label].append(time_us(each.config))
                if saved:
                    saved.restore()
            best = min((min(each) for each in runs.values()), default=0)
            candidates = [each for each in reversed(candidates) if min(runs[each.label]) <= CONTENDERS * best]
    return {label: sorted(each)[len(each) // 2] for label, each in runs.items()}
