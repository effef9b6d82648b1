"""`enable` and `fuse` on a GPU, against PyTorch in fp64."""

import copy
import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import ROOT, run

torch = pytest.importorskip("torch")
ft = pytest.importorskip("foretune.torch")
nn, functional = torch.nn, torch.nn.functional
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
NHWC = torch.channels_last


@pytest.fixture(autouse=True)
def enabled():
    torch.manual_seed(0)
    ft.enable(background=False)
    ft.summary(reset=True)
    yield
    ft.disable()


def normal(*shape, dtype=torch.float16):
    tensor = (torch.randn(*shape, device="cuda") / 2).to(dtype)
    return tensor.contiguous(memory_format=NHWC) if len(shape) == 4 else tensor


def network(dtype=torch.float16):
    layers = [nn.Conv2d(32, 64, 3, padding="same"), nn.BatchNorm2d(64), nn.SiLU(), nn.Conv2d(64, 32, 1), nn.ReLU()]
    return nn.Sequential(*layers).eval().to("cuda", dtype, memory_format=NHWC)


def close(actual, expected, tolerance=4e-3):
    assert actual.shape == expected.shape and (actual - expected).norm() <= tolerance * expected.norm()


def ran_here():
    """Whether foretune's kernel has run since the last call. PyTorch's must not have run because something failed."""
    rows = ft.summary(reset=True).rows
    reasons = "is expected to have|trained on nothing like it|neither fp16|not channels last"
    assert all(row.ran_on == "foretune" or re.search(reasons, row.reason) for row in rows), rows
    return any(row.ran_on == "foretune" for row in rows)


@pytest.mark.parametrize(
    ("function", "input", "weight", "options"),
    [
        (functional.conv2d, (3, 3, 37, 41), (24, 3, 7, 7), {"stride": 2, "padding": 3}),
        (functional.conv2d, (2, 26, 9, 11), (30, 13, 3, 2), {"stride": (2, 1), "dilation": (1, 2), "groups": 2}),
        (functional.conv2d, (5, 40, 13, 7), (40, 1, 5, 5), {"padding": 2, "groups": 40}),
        (functional.conv2d, (7, 96, 1, 1), (4, 96, 1, 1), {}),
        (functional.conv2d, (2, 64, 15, 15), (5, 64, 1, 1), {"stride": 2}),
        (functional.conv_transpose2d, (2, 64, 9, 7), (64, 32, 3, 3), {"stride": 2, "padding": 1, "output_padding": 1}),
    ],
)
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_values_gradients_and_strides_are_pytorchs(function, input, weight, options, dtype):
    bias = weight[0 if function is functional.conv2d else 1]
    given = [normal(*shape, dtype=dtype) for shape in (input, weight, (bias,))]
    given[1] = torch.empty_like(given[1], memory_format=NHWC).copy_(given[1])

    def results(precision):
        leaves = [each.to(precision).requires_grad_() for each in given]
        result = function(*leaves, **options)
        pull = torch.linspace(-1, 2, result.numel(), device="cuda").to(dtype).view(result.shape)
        return result, *torch.autograd.grad(result, leaves, pull.to(precision))

    actual = results(dtype)
    assert len(ft.summary().rows) == 3
    ran_here()
    ft.disable()
    for own, exact, plain in zip(actual, results(torch.float64), results(dtype), strict=True):
        close(own, exact, 2 * torch.finfo(dtype).eps)
        assert all(a == b or size == 1 for a, b, size in zip(own.stride(), plain.stride(), own.shape, strict=True))


@pytest.mark.parametrize("input_layout", [NHWC, torch.contiguous_format])
@pytest.mark.parametrize("weight_layout", [NHWC, torch.contiguous_format])
def test_results_have_pytorchs_memory_format_also_for_sliced_tensors(input_layout, weight_layout):
    x = normal(4, 34, 14, 16).contiguous(memory_format=input_layout)[:, 1:-1, :, 2:].requires_grad_()
    weight = normal(64, 32, 3, 3).contiguous(memory_format=weight_layout).requires_grad_()

    def results():
        result = functional.conv2d(x, weight, padding=1)
        return result, *torch.autograd.grad(result.sum(), (x, weight))

    actual = results()
    assert ft.summary().calls("foretune") == 0 if NHWC not in (input_layout, weight_layout) else ran_here()
    ft.disable()
    for own, plain in zip(actual, results(), strict=True):
        close(own.float(), plain.float())
        assert own.stride() == plain.stride()


