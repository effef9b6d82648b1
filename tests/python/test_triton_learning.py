"""`learning`, the models that it leaves, and what is read from a kernel's source."""

import shutil
import types

import pytest
import torch
import triton
import triton.language as tl
from conftest import ROOT
from triton.runtime.interpreter import InterpretedFunction
from triton_support import Tuned, configs, double, increment

import foretune.triton as ft
from foretune.triton import _sweeps
from foretune.triton._launch import Launch
from foretune.triton._source import Source
from foretune.triton._timing import BriefTimer

FEW = (64, 128, 256, 512)


@pytest.fixture(autouse=True)
def disabled_afterwards():
    yield
    ft.disable()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    kernel = Tuned(double, configs(FEW), key=[])
    with ft.learning(folder):
        assert [kernel.on(n) for n in (448, 640, 896, 1280, 1792, 2560, 3584)] == [64, 64, 128, 128, 256, 256, 512]
    return folder


def test_a_model_sees_sizes_that_the_key_does_not_and_times_nothing(folder):
    ft.enable(models=folder)
    kernel = Tuned(double, configs(FEW), key=[])
    assert [kernel.on(n) for n in (512, 1024, 2048, 4096)] == list(FEW)
    assert kernel.clock.launches == 4
    assert "its model chose CHUNK=512" in str(ft.summary())


def test_a_folder_of_the_first_format_still_answers_and_resumes(tmp_path):
    folder = shutil.copytree(ROOT / "tests/fixtures/triton-1", tmp_path / "copy")
    ft.enable(models=folder)
    kernel = Tuned(double, configs(FEW), key=[])
    assert [kernel.on(n) for n in (512, 1024, 2048, 4096)] == list(FEW)
    with ft.learning(folder):
        assert kernel.on(896) == 128
    assert kernel.clock.timed == []


def test_an_edited_kernel_and_an_unseen_type_do_without_the_model(folder):
    ft.enable(models=folder)
    Tuned(globals()["double"], configs(FEW)).on(512, torch.float16)

    def double(x, out, n, CHUNK: tl.constexpr):
        i = tl.program_id(0) * CHUNK + tl.arange(0, CHUNK)
        tl.store(out + i, tl.load(x + i, i < n) * 2, i < n)

    Tuned(double, configs(FEW)).on(512)
    unseen, edited = ft.summary().kernels
    assert "does not know some types" in unseen.notes[0]
    assert "other source code" in edited.notes[0]
    assert "its model chose" not in str(ft.summary())


def test_comments_and_layout_are_no_edit(folder):
    def double(x, out, n,
               CHUNK: tl.constexpr):  # fmt: skip
        i = (tl.program_id(0) * CHUNK) + tl.arange(0, CHUNK)  # fmt: skip
        tl.store(out + i, 2 * tl.load(x + i, i < n), i < n)

    ft.enable(models=folder)
    kernel = Tuned(double, configs(FEW))
    assert (kernel.on(1024), kernel.clock.timed) == (128, [])


def test_a_damaged_model_is_named_and_the_kernel_still_launches(folder, tmp_path):
    (model,) = folder.glob("*.ftr")
    *kept, last = model.read_bytes()
    (tmp_path / model.name).write_bytes(bytes([*kept, last ^ 1]))
    ft.enable(models=tmp_path)
    with pytest.warns(UserWarning, match="damaged"):
        Tuned(double, configs(FEW)).on(512)
    assert "a race chose" in str(ft.summary())


def test_learning_resumes_with_no_repeat_and_restores_what_is_updated_in_place(tmp_path):
    def cost(launch):
        if launch["n"] == stop_at:
            raise KeyboardInterrupt
        return launch["CHUNK"]

    kernel, x, stop_at = Tuned(increment, configs(FEW), cost=cost), torch.zeros(512), 512
    with pytest.raises(KeyboardInterrupt), ft.learning(tmp_path):
        for n in (256, 512):
            kernel(x[:n], n)
    assert x.tolist() == [1] * 256 + [0] * 256
    assert len(_sweeps.read(tmp_path / "measurements.db")) == 1

    stop_at = 256
    with ft.learning(tmp_path):
        for n in (256, 512):
            kernel(x[:n], n)
    assert x.tolist() == [3] * 256 + [1] * 256
    assert len(_sweeps.read(tmp_path / "measurements.db")) == 2
    assert len(list(tmp_path.glob("*.ftr"))) == 1


