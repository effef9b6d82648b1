"""Single kernels, by hand: `record` keeps a kernel's timings, and `predicted` replaces its search.

Both take an autotuned kernel, with any heuristics around it, and give one that is launched in the same way. A problem
is the arguments that the autotuner's `key` names, and `dtype`, the types of the tensors.
"""

import contextlib
import copy
import csv
import fcntl
import functools
import math
import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from foretune._c_api import Value
from foretune._native import InputError
from foretune.predictor import Predictor
from foretune.triton._arguments import as_constant, signature_function
from foretune.triton._models import Prior, prior_among
from foretune.triton._portfolio import best_first
from foretune.triton._source import Source, is_a

if TYPE_CHECKING:
    from foretune.triton._launch import Launch

# How far down the model's ranking to look for a configuration that the autotuner allows.
DEPTH = 64
MAX_CHOSEN = 4096


def _as_value(value: Any) -> Value:
    value = as_constant(value)
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _problem_of(launch: "Launch") -> dict[str, Value]:
    """`dtype` is one type if all tensors have it, and otherwise theirs in order, as in `float32+int8+float32`."""
    types = [tensor[0] for tensor in launch.described["tensors"].values()] or ["none"]
    problem = {name: _as_value(launch.values[name]) for name in launch.described["key"]}
    return {"dtype": "+".join(types) if len(set(types)) > 1 else types[0], **problem}


def _parameters_of(autotuner: Any, configs: list[Any]) -> list[dict[str, Value]]:
    """For each of `configs`, every parameter that any configuration has."""
    names = dict.fromkeys(name for config in (*autotuner.configs, *configs) for name in config.all_kwargs())
    return [{name: _as_value(config.all_kwargs().get(name)) for name in names} for config in configs]


def _spelling(parameters: Mapping[str, Value]) -> dict[str, str]:
    """An imported column that mixes numbers and words holds words, whose letter case does not count."""
    return {name: str(_as_value(value)).lower() for name, value in parameters.items()}


class Kernel:
    """Launched as `kernel[grid](arguments)`. In a function that torch.compile traces, it is the original kernel."""

    def __init__(self, run: Callable[..., Any], original: Any = None) -> None:
        self._run, self._original = run, original

    def __getitem__(self, grid: Any) -> Any:
        if self._original is not None and "torch" in sys.modules and sys.modules["torch"].compiler.is_compiling():
            return self._original[grid]
        return lambda *args, **kwargs: self._run(grid, *args, **kwargs)


def _autotuner_in(kernel: Any) -> Any:
    while not is_a(kernel, "Autotuner"):
        if not hasattr(kernel, "fn"):
            raise InputError("this kernel has no @triton.autotune")
        kernel = kernel.fn
    return kernel


def _with_run(kernel: Any, run: Callable[..., Any]) -> Kernel:
    """Copies the decorators around the autotuner, so that they lead to `run`."""
    outermost = layer = copy.copy(kernel)
    while not is_a(layer, "Autotuner"):
        layer.fn = copy.copy(layer.fn)
        layer = layer.fn

    def run_layer(*args: Any, **kwargs: Any) -> Any:
        result = run(args, kwargs)
        layer.best_config = getattr(autotuner, "best_config", None)
        return result

    autotuner, layer.run = _autotuner_in(kernel), run_layer
    return Kernel(lambda grid, /, *args, **kwargs: outermost[grid](*args, **kwargs), kernel)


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

    from foretune.triton._launch import Launch, run_as_before

    tuner = _autotuner_in(autotuner)
    source = Source(tuner)

    def run(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        before = getattr(tuner, "configs_timings", None)
        result = run_as_before(type(tuner).run, tuner, args, kwargs)
        timings = getattr(tuner, "configs_timings", None)
        if timings is None or timings is before:
            return result
        name = device
        if name is None:
            import torch

            name = torch.cuda.get_device_name()
        problem, rows = _problem_of(Launch(tuner, source, args, kwargs)), []
        for timing, parameters in zip(timings.values(), _parameters_of(tuner, list(timings)), strict=True):
            time_ms = timing[0] if isinstance(timing, list | tuple) else timing
            outcome = (1000 * time_ms, "ok") if math.isfinite(time_ms) else ("", "failed")
            row = {"kernel": source.name, **problem, "device": name, **parameters}
            rows.append(row | dict(zip(("time_us", "outcome"), outcome, strict=True)))
        _append(Path(file), rows)
        return result

    return _with_run(autotuner, run)


def _ranked(launch: "Launch", predictor: Predictor, prior: Callable[[], Prior]) -> list[Any]:
    """By the model. If it has no opinion, by the prior. The others follow in the kernel's own order."""
    allowed, problem, best = launch.allowed, _problem_of(launch), []
    spellings = [_spelling(each) for each in _parameters_of(launch.autotuner, allowed)]
    # An earlier version recorded only the first tensor's type.
    for dtype in dict.fromkeys([problem["dtype"], str(problem["dtype"]).partition("+")[0]]):
        with contextlib.suppress(InputError):
            choice = predictor.predict_with(problem | {"dtype": dtype}, top=DEPTH)
            for each in map(_spelling, (choice.config, *choice.alternatives)):
                best += [config for config, own in zip(allowed, spellings, strict=True) if own == each]
            break
    if not best:
        opinions = prior().opinions(launch.described, launch.facts(), launch.device)
        best = [launch.candidates[label].config for label in best_first(opinions)]
    return best + [config for config in allowed if not any(config is each for each in best)]


def predicted(autotuner: Any, model: str | os.PathLike[str] | Predictor) -> Kernel:
    """Launches the best predicted configuration that the autotuner's own pruning allows and that compiles and fits."""
    from foretune.triton._launch import REFUSALS, Launch

    predictor = model if isinstance(model, Predictor) else Predictor(Path(model))
    tuner = _autotuner_in(autotuner)
    source = Source(tuner)
    signature_of = signature_function(source, tuner.keys)
    rankings: dict[object, list[Any]] = {}
    prior = functools.cache(lambda: prior_among([]))

    def run(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        signature = signature_of(*args, **kwargs)
        if (ranking := rankings.get(signature)) is None:
            if len(rankings) >= MAX_CHOSEN:
                rankings.clear()
            ranking = rankings[signature] = _ranked(Launch(tuner, source, args, kwargs), predictor, prior)
            tuner.nargs = None
        for i, config in enumerate(ranking):
            options, tuner.best_config = config.all_kwargs(), config
            if config.pre_hook is not None:
                config.pre_hook(dict(zip(tuner.arg_names, args, strict=False)) | kwargs | options)
            try:
                return tuner.fn.run(*args, **kwargs, **options)
            except REFUSALS:
                if config is ranking[-1]:
                    raise
                rankings[signature] = ranking[i + 1 :]
        raise InputError(f"the pruning of {source.name} leaves no configuration")

    return _with_run(autotuner, run)
