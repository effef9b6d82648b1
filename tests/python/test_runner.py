"""A user's tuned kernel on PyTorch's and CuPy's arrays, and what a call leaves of the caller's state."""

import os
import sys

import pytest
from conftest import BUILD, ROOT, has_gpu, run

import foretune
from foretune._call import call

SPEC = ROOT / "tests/fixtures/1/row_sum.toml"
needs_gpu = pytest.mark.skipif(not has_gpu(), reason="no GPU")


def test_the_library_checks_the_names_and_types_of_its_arguments():
    for arguments, cause in (({"kernel": SPEC}, "model is missing"), ({"kernel": 3, "model": ""}, "must be a word")):
        with pytest.raises(foretune.InputError, match=cause):
            call("load_runner", arguments)
    with pytest.raises(foretune.Error, match="colour"):
        call("load_runner", {"kernel": SPEC, "model": "", "colour": 1})
    with pytest.raises(foretune.InputError, match="neither a PyTorch tensor"):
        foretune.Runner(SPEC).launch([1.0], [0.0], rows=1, cols=1)


@needs_gpu
def test_a_runner_launches_on_pytorchs_tensors_and_in_its_graphs():
    torch = pytest.importorskip("torch")
    runner = foretune.Runner(SPEC, SPEC.with_suffix(".ftm"))
    matrix, sums = torch.randn(300, 512, device="cuda"), torch.empty(300, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        runner.launch(matrix, sums, rows=300, cols=512)
    matrix.normal_()
    graph.replay()
    torch.testing.assert_close(sums, matrix.sum(1), atol=1e-3, rtol=0)
    for tensors, cause in (
        ((matrix.half(), sums), "of fp16"),
        ((matrix, sums[:299]), "299 elements"),
        ((matrix.T, sums), "contiguous"),
        ((matrix.cpu(), sums), "on a GPU"),
        ((torch.randn(300 * 512 + 1, device="cuda")[1:], sums), "multiple of 16"),
        ((matrix,), "takes 2 buffers"),
    ):
        with pytest.raises(foretune.InputError, match=cause):
            runner.launch(*tensors, rows=300, cols=512)


@needs_gpu
def test_a_runner_launches_on_cupys_arrays_and_in_its_graphs():
    cupy = pytest.importorskip("cupy")
    matrix, sums = cupy.ones((7, 64), cupy.float32), cupy.zeros(7, cupy.float32)
    with cupy.cuda.Stream() as stream:
        stream.begin_capture()
        foretune.Runner(SPEC).launch(matrix, sums, rows=7, cols=64)
        graph = stream.end_capture()
        assert not sums.any()
        graph.launch(stream)
        assert (sums == 64).all()


@needs_gpu
def test_a_predictor_starts_no_context_and_a_call_restores_the_callers():
    program = f"""
import ctypes, foretune
from foretune._call import call
cuda = ctypes.CDLL("libcuda.so.1")
def state():
    context, flags, active = ctypes.c_void_p(), ctypes.c_uint(), ctypes.c_int()
    cuda.cuCtxGetCurrent(ctypes.byref(context))
    cuda.cuDevicePrimaryCtxGetState(0, ctypes.byref(flags), ctypes.byref(active))
    return context.value, active.value
assert foretune.Predictor("conv2d").device and state() == (None, 0)
call("load_runner", dict(kernel="{SPEC}", model=""), gpu=0)
assert state() == (None, 1)
own = ctypes.c_void_p()
assert cuda.cuCtxCreate_v2(ctypes.byref(own), 0, 0) == 0
call("load_runner", dict(kernel="{SPEC}", model=""), gpu=0)
print(state()[0] == own.value)
"""
    env = os.environ | {"PYTHONPATH": str(ROOT / "python"), "FORETUNE_BUILD": str(BUILD)}
    assert run(sys.executable, "-c", program, env=env).strip() == "True"
