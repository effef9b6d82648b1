"""One launch of an autotuned kernel, and the configurations that it could use."""

import contextvars
import math
import operator
from collections.abc import Callable
from functools import cached_property
from typing import Any

import triton
from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime.errors import OutOfResources, PTXASError

from foretune.triton import _arguments as arguments
from foretune.triton._reading import Reading, read
from foretune.triton._source import Source, is_a, layers_of, plain
from foretune.triton._sweeps import device_of

#: The errors after which Triton's search goes on to the next configuration.
REFUSALS = (OutOfResources, CompileTimeAssertionFailure, PTXASError)
#: The autotuner that foretune leaves alone for the moment.
searching: contextvars.ContextVar[Any] = contextvars.ContextVar("searching", default=None)


def run_as_before(run: Callable[..., Any], autotuner: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    token = searching.set(autotuner)
    try:
        return run(autotuner, *args, **kwargs)
    finally:
        searching.reset(token)


def label_of(config: Any) -> str:
    options = config.all_kwargs().items()
    return " ".join(f"{name}={arguments.as_constant(x)}" for name, x in options if (name, x) != ("num_ctas", 1))


class Launch:
    def __init__(self, autotuner: Any, source: Source, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.autotuner, self.source, self.args, self.kwargs = autotuner, source, args, kwargs
        self.positional = dict(zip(autotuner.arg_names, args, strict=False))
        self.named = self.positional | kwargs
        self._readings: dict[object, Reading] = {}

    @cached_property
    def key(self) -> tuple[Any, ...]:
        """Triton searches once for each of these."""
        given = {name: value for name, value in self.named.items() if name in self.source.function.parameters}
        values = [given[name] for name in self.autotuner.keys if name in given]
        return (*values, *(str(value.dtype) for value in given.values() if hasattr(value, "dtype")))

    @cached_property
    def values(self) -> dict[str, Any]:
        """With the defaults, and in the order of the kernel's parameters."""
        given = self.source.function.defaults | self.named
        return {name: plain(given[name]) for name in self.source.function.parameters if name in given}

    @cached_property
    def described(self) -> dict[str, Any]:
        """As the store keeps it. A tensor is its type and sizes."""
        constants, sizes, tensors = {}, {}, {}
        for name, value in self.values.items():
            if (tensor := next(arguments.tensors_in(value), None)) is not None:
                tensors[name] = [arguments.type_name(tensor.dtype), *map(int, arguments.sizes_of(tensor))]
            elif name in self.source.constants or value is None:
                constants[name] = arguments.as_constant(value)
            elif isinstance(value, int) and (name in self.autotuner.keys or not arguments.COUNTER.search(name)):
                sizes[name] = int(value)
        key = [name for name in self.autotuner.keys if name in self.values]
        return {"module": self.source.module, "key": key, "constants": constants, "sizes": sizes, "tensors": tensors}

    @cached_property
    def variant(self) -> tuple[Any, ...]:
        """Launches of different variants share no binary."""
        types = ((name, tensor[0]) for name, tensor in self.described["tensors"].items())
        return (*self.described["constants"].items(), *types)

    @cached_property
    def alignments(self) -> tuple[int, ...]:
        """Triton specialises a binary on whether each integer is 1, or a multiple of 16."""
        sizes = (size for name, size in self.described["sizes"].items() if name not in self.source.unspecialised)
        return tuple(1 if size == 1 else 16 * (size % 16 == 0) for size in sizes)

    def size_class(self, bits: int) -> tuple[Any, ...]:
        elements = (math.prod(tensor[1:]) for tensor in self.described["tensors"].values())
        sizes = (*self.described["sizes"].values(), *elements)
        return self.variant, tuple(arguments.rounded_up(size, bits) for size in sizes)

    @cached_property
    def allowed(self) -> list[Any]:
        """What the kernel's own pruning leaves."""
        self.autotuner.nargs = self.positional
        return list(self.autotuner.prune_configs(self.kwargs))

    @cached_property
    def candidates(self) -> dict[str, "Candidate"]:
        return {each.label: each for each in (Candidate(self, config) for config in self.allowed)}

    def facts(self) -> dict[str, dict[str, Any]]:
        return {label: each.facts for label, each in self.candidates.items()}

    def exclude(self, labels: list[str]) -> None:
        self.candidates = {label: x for label, x in self.candidates.items() if label not in labels} or self.candidates

    @cached_property
    def gpu(self) -> int | None:
        """None in the interpreter."""
        is_interpreted = is_a(list(layers_of(self.autotuner))[-1], "InterpretedFunction")
        return None if is_interpreted else int(triton.runtime.driver.active.get_current_device())

    def is_for_nvidia(self) -> bool:
        return self.gpu is None or bool(triton.runtime.driver.active.get_current_target().backend == "cuda")

    @property
    def device(self) -> dict[str, Any]:
        return device_of(self.gpu)

    @property
    def compiler(self) -> str:
        return f"Triton {triton.__version__}"

    def reading(self, values: dict[str, Any], grid: tuple[int, ...]) -> Reading:
        # Configurations that differ only in warps and stages read alike.
        own = {name: getattr(x, "block_shape", x) for name, x in values.items() if x is not self.values.get(name, self)}
        key = (grid, *own, *map(arguments.as_constant, own.values()))
        if key not in self._readings:
            constants = self.source.constants
            known = {name: x if name in constants else arguments.as_read(name, x) for name, x in values.items()}
            self._readings[key] = read(self.source.function, known, grid)
        return self._readings[key]


class Candidate:
    def __init__(self, launch: Launch, config: Any) -> None:
        self.launch, self.config, self.label = launch, config, label_of(config)

    @cached_property
    def added(self) -> dict[str, Any]:
        """The configuration's keywords, and those of the heuristics under the autotuner."""
        added: dict[str, Any] = self.config.all_kwargs()
        for layer in layers_of(self.launch.autotuner.fn):
            for name, heuristic in layer.values.items() if is_a(layer, "Heuristics") else ():
                added[name] = heuristic(self.launch.named | added)
        return added

    @cached_property
    def values(self) -> dict[str, Any]:
        parameters = self.launch.source.function.parameters
        return self.launch.values | {name: plain(x) for name, x in self.added.items() if name in parameters}

    @cached_property
    def grid(self) -> tuple[int, ...]:
        grid = self.launch.kwargs["grid"]
        sides = grid(self.values) if callable(grid) else grid
        return tuple(arguments.rounded_up(operator.index(plain(side)), 4) for side in sides)

    @cached_property
    def binary(self) -> tuple[Any, ...]:
        """Triton compiles once for each of these."""
        return self.launch.variant, self.launch.alignments, self.label, *map(arguments.as_constant, self.added.values())

    @cached_property
    def descriptors(self) -> dict[str, Any]:
        if self.config.pre_hook is None or not any(map(arguments.is_descriptor, self.launch.named.values())):
            return {}
        return arguments.shaped_by(self.config.pre_hook, self.launch.named, self.config.all_kwargs())

    @cached_property
    def reading(self) -> Reading:
        return self.launch.reading(self.values | self.descriptors, self.grid)

    def warm_up(self) -> Any:
        launch, shaped = self.launch, self.descriptors
        args = (shaped.get(name, value) for name, value in launch.positional.items())
        kwargs = {name: shaped.get(name, value) for name, value in launch.kwargs.items()} | {"warmup": True}
        return launch.autotuner.fn.run(*args, **kwargs, **self.config.all_kwargs())

    @cached_property
    def facts(self) -> dict[str, Any]:
        """All that features are made of, besides the launch's description. The store keeps it."""
        options = {name: x + 0 for name, x in self.added.items() if isinstance(x, int)}
        return {"options": options, "grid": list(self.grid), "work": self.reading.work.rounded()}
