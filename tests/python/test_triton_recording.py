"""`record` and `predicted`, on a kernel under heuristics whose pruning makes configurations of its own."""

import csv

import pytest
import torch
import triton
import triton.language as tl
from triton.runtime.errors import PTXASError
from triton_support import Tuned, configs, double

import foretune
import foretune.triton as ft


def weigh(x, w, n, skip, IS_LONG: tl.constexpr, CHUNK: tl.constexpr, FLIP: tl.constexpr = True):
    tl.store(x, tl.load(w).to(tl.float32))


def make():
    def cost(launch):
        return 1 + (launch["CHUNK"] != (512 if launch["w"].dtype == torch.int8 else 128))

    pruning = {"early_config_prune": lambda given, named, **keywords: configs((64, 128, 512))}
    kernel = Tuned(weigh, configs((64, 1024)), ["n", "skip", "FLIP"], cost, prune_configs_by=pruning)
    kernel.kernel = triton.heuristics({"IS_LONG": lambda named: named["n"] > 100})(kernel.tuner)
    return kernel


X, BYTES = torch.ones(1), torch.ones(1, dtype=torch.int8)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, kernel = tmp_path_factory.mktemp("recorded"), make()
    kernel.kernel = ft.record(kernel.kernel, folder / "times.csv", device="h100")
    for n in [*range(40, 240, 20)] * 2:
        for w in (X, BYTES):
            kernel(X, w, n, 4)
    foretune.import_files(folder / "times.csv", folder / "a.db")
    foretune.train("weigh", folder / "a.db", folder / "m.ftm", holdout=0, set={"steps": 100, "teachers": 2})
    return folder


@pytest.fixture
def predicting(folder):
    kernel = make()
    kernel.kernel = ft.predicted(kernel.kernel, folder / "m.ftm")
    return kernel


def test_each_search_is_recorded_once_with_all_types(folder):
    rows = list(csv.DictReader((folder / "times.csv").read_text().splitlines()))
    assert len(rows) == 10 * 2 * 3
    assert {(row["dtype"], row["FLIP"]) for row in rows} == {("float32", "1"), ("float32+int8", "1")}


def test_the_second_tensors_type_decides_in_any_order_of_keywords(predicting):
    assert [predicting(X, X, 90, 4), predicting(skip=4, n=90, w=BYTES, x=X, FLIP=True)] == [128, 512]
    assert not predicting.clock.timed


def test_what_was_never_recorded_launches(predicting):
    for w, skip, flip in ((X.half(), 4, True), (X, 0, True), (X, 4, False)):
        out = torch.zeros(1)
        predicting(out, w, 90, skip, FLIP=flip)
        assert out.item() == 1
    assert not predicting.clock.timed


def test_a_configuration_that_does_not_compile_gives_way(predicting):
    run = predicting.jit.run

    def refusing(*args, **kwargs):
        if kwargs["CHUNK"] != 64:
            raise PTXASError("too few registers")
        return run(*args, **kwargs)

    predicting.jit.run = refusing
    assert predicting(X, X, 90, 4) == 64


def test_torch_compile_sees_the_original_kernel(folder):
    kernel = ft.predicted(triton.autotune(configs(), ["n"])(triton.JITFunction(double)), folder / "m.ftm")
    targets = []

    def backend(graph, inputs):
        targets.extend(str(node.target) for node in graph.graph.nodes)
        return lambda *inputs: []

    def function(x, out):
        kernel[(1,)](x, out, 16)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("torch.utils._triton.has_triton", lambda: True)
        torch.compile(function, backend=backend, fullgraph=True)(torch.ones(16), torch.ones(16))
    assert "triton_kernel_wrapper_mutation" in targets


def test_a_kernel_with_no_autotuner_is_refused(tmp_path):
    with pytest.raises(foretune.InputError, match="no @triton.autotune"):
        ft.record(triton.JITFunction(double), tmp_path / "times.csv")
