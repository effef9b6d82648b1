"""Guided search beside Kernel Tuner's strategies, on replays of that tuner's caches. Needs kernel_tuner, and for its
Bayesian optimisation scikit-learn and scikit-optimize.

Usage: guided_search.py CACHE... [--seeds 20] [--strategies guided random_sample ...]
"""

import argparse
import json
import statistics
import tempfile
from pathlib import Path

import kernel_tuner_peer
from running import WORK, foretune, print_row

BUDGETS = (100, 200, 400)


def guided_shares(cache: Path, seed: int) -> list[float]:
    recording = WORK / f"{cache.name}.db"
    if not recording.exists():
        foretune("import", cache, "--db", recording, "--kernel", "cache", "--device", "recorded")
    optimum_us = 1000 * kernel_tuner_peer.best_time(kernel_tuner_peer.read_cache(cache)["cache"].values())
    shares = []
    with tempfile.TemporaryDirectory() as folder:
        for budget in BUDGETS:
            search = ("--search", "guided", "--measurements", budget, "--seed", seed)
            result = foretune("collect", "cache", "--replay", recording, "--db", f"{folder}/{budget}.db", *search)
            shares.append(optimum_us / result["best"][0]["time_us"])
    return shares


def shares_of(cache: Path, strategy: str, seed: int) -> list[float]:
    kept = WORK / "search" / f"{cache.name}.{strategy}.{seed}.json"
    if not kept.exists():
        kept.parent.mkdir(parents=True, exist_ok=True)
        is_ours = strategy == "guided"
        found = guided_shares(cache, seed) if is_ours else kernel_tuner_peer.shares(cache, strategy, seed, BUDGETS)
        kept.write_text(json.dumps(found))
    return list(json.loads(kept.read_text()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("caches", nargs="+", type=Path)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--strategies", nargs="+", default=["guided", *kernel_tuner_peer.STRATEGIES])
    options = parser.parse_args()
    print_row(["Cache", "Strategy", *BUDGETS], is_header=True)
    for cache in options.caches:
        for strategy in options.strategies:
            runs = [shares_of(cache, strategy, seed) for seed in range(options.seeds)]
            print_row([cache.name, strategy, *(f"{statistics.mean(each):.3f}" for each in zip(*runs, strict=True))])


if __name__ == "__main__":
    main()
