"""For Triton's autotuner: `record` keeps its timings, and `predicted` replaces its search.

Both take what `@triton.autotune` returns, and give a kernel that is launched in the same way. A problem is the
arguments that the autotuner's `key` names, and `dtype`, the type of the first tensor.
"""

import csv
import fcntl
import functools
import math
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from foretune._c_api import Value
from foretune._native import InputError
from foretune.predictor import Predictor

# How far down the model's ranking to look for a configuration that the autotuner allows.
DEPTH = 64


def _as_value(value: Any) -> Value:
    if isinstance(value, int | float):
        return int(value) if float(value).is_integer() else value
    return "none" if value is None else str(value).removeprefix("torch.")


def _problem_of(autotuner: Any, named: Mapping[str, Any]) -> dict[str, Value]:
    problem = {name: _as_value(named[name]) for name in autotuner.keys if name in named}
    dtype = next((value.dtype for value in named.values() if hasattr(value, "data_ptr")), None)
    return {"dtype": _as_value(dtype), **problem}


def _parameters_of(autotuner: Any) -> list[dict[str, Value]]:
    """For each configuration, every parameter that any of them has."""
    given = [config.all_kwargs() for config in autotuner.configs]
    names = dict.fromkeys(name for each in given for name in each)
    return [{name: _as_value(each.get(name)) for name in names} for each in given]


def _spelling(parameters: Mapping[str, Value]) -> dict[str, str]:
    """An imported column that mixes numbers and words holds words, whose letter case does not count."""
    return {name: str(_as_value(value)).lower() for name, value in parameters.items()}


class Kernel:
    """Launched as `kernel[grid](arguments)`."""

    def __init__(self, run: Callable[..., Any]) -> None:
        self._run = run

    def __getitem__(self, grid: Any) -> Callable[..., Any]:
        return functools.partial(self._run, grid)


def _append(file: Path, rows: list[dict[str, Value]]) -> None:
    with file.open("a+", newline="") as out:
        fcntl.flock(out, fcntl.LOCK_EX)
        out.seek(0)
        header = next(csv.reader(out), None)
        if header not in (None, list(rows[0])):
            raise InputError(f"{file} has other columns than this kernel's; record into another file")
        out.seek(0, os.SEEK_END)
        writer = csv.DictWriter(out, list(rows[0]))
        if header is None:
            writer.writeheader()
        writer.writerows(rows)


def record(autotuner: Any, file: str | os.PathLike[str], device: str | None = None) -> Kernel:
    """Searches as before, and appends each search's timings to a table that `foretune import` reads with no options."""

    def run(grid: Any, *arguments: Any, **keywords: Any) -> Any:
        before = getattr(autotuner, "configs_timings", None)
        result = autotuner[grid](*arguments, **keywords)
        timings = getattr(autotuner, "configs_timings", None)
        if timings is None or timings is before:
            return result
        name = device
        if name is None:
            import torch

            name = torch.cuda.get_device_name()
        problem = _problem_of(autotuner, dict(zip(autotuner.arg_names, arguments, strict=False)) | keywords)
        rows = []
        for config, parameters in zip(autotuner.configs, _parameters_of(autotuner), strict=True):
            if config in timings:
                time_ms = timings[config][0] if isinstance(timings[config], list | tuple) else timings[config]
                outcome = (1000 * time_ms, "ok") if math.isfinite(time_ms) else ("", "failed")
                row = {"kernel": autotuner.base_fn.__name__, **problem, "device": name, **parameters}
                rows.append(row | dict(zip(("time_us", "outcome"), outcome, strict=True)))
        _append(Path(file), rows)
        return result

    return Kernel(run)


def predicted(autotuner: Any, model: str | os.PathLike[str] | Predictor) -> Kernel:
    """Launches the best predicted configuration that the autotuner's own pruning allows and that fits the GPU."""
    predictor = model if isinstance(model, Predictor) else Predictor(Path(model))
    configs = list(zip(map(_spelling, _parameters_of(autotuner)), autotuner.configs, strict=True))

    def ranked(problem: Mapping[str, Value], named: Mapping[str, Any], keywords: Mapping[str, Any]) -> list[Any]:
        choice = predictor.predict_with(problem, top=min(DEPTH, len(configs)))
        prune = autotuner.early_config_prune
        allowed = prune(autotuner.configs, named, **keywords) if prune else autotuner.configs
        best = [
            c for each in map(_spelling, (choice.config, *choice.alternatives)) for own, c in configs if own == each
        ]
        return [config for config in best if config in allowed] + [config for config in allowed if config not in best]

    chosen: dict[object, Any] = {}

    def run(grid: Any, *arguments: Any, **keywords: Any) -> Any:
        named = dict(zip(autotuner.arg_names, arguments, strict=False))
        problem = _problem_of(autotuner, named | keywords)
        key = tuple(problem.values())
        candidates = [chosen[key]] if key in chosen else ranked(problem, named, keywords)
        for config in candidates:
            options = config.all_kwargs()
            if config.pre_hook is not None:
                config.pre_hook(named | keywords | options)
            try:
                result = autotuner.fn[grid](*arguments, **keywords, **options)
            except Exception as error:
                if type(error).__name__ != "OutOfResources" or config is candidates[-1]:
                    raise
            else:
                chosen[key] = config
                return result
        raise InputError(f"the autotuner's pruning leaves no configuration for {problem}")

    return Kernel(run)