def test_what_is_left_to_pytorch_is_explained():
    model, x = network(), normal(2, 32, 8, 8)
    model(x)
    model.float()(x.float())
    assert model.half().to(memory_format=torch.contiguous_format)(x.contiguous()).is_contiguous()
    text = str(ft.summary(model, reset=True))
    assert all(part in text for part in ("0 ", "2×8×8 32→64 3×3 pad 1 +bias", "foretune", "fp16", "channels last"))
    ft.disable()
    model(x)
    assert not ft.summary().rows


@pytest.mark.parametrize("compiled", [False, True])
def test_a_training_step_under_autocast_is_pytorchs(compiled):
    model, x = network(torch.float32).train(), normal(8, 32, 14, 14, dtype=torch.float32)
    exact = copy.deepcopy(model).double()
    exact(x.double()).square().sum().backward()
    ft.summary(reset=True)
    with torch.autocast("cuda"):
        loss = (torch.compile(model) if compiled else model)(x).float().square().sum()
    loss.backward()
    assert {row.step for row in ft.summary().rows} == {"forward", "input gradient", "weight gradient"}
    assert ran_here()
    close(model[0].weight.grad, exact[0].weight.grad, 2e-2)


def penalty(model, x):
    (gradient,) = torch.autograd.grad(model(x := x.detach().requires_grad_()).square().sum(), x, create_graph=True)
    return torch.autograd.grad(gradient.square().sum(), model[0].weight)[0]


def on_a_stream(model, x):
    model(x)
    late = torch.zeros_like(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(50_000_000)
        result = model(late.copy_(x))
    torch.cuda.synchronize()
    return result


def in_a_graph(model, x):
    model(given := torch.zeros_like(x))
    with torch.no_grad(), torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        result = model(given)
    given.copy_(x)
    graph.replay()
    return result


def gradient(model, x):
    return torch.autograd.grad(model(x).square().sum(), model[0].weight)[0]


def gradient_in_a_graph(model, x):
    torch.cuda.synchronize()
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        gradient(model, given := torch.zeros_like(x))
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), stream=stream):
        result = gradient(model, given)
    given.copy_(x)
    graph.replay()
    return result


def in_threads(model, x):
    with ThreadPoolExecutor(4) as pool:
        return torch.stack(list(pool.map(model, [x * i for i in range(8)])))


WAYS = {
    "script": lambda model, x: torch.jit.script(model)(x),
    "trace": lambda model, x: torch.jit.trace(model, x)(x),
    "export": lambda model, x: torch.export.export(model, (x,)).module()(x),
    "compile": lambda model, x: torch.compile(model, fullgraph=True)(x),
    "jvp": lambda model, x: torch.func.jvp(model, (x,), (x,))[1],
    "grad": lambda model, x: torch.func.grad(lambda given: model(given).square().sum())(x),
    "vmap": lambda model, x: torch.func.vmap(model)(x.unflatten(0, (2, -1))).flatten(0, 1),
    "penalty": penalty,
    "training graph": gradient_in_a_graph,
    "stream": on_a_stream,
    "graph": in_a_graph,
    "threads": in_threads,
}


@pytest.mark.parametrize("way", WAYS)
def test_every_way_of_running_a_network_gets_foretunes_kernel(way):
    model, x = network(), normal(4, 32, 14, 14)
    actual = WAYS[way](model, x)
    assert ran_here()
    plain = (
        WAYS[way]
        if way in ("jvp", "grad", "penalty", "training graph", "threads")
        else lambda exact, given: exact(given)
    )
    close(actual, plain(model.double(), x.double()), 3e-2)


@pytest.mark.parametrize("way", ["trace", "export", "compile", "stream", "graph", "threads"])
def test_a_fused_network_runs_in_every_way(way):
    model, x = network().extend([nn.MaxPool2d(3, 2), nn.AdaptiveAvgPool2d(1)]), normal(4, 32, 14, 14)
    fused = ft.fuse(model)
    ft.summary(reset=True)
    actual = WAYS[way](fused, x)
    assert any("+relu" in row.convolution for row in ft.summary().rows) and ran_here()
    close(actual, (in_threads if way == "threads" else lambda exact, given: exact(given))(model.double(), x.double()))