def test_a_fast_configuration_that_is_wrong_or_writes_half_is_never_chosen(tmp_path):
    def faulty(x, out, n, CHUNK: tl.constexpr):
        i = tl.program_id(0) * CHUNK + tl.arange(0, CHUNK)
        tl.store(out + i, (3 if CHUNK == 512 else 2) * tl.load(x + i, i < n), i < (n // 2 if CHUNK == 256 else n))

    kernel, x = Tuned(faulty, configs(FEW), cost=lambda launch: 1 / launch["CHUNK"]), torch.randn(512)
    with pytest.warns(UserWarning, match="another result"), ft.learning(tmp_path):
        assert kernel(x, 2 * x, 512) == 128  # the output holds the right values already
    (sweep,) = _sweeps.read(tmp_path / "measurements.db")
    assert [trial.outcome for trial in sweep.trials] == ["ok", "ok", "incomplete_output", "wrong_result"]
    ft.enable(models=tmp_path)
    assert kernel.on(1024) == 128


@pytest.mark.filterwarnings("error")
def test_a_partial_sum_for_each_tile_is_one_result_whatever_the_tile(tmp_path):
    def parts(x, out, n, CHUNK: tl.constexpr):
        i = tl.program_id(0) * CHUNK + tl.arange(0, CHUNK)
        tl.atomic_add(out + i // CHUNK, tl.load(x + i, i < n), i < n)

    with ft.learning(tmp_path):
        assert Tuned(parts, configs(FEW))(torch.rand(2048), torch.zeros(32), 2048) == 256
    (sweep,) = _sweeps.read(tmp_path / "measurements.db")
    assert {trial.outcome for trial in sweep.trials} == {"ok"}


def test_results_with_no_majority_are_reported(tmp_path):
    def by_chunk(out, n, CHUNK: tl.constexpr):
        tl.store(out, CHUNK)

    with pytest.warns(UserWarning, match="not verified"), ft.learning(tmp_path):
        assert Tuned(by_chunk, configs(FEW))(torch.zeros(1), 1024) == 128


@InterpretedFunction
def load_tile(pointer, stride, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    return tl.load(pointer + tl.arange(0, ROWS)[:, None] * stride + tl.arange(0, COLUMNS)[None, :])


def test_a_programs_work_is_read_from_its_source():
    def product(a, b, c, bias, k, CHUNK: tl.constexpr):
        sums = tl.zeros((CHUNK, 32), tl.float32)
        for start in range(0, k, 16):
            block = tl.make_block_ptr(b, (k, 32), (32, 1), (start, 0), (16, 32), (1, 0))
            sums += tl.dot(load_tile(a + start, k, CHUNK, 16), tl.load(block))
        if bias is not None:
            tl.atomic_add(bias, 1)
        tl.store(c + tl.arange(0, CHUNK), tl.sum(sums, axis=1))

    tuner = triton.autotune(configs((64, 128)), [])(InterpretedFunction(product))
    half = torch.ones(1, dtype=torch.float16)
    launch = Launch(tuner, Source(tuner), (half, half, torch.ones(1), None, 160), {"grid": (4,)})
    work, read, written = next(iter(launch.candidates.values())).reading
    assert (read, written) == ({"a", "b"}, {"c"})
    assert (work.iterations, work.flops, work.reduced) == (10, 2 * 64 * 32 * 160, 64 * 32)
    assert (work.staged_bytes, work.load_bytes, work.store_bytes) == (3072, 30720, 256)
    assert (work.dot_m, work.dot_n, work.dot_k, work.dot_bits, work.atomic_bytes) == (64, 32, 16, 16, 0)


def test_the_timer_leaves_out_the_hosts_delay_and_needs_no_memory(monkeypatch):
    """On a made-up GPU that has no memory left. A launch takes the host 0.3 ms, and the kernel 0.02 ms."""
    now, spins = {"host": 0.0, "gpu": 0.0}, []

    def run(host_ms, gpu_ms):
        now["host"] += host_ms
        now["gpu"] = max(now.values()) + gpu_ms

    class Event:
        def __init__(self, enable_timing=False):
            self.time = None

        def record(self):
            self.time = max(now.values())

        def query(self):
            return self.time <= now["host"]

        def synchronize(self):
            now["host"] = max(now.values())

        def elapsed_time(self, end):
            return end.time - self.time

    def empty(size, **options):
        if size:
            raise torch.OutOfMemoryError
        return torch.zeros(0)

    monkeypatch.setattr(torch, "empty", empty)
    monkeypatch.setattr(torch.cuda, "Event", Event)
    monkeypatch.setattr(torch.cuda, "current_stream", Event)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda gpu: types.SimpleNamespace(L2_cache_size=50 << 20))
    monkeypatch.setattr(torch.cuda, "_sleep", lambda cycles: (spins.append(cycles), run(0, cycles / 2e6)))
    assert BriefTimer()(lambda: run(0.3, 0.02), (0.5,)) == [pytest.approx(0.02)]
    assert max(spins) > spins[0]
