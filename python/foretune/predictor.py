"""Which configuration is fastest for a problem."""

import ctypes
import os
import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType

from foretune._c_api import CChoice, CLaunch, COptions, record_of
from foretune._c_api import Value as Value
from foretune._native import InputError, check, library

MAX_CACHED = 4096


@dataclass(frozen=True)
class Launch:
    grid: tuple[int, ...]
    block: tuple[int, ...]
    cluster: tuple[int, ...]
    shared_bytes: int


@dataclass(frozen=True)
class Choice:
    """Its members are those of `foretune predict --json`. `choice["THREADS"]` is a parameter."""

    config: Mapping[str, Value]
    launch: Launch | None
    launches: tuple[Launch, ...]
    workspace_bytes: int
    source: str
    alternatives: tuple[Mapping[str, Value], ...]
    expected_share: float | None
    outside_training_range: bool

    def __getitem__(self, parameter: str) -> Value:
        return self.config[parameter]


def _launch_from(launch: CLaunch) -> Launch:
    return Launch(tuple(launch.grid), tuple(launch.block), tuple(launch.cluster), launch.shared_bytes)


def _choice_from(choice: CChoice) -> Choice:
    return Choice(
        choice.configuration.to_dict(),
        _launch_from(choice.launch.contents) if choice.launch else None,
        tuple(_launch_from(each) for each in choice.launches[: choice.launch_count]),
        choice.workspace_bytes,
        choice.source.decode(),
        tuple(each.to_dict() for each in choice.alternatives[: choice.alternative_count]),
        choice.expected_share or None,
        bool(choice.outside_training_range),
    )


def _own_copy(choice: Choice) -> Choice:
    """One whose mapping a caller may change. A cached choice has no alternatives."""
    copy = object.__new__(Choice)
    copy.__dict__.update(choice.__dict__, config=dict(choice.config))
    return copy


class Predictor:
    """Answers for one kernel on one device. It is safe to share between threads.

    `model` is a built-in kernel's name or a model file. `device` is a name such as "h200"; it defaults to the current
    GPU or, with none, to the model's own device.
    """

    def __init__(self, model: str | os.PathLike[str], device: str | None = None) -> None:
        is_name = isinstance(model, str) and model.isidentifier()
        path = os.fsencode(model)
        self._made_from = (model if is_name else os.path.abspath(model), device)
        self._handle = ctypes.c_void_p()
        self._cache: dict[object, Choice] = {}
        native = library()
        source = (path, None) if is_name else (None, path)
        check(native.foretune_python_load(*source, device and device.encode(), ctypes.byref(self._handle)))
        weakref.finalize(self, native.foretune_free_predictor, self._handle).atexit = False
        self.kernel: str = native.foretune_kernel(self._handle).decode()
        #: Whose limits every answer respects, and whose measurements answer.
        self.device: str = native.foretune_device(self._handle).decode()
        self.model_device: str = native.foretune_model_device(self._handle).decode()

    def __copy__(self) -> "Predictor":
        return self  # nothing about it can change

    def __deepcopy__(self, memo: object) -> "Predictor":
        return self

    def __reduce__(self) -> tuple[type["Predictor"], tuple[object, ...]]:
        return Predictor, self._made_from

    def predict(self, problem: Mapping[str, Value] | None = None, /, **fields: Value) -> Choice:
        """Raises InputError if the problem is malformed, or no configuration fits it."""
        if problem:
            fields = {**problem, **fields}
        try:
            choice = self._cache.get(key := tuple(fields.items()))
        except TypeError:
            return self._ask(fields, None)
        if choice is None:
            if len(self._cache) >= MAX_CACHED:
                self._cache.clear()
            choice = self._cache[key] = self._ask(fields, None)
        return _own_copy(choice)

    def predict_with(
        self,
        problem: Mapping[str, Value],
        *,
        pinned: Mapping[str, Value] = MappingProxyType({}),
        max_workspace_bytes: int | None = None,
        deterministic: bool = False,
        top: int = 1,
    ) -> Choice:
        """The same within the caller's own limits, and with `top - 1` alternatives."""
        if top < 1:
            raise InputError(f"top is {top}; it must be at least 1")
        limit = (max_workspace_bytes is not None, max_workspace_bytes or 0)
        return self._ask(problem, COptions(ctypes.sizeof(COptions), record_of(pinned), *limit, deterministic, top))

    def _ask(self, fields: Mapping[str, Value], options: COptions | None) -> Choice:
        record = record_of(fields)
        made = ctypes.POINTER(CChoice)()
        given = None if options is None else ctypes.byref(options)
        check(library().foretune_predict(self._handle, record.values, record.count, given, ctypes.byref(made)))
        try:
            return _choice_from(made.contents)
        finally:
            library().foretune_free_choice(made)
