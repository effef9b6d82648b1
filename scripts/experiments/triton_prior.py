#!/usr/bin/env python3
"""Trains the prior for Triton, and scores it and the kernels' own models on stored sweeps. It needs no GPU.

train      writes the shipped prior from the training sweeps, with the number of steps that validates best
validate   scores priors on training kernels that each did not see; settings and features are chosen by this
test       scores the shipped prior, and models that saw two thirds of the sizes, on the test sweeps
"""

import argparse
import collections
import statistics
import tempfile
import zlib
from collections.abc import Callable
from pathlib import Path

from triton_workers import ROOT
from triton_workloads import is_held_out

from foretune.triton import _features, _sweeps
from foretune.triton._models import SHIPPED_PRIOR, Model, Ranker, model_name
from foretune.triton._sweeps import WRONG, Sweep
from foretune.triton._training import train_models, train_prior

FOLDS = 4
STEPS = (75, 150, 300, 600)
Shares = dict[str, list[float]]


def share_of(sweep: Sweep, ranking: list[str], tries: int = 1) -> float:
    """One that does not compile or fit gives way to the next."""
    shares = sweep.unverified().shares()
    return max([shares[label] for label in ranking if label in shares][:tries], default=min(shares.values()))


def by_prior(prior: Ranker, sweep: Sweep) -> list[str]:
    scores = prior.scores(_features.for_prior(sweep.call, [trial.facts for trial in sweep.trials], sweep.device))
    return [sweep.trials[i].label for i in sorted(range(len(scores)), key=lambda i: -scores[i])]


def prior_shares(sweeps: list[Sweep], prior_for: Callable[[Sweep], Ranker]) -> Shares:
    shares: Shares = collections.defaultdict(list)
    searched: dict[object, list[str]] = {}
    for sweep in sweeps:
        call, own = sweep.call, sweep.unverified().shares()
        values = ((call["constants"] | call["sizes"]).get(name) for name in call["key"])
        key = sweep.kernel, *values, *(tensor[0] for tensor in call["tensors"].values())
        searched.setdefault(key, sorted(own, key=own.__getitem__, reverse=True))
        ranking = by_prior(prior_for(sweep), sweep)
        shares["The first configuration"].append(share_of(sweep, [trial.label for trial in sweep.trials]))
        shares["Triton's search, reused under its key"].append(share_of(sweep, searched[key]))
        shares["The prior's first"].append(share_of(sweep, ranking))
        shares["The best of the prior's first 3"].append(share_of(sweep, ranking, 3))
    return shares


def model_shares(sweeps: list[Sweep], **settings: float) -> Shares:
    """Every third size of each kernel is unseen, in turn. An unseen type, which the prior would rank, is left out."""
    counts: collections.Counter[str] = collections.Counter()
    thirds = []
    for sweep in sweeps:
        counts[sweep.kernel] += 1
        thirds.append(counts[sweep.kernel] % 3)
    shares = []
    for unseen in range(3):
        with tempfile.TemporaryDirectory() as folder:
            train_models(
                (x for x, third in zip(sweeps, thirds, strict=True) if third != unseen), Path(folder), **settings
            )
            for sweep, third in zip(sweeps, thirds, strict=True):
                file = Path(folder, model_name(sweep.kernel, sweep.device))
                if third == unseen and file.exists() and (listed := (model := Model(file)).shortlist(sweep.call)):
                    facts = {trial.label: trial.facts for trial in sweep.trials if trial.label in listed}
                    shares.append(share_of(sweep, model.ranked(sweep.call, facts, sweep.device) if facts else []))
    return {"A kernel's own model, on unseen sizes": shares}


def validated(sweeps: list[Sweep], **settings: float) -> Shares:
    def fold_of(sweep: Sweep) -> int:
        return zlib.crc32(sweep.kernel.rpartition("_")[0].encode()) % FOLDS

    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, str(fold)) for fold in range(FOLDS)]
        for fold, file in enumerate(files):
            train_prior((sweep for sweep in sweeps if fold_of(sweep) != fold), file, **settings)
        priors = [Ranker(file) for file in files]
    return prior_shares(sweeps, lambda sweep: priors[fold_of(sweep)])


def print_shares(title: str, shares: Shares) -> None:
    print(f"| {title} | Calls | Share of optimum | 5th percentile |\n|---|---|---|---|")
    for name, each in shares.items():
        if each:
            mean, low = statistics.geometric_mean(each), sorted(each)[len(each) // 20]
            print(f"| {name} | {len(each)} | {mean:.3f} | {low:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=("train", "validate", "test"))
    parser.add_argument("--sweeps", type=Path, default=ROOT / "datasets/shipped/triton", help="where the archives are")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="a training setting")
    options = parser.parse_args()
    settings = {name: float(value) for name, value in (each.split("=") for each in options.set)}
    is_test = options.action == "test"
    sweeps = _sweeps.read(options.sweeps / ("test.ftd" if is_test else "training.ftd"))
    sweeps = [each for each in sweeps if is_held_out(each.call["module"]) == is_test and len(each.shares()) > 1]
    doubted = {each.kernel for each in sweeps if any(trial.outcome in WRONG for trial in each.trials)}
    print(f"{len(sweeps)} sweeps. Kernels with a configuration that disagrees: {', '.join(sorted(doubted)) or 'none'}")
    if options.action == "train":
        if "steps" not in settings:
            scores = {}
            for steps in STEPS:
                print_shares(f"{steps} steps", shares := validated(sweeps, steps=steps, **settings))
                scores[steps] = sum(statistics.geometric_mean(each) for each in shares.values())
            settings["steps"] = max(scores, key=scores.__getitem__)
        train_prior(sweeps, SHIPPED_PRIOR, **settings)
        print(f"{SHIPPED_PRIOR} has learnt {len(sweeps)} sweeps of {len({each.kernel for each in sweeps})} kernels")
    elif options.action == "validate":
        print_shares("Training kernels, in folds", validated(sweeps, **settings))
    else:
        prior = Ranker(SHIPPED_PRIOR)
        for library in ("fla", "flag_gems"):
            own = [each for each in sweeps if each.call["module"].startswith(f"{library}.")]
            print_shares(library, prior_shares(own, lambda _: prior) | model_shares(own, **settings))


if __name__ == "__main__":
    main()
