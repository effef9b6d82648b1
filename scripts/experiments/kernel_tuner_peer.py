"""Runs Kernel Tuner's search strategies on one of its caches, in its simulation mode and with their default options."""

import gzip
import json
import lzma
import random
import tempfile
import warnings
from functools import cache
from pathlib import Path
from typing import Any

import kernel_tuner
import numpy as np
from constraint import FunctionConstraint

# These plan for their budget, so each budget is a run of its own.
PLANNING = ("simulated_annealing", "dual_annealing")
STRATEGIES = (
    *PLANNING,
    *"""random_sample genetic_algorithm greedy_ils greedy_mls ordered_greedy_mls mls pso diff_evo hybrid_vndx
    adaptive_tabu_greywolf firefly_algorithm basinhopping bayes_opt""".split(),
)


@cache
def read_cache(file: Path) -> Any:
    """With only the parameters and the time of each entry, which makes a run start sooner."""
    text = {".gz": gzip.decompress, ".xz": lzma.decompress}.get(file.suffix, bytes)(file.read_bytes()).decode().strip()
    whole = json.loads(text[:-1] + "}}" if text.endswith(",") else text)  # an interrupted run leaves it open
    whole.setdefault("problem_size", [1])
    keys = [*whole["tune_params_keys"], "time"]
    entries = whole.pop("cache")  # Kernel Tuner expects them last
    whole["cache"] = {name: {key: entry[key] for key in keys} for name, entry in entries.items()}
    return whole


def best_time(entries: Any) -> float:
    return float(min((entry["time"] for entry in entries if isinstance(entry.get("time"), float)), default="inf"))


def measured_in_turn(recorded: Any, strategy: str, seed: int, budget: int) -> list[Any]:
    names = recorded["tune_params_keys"]
    valid = {tuple(entry[name] for name in names) for entry in recorded["cache"].values()}
    random.seed(seed)
    np.random.seed(seed)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        copy = Path(folder, "cache.json")
        copy.write_text(json.dumps(recorded))
        results, _ = kernel_tuner.tune_kernel(
            recorded["kernel_name"],
            f"__global__ void {recorded['kernel_name']}() {{}}",
            recorded["problem_size"],
            [],
            recorded["tune_params"],
            restrictions=[FunctionConstraint(lambda *values: values in valid)],
            strategy=strategy,
            strategy_options={"max_fevals": budget},
            cache=str(copy),
            simulation_mode=True,
            quiet=True,
        )
    distinct = {tuple(entry[name] for name in names): entry for entry in results if entry}
    return [entry for values, entry in distinct.items() if values in valid][:budget]


def shares(file: Path, strategy: str, seed: int, budgets: tuple[int, ...]) -> list[float]:
    """The optimum over the best time found within each number of distinct measurements."""
    recorded = read_cache(file)
    runs = {
        n: measured_in_turn(recorded, strategy, seed, n) for n in (budgets if strategy in PLANNING else budgets[-1:])
    }
    optimum = best_time(recorded["cache"].values())
    return [optimum / best_time(runs.get(n, runs[budgets[-1]])[:n]) for n in budgets]
