#!/usr/bin/env python3
"""Trains the prior for Triton, and scores it and the kernels' own models on stored sweeps. It needs no GPU.

costs      fits the roofline's costs to the training sweeps, and prints them
train      writes the shipped prior from the training sweeps
validate   scores priors on training kernels that each did not see; settings and features are chosen by this
test       scores the shipped prior, and models that saw two thirds of the sizes, on the test sweeps
"""

import argparse
import collections
import itertools
import math
import statistics
import tempfile
import zlib
from collections.abc import Callable
from pathlib import Path

from running import print_row
from triton_workers import ROOT
from triton_workloads import is_held_out

from foretune.triton import _features, _sweeps
from foretune.triton._estimate import COSTS, Costs, estimate, occupancy_of
from foretune.triton._models import SHIPPED_PRIOR, Model, Prior, model_name, size_digest
from foretune.triton._portfolio import best_first, spread
from foretune.triton._sweeps import WRONG, Sweep
from foretune.triton._tiles import Work
from foretune.triton._training import train_models, train_prior

FOLDS = 5
Shares = dict[str, list[float]]


def share_of(sweep: Sweep, ranking: list[str], tries: int = 1) -> float:
    """One that does not compile or fit gives way to the next."""
    shares = sweep.unverified().shares()
    return max([shares[label] for label in ranking if label in shares][:tries], default=min(shares.values()))


def by_prior(prior: Prior, sweep: Sweep) -> list[str]:
    """In the order of a race's tries, of which one that does not compile or fit takes none."""
    facts, shares = {trial.label: trial.facts for trial in sweep.trials}, sweep.unverified().shares()
    opinions = {label: x for label, x in prior.opinions(sweep.call, facts, sweep.device).items() if label in shares}
    return [label for label, _ in itertools.islice(spread(opinions, facts), 3)]


def fitted_costs(sweeps: list[Sweep]) -> Costs:
    """By coordinate descent from today's, on the error in the order of each sweep's contenders."""
    counts, cases = collections.Counter(sweep.kernel for sweep in sweeps), []
    for sweep in sweeps:
        shares = sweep.shares()
        works = {x.label: (Work(*x.facts["work"]), x.facts) for x in sweep.trials if x.label in shares}
        rows = [(w, occupancy_of(w, facts, sweep.device), max(shares[x], 0.2)) for x, (w, facts) in works.items()]
        cases.append((rows, _features.bytes_of(sweep.call), counts[sweep.kernel] ** -0.7))

    def loss(costs: Costs) -> float:
        total = 0.0
        for rows, size, weight in cases:
            times = [(estimate(work, held, size, costs).total_us, share) for work, held, share in rows]
            least = min(times)[0]
            weights = [max(share, least / time) ** 2.5 for time, share in times]
            errors = [math.log(time * share) for time, share in times]
            offset = statistics.fmean(errors, weights)
            total += weight * statistics.fmean([math.hypot(error - offset, 0.05) for error in errors], weights)
        return total

    best, least = COSTS, loss(COSTS)
    for factor, name in itertools.product((1.5, 1 / 1.5, 1.2, 1 / 1.2), Costs._fields):
        tried = best._replace(**{name: float(f"{getattr(best, name) * factor:.2g}")})
        if (error := loss(tried)) < 0.999 * least:
            best, least = tried, error
    return best


def prior_shares(sweeps: list[Sweep], prior_for: Callable[[Sweep], Prior]) -> Shares:
    shares: Shares = collections.defaultdict(list)
    searched: dict[object, list[str]] = {}
    for sweep in sweeps:
        call, own = sweep.call, sweep.unverified().shares()
        values = ((call["constants"] | call["sizes"]).get(name) for name in call["key"])
        key = sweep.kernel, *values, *(tensor[0] for tensor in call["tensors"].values())
        searched.setdefault(key, best_first(own))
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


def remeasured_shares(sweeps: list[Sweep], again: list[Sweep]) -> Shares:
    second = {(each.kernel, size_digest(each.call)): each.shares() for each in again}
    pairs = ((sweep, second.get((sweep.kernel, size_digest(sweep.call)))) for sweep in sweeps)
    shares = [share_of(sweep, best_first(own)) for sweep, own in pairs if own]
    return {"The winner of a second sweep": shares}


def validated(sweeps: list[Sweep], **settings: float) -> Shares:
    def fold_of(sweep: Sweep) -> int:
        return zlib.crc32(sweep.kernel.rpartition("_")[0].encode()) % FOLDS

    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, str(fold)) for fold in range(FOLDS)]
        for fold, file in enumerate(files):
            train_prior((sweep for sweep in sweeps if fold_of(sweep) != fold), file, **settings)
        priors = [Prior(file) for file in files]
    return prior_shares(sweeps, lambda sweep: priors[fold_of(sweep)])


def print_shares(title: str, shares: Shares) -> None:
    print_row([title, "Calls", "Share of optimum", "5th percentile"], is_header=True)
    for name, each in shares.items():
        if each:
            mean, low = statistics.geometric_mean(each), sorted(each)[len(each) // 20]
            print_row([name, len(each), f"{mean:.3f}", f"{low:.2f}"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=("costs", "train", "validate", "test"))
    parser.add_argument("--sweeps", type=Path, default=ROOT / "datasets/shipped/triton", help="where the archives are")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="a training setting")
    options = parser.parse_args()
    settings = {name: float(value) for name, value in (each.split("=") for each in options.set)}
    is_test = options.action == "test"
    sweeps = _sweeps.read(options.sweeps / ("test.ftd" if is_test else "training.ftd"))
    sweeps = [each for each in sweeps if is_held_out(each.call["module"]) == is_test and len(each.shares()) > 1]
    doubted = {each.kernel for each in sweeps if any(trial.outcome in WRONG for trial in each.trials)}
    print(f"{len(sweeps)} sweeps. Kernels with a configuration that disagrees: {', '.join(sorted(doubted)) or 'none'}")
    if options.action == "costs":
        print(fitted_costs(sweeps))
    elif options.action == "train":
        train_prior(sweeps, SHIPPED_PRIOR, **settings)
        print(f"{SHIPPED_PRIOR} has learnt {len(sweeps)} sweeps of {len({each.kernel for each in sweeps})} kernels")
    elif options.action == "validate":
        print_shares("Training kernels, in folds", validated(sweeps, **settings) | model_shares(sweeps))
    else:
        prior = Prior(SHIPPED_PRIOR)
        for library in ("fla", "flag_gems"):
            own = [each for each in sweeps if each.call["module"].startswith(f"{library}.")]
            shares = prior_shares(own, lambda _: prior) | model_shares(own, **settings)
            print_shares(library, shares | remeasured_shares(own, _sweeps.read(options.sweeps / "remeasured.ftd")))


if __name__ == "__main__":
    main()
