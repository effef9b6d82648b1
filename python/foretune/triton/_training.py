"""Turns sweeps into jobs for the trainer."""

import array
import collections
import hashlib
import math
import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from foretune import _workflow
from foretune._native import InputError
from foretune.triton import _features
from foretune.triton._models import Model, distance, model_name, size_digest, variant_of
from foretune.triton._sweeps import WRONG, Sweep, Trial

MAX_BINARIES = 6
# A further binary must add this much to the mean share of optimum.
MIN_GAIN = 0.0005
# A variant's few sizes do not show all that it needs, so the sweeps of similar ones count too, by this to the power
# of their distance.
NEIGHBOURS_WEIGHT = 0.7
MAX_NEIGHBOURS = 40
# What a configuration that does not compile or fit is taught as. No time is taught as worse.
FAILED_SHARE = 0.2
MAX_REPEATS = 8
# A larger prior, or one that trains for longer, learns its kernels by heart and does worse on others.
PRIOR_SETTINGS: dict[str, float] = {"teachers": 8, "steps": 400, "batch": 64, "scorer_width": 32, "scorer_layers": 1}
PRIOR_SETTINGS |= {"weight_decay": 0.2, "learning_rate": 0.01}
# The roofline's part in a score. The scorers have the rest.
PRIOR_ESTIMATE_WEIGHT, MODEL_ESTIMATE_WEIGHT = 0.5, 0.15
MODEL_SETTINGS = {"teachers": 4, "steps": 300, "weight_decay": 0.3, "learning_rate": 0.01}


class Job(NamedTuple):
    out: Path
    sweeps: list[Sweep]
    features: Callable[[Sweep, list[Trial]], list[_features.Features]]
    notes: dict[str, Any]
    settings: Mapping[str, float]
    is_prior: bool = False


def _request(job: Job, file: Path) -> dict[str, Any]:
    rows: list[tuple[_features.Features, float]] = []
    lengths = []
    for sweep in job.sweeps:
        shares, trials = sweep.shares(), [trial for trial in sweep.trials if trial.outcome not in WRONG]
        targets = (math.log(max(shares.get(trial.label, 0), FAILED_SHARE)) for trial in trials)
        rows += zip(job.features(sweep, trials), targets, strict=True)
        lengths.append(len(trials))
    names = sorted({name for row, _ in rows for name in row})
    names = [name for name in names if any(row.get(name, 0) != rows[0][0].get(name, 0) for row, _ in rows)] or names
    with file.open("wb") as out:
        for row, target in rows:
            array.array("f", [*(row.get(name, 0) for name in names), target]).tofile(out)
    # A kernel that many workloads call must not outweigh the others.
    counts = collections.Counter(sweep.kernel for sweep in job.sweeps)
    repeats = [min(round(max(counts.values()) / counts[sweep.kernel]), MAX_REPEATS) for sweep in job.sweeps]
    weight = PRIOR_ESTIMATE_WEIGHT if job.is_prior else MODEL_ESTIMATE_WEIGHT
    return {
        "features": names,
        "lengths": lengths,
        "repeats": repeats,
        "rows": file,
        "set": [f"{name}={value}" for name, value in job.settings.items()],
        "is_prior": job.is_prior,
        "notes": job.notes | {"features": _features.VERSION, "estimate_weight": weight},
        "out": job.out,
    }


def run(jobs: list[Job]) -> None:
    if jobs:
        with tempfile.TemporaryDirectory() as folder:
            requests = [_request(job, Path(folder, str(i))) for i, job in enumerate(jobs)]
            _workflow.run({"workflow": "rankers", "jobs": requests}, lambda callback, argument: {"value": None})


def train_prior(sweeps: Iterable[Sweep], out: Path, **settings: float) -> None:
    # One that does not fit only gives way to the next, and the best are often beside it, so it is not taught as bad.
    timed = (x._replace(trials=[t for t in x.trials if t.outcome == "ok"]) for x in map(Sweep.unverified, sweeps))
    usable = [sweep for sweep in timed if len(sweep.trials) > 1]
    if not usable:
        raise InputError("no sweep has two configurations with a time")

    def features(sweep: Sweep, trials: list[Trial]) -> list[_features.Features]:
        return _features.for_prior(sweep.call, [trial.facts for trial in trials], sweep.device)

    notes = {"kernels": sorted({sweep.kernel for sweep in usable})}
    run([Job(out, usable, features, notes, PRIOR_SETTINGS | settings, is_prior=True)])


def _covering(shares: list[dict[str, float]], labels: list[str]) -> list[str]:
    """Adds the configuration that helps most, for as long as one helps enough."""
    chosen: list[str] = []
    reached = [0.0] * len(shares)
    while labels and len(chosen) < MAX_BINARIES:
        with_each = {
            label: [max(old, each.get(label, 0)) for old, each in zip(reached, shares, strict=True)] for label in labels
        }
        best = max(labels, key=lambda label: sum(with_each[label]))
        if chosen and sum(with_each[best]) - sum(reached) < MIN_GAIN * sum(max(each.values()) for each in shares):
            break
        chosen.append(best)
        reached = with_each[best]
    return chosen


def _notes_of(sweeps: list[Sweep]) -> dict[str, Any]:
    wrong = {trial.label for sweep in sweeps for trial in sweep.trials if trial.outcome in WRONG}
    measured = [(variant_of(sweep.call), sweep.shares(), size_digest(sweep.call)) for sweep in sweeps]
    variants, winners = [], {}
    for variant in {tuple(each.items()): each for each, _, _ in measured}.values():
        own = [(shares, digest) for each, shares, digest in measured if each == variant]
        near = sorted(((distance(each, variant), shares) for each, shares, _ in measured), key=lambda pair: pair[0])
        weighted = [
            {label: share * NEIGHBOURS_WEIGHT**far for label, share in shares.items()}
            for far, shares in near[: len(own) + MAX_NEIGHBOURS]
        ]
        shortlist = _covering(weighted, sorted({label for shares, _ in own for label in shares} - wrong))
        variants.append({"variant": variant, "shortlist": shortlist})
        for shares, digest in own:
            if timed := [label for label in shortlist if label in shares]:
                winners[digest] = max(timed, key=shares.__getitem__)
    return {"variants": variants, "winners": winners, "wrong": sorted(wrong), "compiler": sweeps[-1].compiler}


def _is_current(file: Path, digest: str) -> bool:
    try:
        return bool(Model(file).notes.get("digest") == digest)
    except InputError:
        return False


def train_models(sweeps: Iterable[Sweep], folder: Path, **settings: float) -> None:
    """Writes a model for each kernel and architecture, unless the one there has learnt the same sweeps."""

    def features(sweep: Sweep, trials: list[Trial]) -> list[_features.Features]:
        return [_features.for_model(sweep.call, trial.label, trial.facts, sweep.device) for trial in trials]

    by_file = collections.defaultdict(list)
    for sweep in sweeps:
        if sweep.shares():
            by_file[folder / model_name(sweep.kernel, sweep.device)].append(sweep)
    jobs = []
    for file, own in by_file.items():
        digest = hashlib.sha256(repr(own).encode()).hexdigest()
        if not _is_current(file, digest):
            jobs.append(Job(file, own, features, _notes_of(own) | {"digest": digest}, MODEL_SETTINGS | settings))
    run(jobs)