@pytest.mark.parametrize("activation", ["none", "relu", "relu6", "silu", "gelu"])
@pytest.mark.parametrize("output_padding", [[], [0, 0]], ids=["plain", "transposed"])
def test_the_fused_operator_is_its_parts_and_passes_pytorchs_checks(activation, output_padding):
    tensors = normal(4, 32, 14, 14), normal(32, 32, 3, 3), normal(32), normal(4, 32, 14, 14)
    rest = ([1] * 7 + output_padding, activation, False)
    actual = torch.ops.foretune.fused_conv2d(*tensors, *rest)
    assert ran_here()
    close(actual, ft._fused.unfused(*(each.double() for each in tensors), *rest))
    torch.library.opcheck(torch.ops.foretune.fused_conv2d, (*tensors, *rest))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("shape", [(1, 8, 3, 3), (3, 24, 7, 12), (2, 5, 9, 8), (33, 1160, 7, 7), (1, 32, 112, 113)])
def test_a_fused_networks_pooling_is_pytorchs(shape, dtype):
    x = normal(*shape, dtype=dtype) - 1
    x[0, 1, 1, 1], x[0, 2, 0, 2], x[0, 3] = torch.nan, torch.inf, -torch.inf
    askew = x.new_empty(x.numel() + 1)[1:].as_strided(x.shape, x.stride()).copy_(x)
    for given in (x, askew, x, x.contiguous()):
        for window in ([2, 2, 2, 2, 0, 0], [3, 3, 2, 2, 1, 1], [3, 2, 1, 3, 0, 1], [5, 5, 1, 1, 2, 2]):
            for ceil_mode in (False, True):
                expected = functional.max_pool2d(x, window[:2], window[2:4], window[4:], ceil_mode=ceil_mode)
                actual = torch.ops.foretune.max_pool(given, window, ceil_mode)
                torch.testing.assert_close(actual, expected, atol=0, rtol=0, equal_nan=True)
        expected = x.double().mean((2, 3), keepdim=True).to(dtype)
        torch.testing.assert_close(torch.ops.foretune.mean_of_pixels(given), expected, equal_nan=True)


def test_the_pooling_operators_pass_pytorchs_checks():
    torch.library.opcheck(torch.ops.foretune.max_pool, (normal(2, 8, 9, 9), [3, 3, 2, 2, 1, 1], True))
    torch.library.opcheck(torch.ops.foretune.mean_of_pixels, (normal(2, 8, 9, 9),))


@pytest.mark.parametrize("name", ["resnet18", "efficientnet_b0", "convnext_tiny"])
def test_a_fused_network_is_as_exact_as_pytorchs(name):
    model = pytest.importorskip("torchvision").models.get_model(name).to("cuda", memory_format=NHWC)
    x = normal(8, 3, 64, 64, dtype=torch.float32)
    with torch.no_grad():
        for _ in range(30):  # for statistics that fit the data
            model(x)
        fused, exact = ft.fuse(model.eval().half()), copy.deepcopy(model).double()(x.half().double())
        ft.disable()
        error = (model(x.half()) - exact).norm()
        fused(x.half())
        ft.wait()
        ft.summary(reset=True)
        assert (fused(x.half()) - exact).norm() < 3 * error and ft.summary().calls("foretune") > 0


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="one GPU")
def test_another_gpu_than_the_current_one():
    model, x = network(), normal(4, 32, 14, 14)
    expected = model(x)
    close(model.to(1)(x.to(1)).to(0), expected)
    assert torch.cuda.current_device() == 0


def test_cudnn_serves_until_the_binaries_are_ready_unless_results_must_repeat(tmp_path):
    program = """
import sys, torch, foretune.torch as ft
torch.backends.cudnn.deterministic = sys.argv[1] == "bfloat16"
ft.enable()
dtype = getattr(torch, sys.argv[1])
layer = torch.nn.Conv2d(64, 64, 3).to("cuda", dtype, memory_format=torch.channels_last)
for _ in range(2):
    layer(torch.ones(1, 64, 14, 14, device="cuda", dtype=dtype))
    ft.wait()
print(*(row.ran_on for row in ft.summary().rows))
layer(torch.ones(64, 64, 99, 99, device="cuda", dtype=dtype)).sum().backward()  # it exits while these compile
"""
    (tmp_path / "extensions").symlink_to(ft._extension.CONVOLUTION.path.parent)
    env = os.environ | {"PYTHONPATH": str(ROOT / "python"), "FORETUNE_CACHE": str(tmp_path)}
    assert run(sys.executable, "-c", program, "float16", env=env).split() == ["PyTorch", "foretune"]
    assert run(sys.executable, "-c", program, "bfloat16", env=env).split() == ["foretune"]
