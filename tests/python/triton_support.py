"""Real Triton with no GPU: its interpreter, and its compiler for sm_90. Only the clock and the driver are made up."""

import functools
import math
import types

import torch
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.runtime.interpreter import InterpretedFunction

CHUNKS = (16, 32, 64, 128, 256, 512, 1024)


def configs(chunks=CHUNKS, **options):
    return [triton.Config({"CHUNK": chunk}, **options) for chunk in chunks]


def best_at_an_eighth(launch):
    return 1 + abs(math.log2(8 * launch["CHUNK"] / max(launch["n"], 1)))


class Clock:
    """Sees each launch, and gives it the time that `cost` says."""

    def __init__(self, cost=best_at_an_eighth):
        self.cost, self.last, self.timed, self.launches = cost, None, [], 0

    def watch(self, names, run, *args, **kwargs):
        if not kwargs["warmup"]:
            self.last = dict(zip(names, args, strict=False)) | kwargs
            self.launches += 1
        return run(*args, **kwargs)

    def do_bench(self, call, quantiles):
        call()
        self.timed.append(self.last["CHUNK"])
        return [self.cost(self.last)] * 3


class Tuned:
    """An autotuned kernel over `n` elements. A call launches it, and returns the chunk that it got."""

    def __init__(self, function, chunks=None, key=("n",), cost=best_at_an_eighth, jit=InterpretedFunction, **options):
        self.clock, self.jit = Clock(cost), jit(function)
        self.jit.run = functools.partial(self.clock.watch, self.jit.arg_names, self.jit.run)
        inner = triton.heuristics(options.pop("heuristics", {}))(self.jit) if "heuristics" in options else self.jit
        kind = options.pop("kind", triton.runtime.Autotuner)
        hooks = options.pop("reset_to_zero", None), options.pop("restore_value", None)
        own = chunks or configs()
        self.tuner = kind(inner, inner.arg_names, own, list(key), *hooks, do_bench=self.clock.do_bench, **options)
        self.kernel = self.tuner

    def __call__(self, *args, **kwargs):
        n = (dict(zip(self.jit.arg_names, args, strict=False)) | kwargs)["n"]
        self.kernel[lambda meta: (triton.cdiv(n, meta["CHUNK"]),)](*args, **kwargs)
        return self.clock.last["CHUNK"]

    def on(self, n, dtype=torch.float32):
        """For `double`, whose result it checks."""
        x, out = torch.arange(n).to(dtype), torch.zeros(n, dtype=dtype)
        chunk = self(x, out, n)
        assert torch.equal(out, 2 * x) or not isinstance(self.jit, InterpretedFunction)
        return chunk


def double(x, out, n, CHUNK: tl.constexpr):
    i = tl.program_id(0) * CHUNK + tl.arange(0, CHUNK)
    tl.store(out + i, 2 * tl.load(x + i, i < n), i < n)


def increment(x, n, CHUNK: tl.constexpr):
    i = tl.program_id(0) * CHUNK + tl.arange(0, CHUNK)
    tl.store(x + i, tl.load(x + i, i < n) + 1, i < n)


def total(x, out, n, CHUNK: tl.constexpr):
    i = tl.program_id(0) * CHUNK + tl.arange(0, CHUNK)
    tl.atomic_add(out + 0 * i, tl.load(x + i, i < n), i < n)


class IdleDriver:
    """Lets Triton compile for an H100. Its launches are listed, and not run."""

    def __init__(self):
        self.launched = []
        self.utils = types.SimpleNamespace(
            get_device_properties=lambda device: {"max_shared_mem": 232448, "multiprocessor_count": 132},
            load_binary=lambda *binary: (1, 1, 32, 0, 1024),
        )

    def get_current_device(self):
        return 0

    def get_current_stream(self, device):
        return 0

    def get_current_target(self):
        return GPUTarget("cuda", 90, 32)

    def launcher_cls(self, source, metadata):
        return lambda *arguments: self.launched.append(metadata.hash)
