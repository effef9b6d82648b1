"""`enable()`, with a prior that has learnt made-up times: the best chunk is an eighth of the size."""

import functools
import threading
import time

import pytest
import torch
import triton
import triton.language as tl
from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime import Autotuner, JITFunction
from triton.runtime.errors import OutOfResources, PTXASError
from triton.tools.tensor_descriptor import TensorDescriptor
from triton_support import CHUNKS, IdleDriver, Tuned, configs, double, increment, total

import foretune
import foretune.triton as ft
from foretune.triton import _models, _racing, _sweeps, _training

SHIPPED = _models.SHIPPED_PRIOR


def negate(x, out, n, CHUNK: tl.constexpr):
    i = tl.program_id(0) * CHUNK + tl.arange(0, CHUNK)
    tl.store(out + i, -tl.load(x + i, i < n), i < n)


@pytest.fixture(scope="module")
def prior(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prior")
    kernel = Tuned(negate)
    kernel.jit.run = functools.partial(kernel.clock.watch, kernel.jit.arg_names, lambda *args, **kwargs: None)
    with ft.learning(folder):
        for n in (size << shift for size in (128, 192) for shift in range(7)):
            kernel(torch.ones(n), torch.ones(n), n)
    _sweeps.pack(folder / "measurements.db", folder / "packed.ftd")
    _training.train_prior(
        _sweeps.read(folder / "packed.ftd"), folder / "prior.ftr", teachers=2, steps=400, scorer_width=64
    )
    return folder / "prior.ftr"


@pytest.fixture(autouse=True)
def shipped(prior, monkeypatch):
    monkeypatch.setattr(_models, "SHIPPED_PRIOR", prior)
    yield
    ft.disable()


@pytest.fixture
def driver(monkeypatch, tmp_path):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(triton.runtime.driver, "_active", IdleDriver())
    return triton.runtime.driver.active


def choosers():
    return {who for each in ft.summary().kernels for who, _ in each.choices}


def test_three_of_a_kernels_configurations_are_timed_and_disable_gives_the_search_back():
    kernel, run = Tuned(double), Autotuner.run
    ft.enable()
    assert [kernel.on(512), kernel.on(512)] == [64, 64]
    assert sorted(kernel.clock.timed) == [32, 64, 128]
    assert kernel.tuner.best_config.kwargs == {"CHUNK": 64}
    assert list(kernel.tuner.cache.values()) == [kernel.tuner.best_config]
    ft.disable()
    assert "a race chose CHUNK=64 num_warps=4 num_stages=3 for 1 size" in str(ft.summary())
    (summary,) = ft.summary().kernels
    assert summary.saved_seconds + summary.spent_seconds == pytest.approx(0.125 * len(CHUNKS))
    assert Autotuner.run is run
    kernel.on(512)
    assert kernel.clock.timed[3:] == list(CHUNKS)


def test_a_race_overrules_the_prior():
    ft.enable()
    assert Tuned(double, cost=lambda launch: 1 / launch["CHUNK"]).on(512) == 128


def test_one_try_times_nothing_and_chooses_alike_in_any_order():
    sizes, chosen = [256, 1000, 1024, 3000, 4096], []
    for order in (sizes, sizes[::-1]):
        ft.enable(tries=1)
        kernel = Tuned(double, key=[])
        chosen.append({n: kernel.on(n) for n in order})
        assert kernel.clock.launches == len(sizes)
    assert chosen[0] == chosen[1]
    assert [chosen[0][n] for n in (256, 1024, 4096)] == [32, 128, 512]


def test_a_new_size_takes_a_binary_at_hand_and_later_one_of_its_own():
    ft.enable()
    kernel = Tuned(increment)
    kernel(torch.zeros(512), 512)
    x, at_hand = torch.zeros(4096), set(kernel.clock.timed)
    assert kernel(x, 4096) == max(at_hand)
    assert set(kernel.clock.timed) == at_hand
    last = [kernel(x, 4096) for _ in range(_racing.LAUNCHES_PER_LOOK + 2)][-1]
    assert last > max(at_hand)
    assert x.unique().tolist() == [_racing.LAUNCHES_PER_LOOK + 3]


def test_under_a_known_key_a_new_size_times_nothing_until_it_is_busy_and_learns_from_the_nearest_race():
    ft.enable()
    kernel = Tuned(double, key=[], cost=lambda launch: launch["CHUNK"] ** 2)
    assert kernel.on(512) == 32  # where the prior expects 64
    assert (kernel.on(1024), kernel.clock.launches) == (32, 5)
    for _ in range(_racing.LAUNCHES_PER_LOOK):
        kernel.on(1024)
    assert len(kernel.clock.timed) > 3


def test_no_size_waits_for_the_real_compiler(driver, monkeypatch):
    def chunked(x, out, n, CHUNK: tl.constexpr):
        tl.static_assert(CHUNK != 64)
        tl.store(out + tl.program_id(0) * CHUNK + tl.arange(0, CHUNK), tl.load(x + tl.arange(0, CHUNK)))

    threads, gate = [], threading.Event()

    def listener(**event):
        threads.append(threading.current_thread())
        assert len(threads) <= 3 or gate.wait(60)

    monkeypatch.setattr(triton.knobs.compilation, "listener", listener)
    ft.enable()
    kernel = Tuned(chunked, jit=JITFunction)
    assert kernel.on(512) in (32, 128)
    assert len(threads) == len(set(driver.launched)) == 3
    at_hand = set(kernel.clock.timed)
    assert 64 not in at_hand
    for _ in range(3 * _racing.LAUNCHES_PER_LOOK):
        kernel.on(8192)
        assert kernel.tuner.best_config.kwargs["CHUNK"] in at_hand
    gate.set()
    deadline = time.monotonic() + 60
    while kernel.tuner.best_config.kwargs["CHUNK"] != 1024 and time.monotonic() < deadline:
        kernel.on(8192)
    assert kernel.tuner.best_config.kwargs["CHUNK"] == 1024
    assert threading.current_thread() not in threads


def test_a_hook_shapes_descriptors_before_they_are_compiled_for(driver):
    def copy(source, target, n, CHUNK: tl.constexpr):
        target.store([tl.program_id(0) * CHUNK, 0], source.load([tl.program_id(0) * CHUNK, 0]))

    def shape(named):
        named["source"].block_shape = named["target"].block_shape = [named["CHUNK"], 16]

    ft.enable(tries=2)
    kernel = Tuned(copy, configs((16, 32, 64), pre_hook=shape), jit=JITFunction)
    kernel(*(TensorDescriptor.from_tensor(torch.ones(256, 16), [1, 16]) for _ in range(2)), 256)
    assert choosers() == {"a race"}
    assert len(kernel.jit.device_caches[0][0]) == 2


def test_a_search_that_triton_has_on_disk_is_kept(driver):
    def kernel():
        return Tuned(double, configs((16, 64)), cost=lambda x: x["CHUNK"], jit=JITFunction, cache_results=True)

    assert kernel().on(512) == 16
    ft.enable()
    again = kernel()
    assert (again.on(512), again.clock.timed, choosers()) == (16, [], {"the autotuner's cache"})
    ft.enable(tries=1)
    assert kernel().on(512) == 64


@pytest.mark.parametrize("tries", [1, 3])
def test_hooks_leave_what_tritons_search_leaves(tries):
    def results():
        x, out, added, cleared = torch.ones(512), torch.ones(1), torch.zeros(512), torch.ones(1)
        summing = Tuned(total, reset_to_zero=["out"])
        for _ in range(2):
            summing(x, out, 512)
        Tuned(increment, restore_value=["x"])(added, 512)
        Tuned(total, configs(pre_hook=lambda named: named["out"].zero_()))(x, cleared, 512)
        return out.item(), added.unique().tolist(), cleared.item()

    stock = results()
    ft.enable(tries)
    assert results() == stock == (1024, [1], 512)
    assert choosers() == {"a race" if tries > 1 else "the prior"}


@pytest.mark.parametrize("tries", [1, 3])
def test_heuristics_and_pruning_hold(tries):
    def shifted(x, out, n, SHIFT: tl.constexpr, IS_EVEN: tl.constexpr, CHUNK: tl.constexpr):
        i = tl.program_id(0) * CHUNK + tl.arange(0, CHUNK)
        tl.store(out + i, tl.load(x + i, i < n) + SHIFT + IS_EVEN, i < n)

    def prune(given, named, **keywords):
        return configs([each.kwargs["CHUNK"] * 4 for each in given[3:5]])

    ft.enable(tries)
    inner = {"IS_EVEN": lambda named: named["n"] % named["CHUNK"] == 0}
    kernel = Tuned(shifted, heuristics=inner, prune_configs_by={"early_config_prune": prune})
    kernel.kernel = triton.heuristics({"SHIFT": lambda named: 10})(kernel.tuner)
    out = torch.zeros(512)
    chunk = kernel(out=out, n=512, x=torch.zeros(512))
    assert (chunk, out.unique().tolist()) in ((512, [11]), (1024, [10]))
    assert "Triton's search" not in choosers()


@pytest.mark.parametrize("tries", [1, 3])
@pytest.mark.parametrize("error", [OutOfResources(9, 1, "x"), PTXASError(""), CompileTimeAssertionFailure("", None)])
def test_a_configuration_that_fails_gives_way_until_none_is_left(tries, error):
    def failing(chunks):
        kernel = Tuned(double)
        run = kernel.jit.run

        def refusing(*args, **kwargs):
            if kwargs["CHUNK"] in chunks:
                raise error
            return run(*args, **kwargs)

        kernel.jit.run = refusing
        return kernel

    ft.enable(tries)
    assert failing(CHUNKS[:-1]).on(512) == 1024
    with pytest.raises(type(error)):
        failing(CHUNKS).on(512)


def test_a_subclass_keeps_its_own_run_and_its_own_winners():
    ft.enable()

    class Pinning(Autotuner):
        calls = 0

        def run(self, *args, **kwargs):
            self.calls += 1
            self.cache[256, "torch.float32", "torch.float32"] = self.configs[-1]
            return super().run(*args, **kwargs)

    kernel = Tuned(double, kind=Pinning)
    assert [kernel.on(512), kernel.on(256), kernel.tuner.calls, len(kernel.clock.timed)] == [64, 1024, 2, 3]


@pytest.mark.parametrize("is_imported_first", [True, False])
def test_a_subclass_with_a_search_of_its_own_skips_it_and_stores_nothing(is_imported_first):
    if not is_imported_first:
        ft.enable(tries=1)

    class Storing(Autotuner):
        def run(self, *args, **kwargs):
            self.nargs = dict(zip(self.arg_names, args, strict=False))
            if len(self.configs) > 1 and args[2] not in stored:
                stored[args[2]] = min(self.configs, key=lambda config: self._bench(*args, config=config, **kwargs))
            self.best_config = stored[args[2]] if len(self.configs) > 1 else self.configs[0]
            return self.fn.run(*args, **kwargs, **self.best_config.all_kwargs())

    if is_imported_first:
        ft.enable(tries=1)
    kernel = Tuned(double, kind=Storing)
    stored = {256: kernel.tuner.configs[-1]}
    assert [kernel.on(n) for n in (512, 256, 512, 256)] == [64, 1024, 64, 1024]
    assert (list(stored), kernel.clock.timed, len(kernel.tuner.configs)) == ([256], [], len(CHUNKS))


def test_a_wrapper_that_asks_only_once_gets_a_race_for_each_size():
    class Remembering(triton.KernelInterface):
        def run(self, *args, **kwargs):
            return kernel.tuner.run(*args, **kwargs)

    ft.enable()
    kernel = Tuned(double)
    kernel.kernel = Remembering()
    assert [kernel.on(256), kernel.on(4096)] == [32, 512]


def test_nothing_is_timed_while_a_graph_is_captured(monkeypatch):
    monkeypatch.setattr(_racing, "is_capturing", lambda: True)
    ft.enable()
    kernel = Tuned(double)
    assert (kernel.on(512), kernel.clock.launches) == (64, 1)


def test_a_seed_or_a_factor_is_no_new_size():
    def noisy(out, n, seed, factor, CHUNK: tl.constexpr):
        tl.store(out, seed * factor)

    ft.enable()
    kernel, out = Tuned(noisy), torch.zeros(1)
    for seed in range(5):
        kernel(out, 256, seed, seed / 2)
    assert out.item() == 8
    assert sum(ft.summary().kernels[0].choices.values()) == 1


def test_torch_compile_does_not_trace_the_choosing():
    kernel, graphs = Tuned(double), []

    def function(x):
        out = torch.zeros_like(x)
        kernel.tuner.run(x + 1, out, 512, grid=(32,), warmup=False)
        return out * 3

    ft.enable()
    compiled = torch.compile(function, backend=lambda graph, inputs: graphs.append(graph) or graph)
    assert compiled(torch.ones(512)).unique().tolist() == [12]
    assert graphs
    assert choosers() == {"a race"}


def test_the_shipped_prior_avoids_tiles_that_idle_the_gpu_or_spill(monkeypatch, driver):
    def product(a, b, c, n, M: tl.constexpr, N: tl.constexpr):
        rows, columns = tl.program_id(0) * M + tl.arange(0, M), tl.program_id(1) * N + tl.arange(0, N)
        sums = tl.zeros((M, N), tl.float32)
        for start in range(0, n, 64):
            steps = start + tl.arange(0, 64)
            sums += tl.dot(tl.load(a + rows[:, None] * n + steps), tl.load(b + steps[:, None] * n + columns))
        tl.store(c + rows[:, None] * n + columns, sums)

    monkeypatch.setattr(_models, "SHIPPED_PRIOR", SHIPPED)
    tiles = [triton.Config({"M": side, "N": side}, num_warps=4) for side in (16, 32, 128, 256)]
    kernel = triton.autotune(tiles, ["n"])(JITFunction(product))
    ft.enable(tries=1)
    for n, sides in ((4096, [128]), (256, [16, 32])):
        x = torch.empty(n, n, dtype=torch.float16)
        kernel[lambda tile, n=n: (n // tile["M"], n // tile["N"])](x, x, x, n)
        assert kernel.best_config.kwargs["M"] in sides


def test_tries_are_not_spent_on_stages_that_change_nothing(monkeypatch):
    monkeypatch.setattr(_models, "SHIPPED_PRIOR", SHIPPED)
    ft.enable()
    kernel = Tuned(double, [config for stages in (2, 3, 4) for config in configs(num_stages=stages)])
    kernel.on(512)
    assert len(set(kernel.clock.timed)) == 3


def test_an_unknown_triton_is_left_alone(monkeypatch):
    monkeypatch.setattr(triton, "__version__", "2.3.1")
    run = Autotuner.run
    with pytest.warns(UserWarning, match="leaves Triton 2.3.1 alone"):
        ft.enable()
    assert Autotuner.run is run


def test_bad_options_are_refused(tmp_path):
    with pytest.raises(foretune.InputError, match="tries is 0"):
        ft.enable(tries=0)
    with pytest.raises(foretune.InputError, match="is no folder"):
        ft.enable(models=tmp_path / "absent")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_on_a_gpu_a_kernel_is_raced_captured_and_compiled():
    def make():
        kernel = triton.autotune(configs(), ["n"])(JITFunction(increment))
        return lambda x: kernel[lambda meta: (triton.cdiv(len(x), meta["CHUNK"]),)](x, len(x))

    ft.enable()
    x, graph = torch.zeros(1 << 20, device="cuda"), torch.cuda.CUDAGraph()
    make()(x)
    assert choosers() == {"a race"}
    with torch.cuda.graph(graph):
        make()(x)
    graph.replay()
    assert x.unique().tolist() == [2]
    kernel = triton.autotune(configs((256, 512)), ["n"])(JITFunction(double))
    out = torch.empty_like(x)
    torch.compile(lambda x, out: (kernel[(4096,)](x, out, 1 << 20), out)[1], fullgraph=True)(x, out)
    assert out.unique().tolist() == [4]
