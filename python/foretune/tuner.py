"""The workflows of the `foretune` command, as functions.

Keywords are the command's flags, with underscores for dashes and `from_` for `--from`. A duration is seconds or a text
such as "5m", `problems` is a file or a list of mappings, and `set` is a mapping. Each function returns what the command
prints with `--json`.

Each also takes `progress`, which is called with a `Progress`, and `note`, which is called with a text and defaults to
the logger "foretune". Both run in the caller's thread. An exception from them, or Ctrl-C, cancels the work: finished
measurements are kept, and the same call resumes.

Those that measure take a launcher in place of the spec's `[launch]`: either `launch` and perhaps `reference`, or
`time_us`. Each is called with a `Candidate`, and an exception fails that candidate. `version` names the code behind
them, and defaults to their source text.
"""

import contextlib
import inspect
import logging
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from foretune import _workflow
from foretune._c_api import Value

File = str | os.PathLike[str]
_LAUNCHER = ("launch", "reference", "time_us")


@dataclass(frozen=True)
class Progress:
    """How far a step has come. `step` is "compiling", "collecting", "training" or "timing"."""

    step: str
    fraction: float
    detail: str


@dataclass(frozen=True)
class Buffer:
    """A flat array on the GPU, for `torch.as_tensor` or `cupy.asarray`. One of bf16 appears to them as int16."""

    address: int
    type: str
    elements: int

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        letter = {"fp": "f", "bf": "i", "int": "i", "uint": "u"}[kind := self.type.rstrip("0123456789")]
        code = f"<{letter}{int(self.type.removeprefix(kind)) // 8}"
        return {"shape": (self.elements,), "typestr": code, "data": (self.address, False), "version": 2}


@dataclass(frozen=True)
class Candidate:
    """One configuration to run on one problem. `candidate["TILE"]` is a parameter or a field."""

    problem: Mapping[str, Value]
    config: Mapping[str, Value]
    buffers: Mapping[str, Buffer]

    def __getitem__(self, name: str) -> Value:
        return self.config[name] if name in self.config else self.problem[name]


def _source_of(functions: Iterable[Callable[..., Any]]) -> str:
    texts = []
    for function in functions:
        with contextlib.suppress(OSError, TypeError):  # one typed at a prompt has none
            texts.append(inspect.getsource(function))
    return "".join(texts)


def _run(workflow: str, **options: Any) -> dict[str, Any]:
    progress = options.pop("progress", None) or (lambda state: None)
    note = options.pop("note", None) or logging.getLogger("foretune").warning
    functions = {name: function for name in _LAUNCHER if (function := options.pop(name, None))}
    request: dict[str, Any] = {"workflow": workflow}
    if functions:
        version = options.pop("version", None) or _source_of(functions.values())
        request["launcher"] = dict.fromkeys(functions, True) | {"version": str(version)}
    for name in ("set", "layer"):
        if isinstance(options.get(name), Mapping):
            options[name] = [f"{key}={value}" for key, value in options[name].items()]
    request["options"] = {name.removesuffix("_"): value for name, value in options.items()}

    def answer(callback: str, argument: Any) -> Mapping[str, Any]:
        if callback not in functions:
            note(argument) if callback == "note" else progress(Progress(**argument))
            return {"value": None}
        buffers = {name: Buffer(*facts) for name, facts in argument["buffers"].items()}
        try:
            result = functions[callback](Candidate(argument["problem"], argument["config"], buffers))
            return {"value": min(max(0.0, float(result)), 1e300) if callback == "time_us" else None}  # JSON has no NaN
        except Exception as error:
            return {"error": f"{type(error).__name__}: {error}"}

    return _workflow.run(request, answer)


def collect(kernel: File, db: File, **options: Any) -> dict[str, Any]:
    """Measures problems into a database. `kernel` is a built-in kernel's name, a spec file, or a name in a database."""
    return _run("collect", kernel=kernel, db=db, **options)


def train(kernel: File, db: File | None = None, out: File | None = None, **options: Any) -> dict[str, Any]:
    """Trains a model on a database, or on the shipped measurements, and writes it to `out`."""
    return _run("train", kernel=kernel, db=db, out=out, **options)


def compare(kernel: File, db: File | None = None, model: File | None = None, **options: Any) -> dict[str, Any]:
    """Scores a model against exhaustive search, on problems that it was not trained on."""
    return _run("compare", kernel=kernel, db=db, model=model, **options)


def tune(kernel: File, **options: Any) -> dict[str, Any]:
    """Collects, trains and compares. The result is `compare`'s, with the files `out` and `db`, and `collected`."""
    return _run("tune", kernel=kernel, **options)


def installed_models(kernel: File = "", **options: Any) -> dict[str, Any]:
    """Lists under "models" those that `tune(install=True)` has kept for this user."""
    return _run("installed", kernel=kernel, **options)


def uninstall(kernel: File, **options: Any) -> dict[str, Any]:
    """Removes a kernel's installed models, or only that of one `device`. Their measurements are kept."""
    return _run("uninstall", kernel=kernel, **options)


def recheck(kernel: File, **options: Any) -> dict[str, Any]:
    """Says under "holds" whether a model is still good, after a change of driver or compiler."""
    return _run("recheck", kernel=kernel, **options)


def import_files(files: File | Iterable[File], db: File, **options: Any) -> dict[str, Any]:
    """Adds other tuners' results to a database: all of the files, or none."""
    return _run("import", files=[files] if isinstance(files, str | os.PathLike) else list(files), db=db, **options)


def export_file(kernel: File, format: str, out: File, **options: Any) -> dict[str, Any]:
    """Writes measurements, or a model's predictions, in another format."""
    return _run("export", kernel=kernel, format=format, out=out, **options)
