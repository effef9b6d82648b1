"""Each operator against plain PyTorch: as it is, on sliced tensors, on another stream, in a graph, and compiled."""

import gc
import os
import sys
from unittest import mock

import pytest
from conftest import BUILD, ROOT, run

import foretune

torch = pytest.importorskip("torch")
ft = pytest.importorskip("foretune.torch")
functional = torch.nn.functional
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


def normal(*shape, dtype=torch.float16, scale=1.0):
    return (torch.randn(*shape, device="cuda") * scale).to(dtype)


def thinned(rows, cols, block, dtype):
    kept = (torch.rand(rows // block + 1, cols // block + 1, device="cuda") < 0.3).repeat_interleave(block, 0)
    return normal(rows, cols, dtype=dtype, scale=0.1) * kept.repeat_interleave(block, 1)[:rows, :cols]


def conv2d():
    weight, bias = normal(40, 12, 3, 3, scale=0.1), normal(40)
    return (
        lambda x: ft.conv2d(x, weight, bias, (2, 1), 1, groups=2, relu=True),
        lambda x: functional.conv2d(x.float(), weight.float(), bias.float(), (2, 1), 1, groups=2).relu(),
        normal(3, 24, 17, 19),
    )


def conv1d():
    filters = normal(7, 9, scale=0.3)
    return (
        lambda x: ft.conv1d(x, filters, (8, 0)),
        lambda x: functional.conv1d(functional.pad(x.float(), (8, 0)), filters.float()[:, None], groups=7),
        normal(2, 7, 333),
    )


def softmax_topn():
    return (
        lambda x: torch.cat([each.float() for each in ft.softmax_topn(x, 5, log=True)]),
        lambda x: torch.cat([each.float() for each in x.log_softmax(-1).topk(5)]),
        normal(6, 3, 997, dtype=torch.float32),
    )


def few_hot():
    offsets, indices = torch.tensor([0, 0, 3, 40], device="cuda"), torch.randint(300, (40,), device="cuda")
    weights = normal(40, dtype=torch.float32)
    rows = torch.repeat_interleave(offsets.diff())
    return (
        lambda x: ft.few_hot(x, offsets, indices, weights),
        lambda x: x.new_zeros(3, 100).index_add(0, rows, x[indices] * weights[:, None]),
        normal(300, 100, dtype=torch.float32),
    )


def csr_spmm():
    dense = thinned(130, 257, 1, torch.float32)
    matrix = ft.CsrMatrix(dense)
    return lambda x: ft.csr_spmm(matrix, x), lambda x: dense @ x, normal(257, 36, dtype=torch.float32)


def block_sparse():
    dense = thinned(520, 264, 16, torch.float16)
    weights = ft.BlockSparseWeights(dense, 16, (256, 2048))
    return lambda x: ft.block_sparse(x, weights), lambda x: x.float() @ dense.float().T, normal(3, 100, 264)


def sparse24_gemm():
    dense = ft.prune_to_2_of_4(normal(200, 130, scale=0.1))
    weights = ft.Sparse24Weights(dense)
    return lambda x: ft.sparse24_gemm(x, weights), lambda x: x.float() @ dense.float().T, normal(33, 130)


def sparse_conv3d():
    voxels = ft.Voxels(torch.rand(900, 3, device="cuda") * 12, 1.0)
    neighbours, weight = ft.NeighbourMap(voxels), normal(24, 3, 3, 3, 16, scale=0.1)
    _, xs, ys, zs = voxels.coordinates.long().T

    def on_grid(x):
        grid = x.new_zeros(16, 12, 12, 12).float()
        grid[:, xs, ys, zs] = x.float().T
        return functional.conv3d(grid, weight.float().permute(0, 4, 1, 2, 3), padding=1)[:, xs, ys, zs].T

    return lambda x: ft.sparse_conv3d(x, weight, neighbours), on_grid, normal(len(voxels), 16)


@pytest.fixture(scope="module", autouse=True)
def native():
    """A call runs in Python for new arguments, and natively from then on."""
    ft._recipes.HOT_PATH.poll(waits=True)


@pytest.fixture(params=[conv2d, conv1d, softmax_topn, few_hot, csr_spmm, block_sparse, sparse24_gemm, sparse_conv3d])
def case(request):
    torch.manual_seed(0)
    return request.param()


def check(actual, expected):
    torch.testing.assert_close(actual.float(), expected.float(), atol=1e-2, rtol=4e-3)


def test_an_operator_takes_whole_and_sliced_tensors(case):
    own, plain, x = case
    shifted = x.new_empty(x.numel() + 1)[1:].view(x.shape).copy_(x)
    strided = x.new_empty(*x.shape[:-1], x.shape[-1] + 5)[..., 3:-2].copy_(x)
    for given in (x, shifted, strided, strided):
        check(own(given), plain(x))


def test_a_repeated_call_leaves_python(case):
    own, plain, x = case
    own(x)
    other = x.flip(0)
    with mock.patch.object(foretune._call, "call", wraps=foretune._call.call) as call:
        check(own(other), plain(other))
    assert call.call_count == own.__qualname__.startswith("few_hot")  # whose 64-bit indices must be converted


def test_an_operator_passes_pytorchs_checks(case):
    own, _, x = case
    calls = []

    class Noting(torch.utils._python_dispatch.TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            calls.extend([(function, args)] * (function.namespace == "foretune"))
            return function(*args, **kwargs or {})

    with Noting():
        own(x)
    ((function, arguments),) = calls
    torch.library.opcheck(function, arguments)


def test_conv2d_and_its_gradients_pass_pytorchs_checks():
    x, weight, gradient = (normal(*each).requires_grad_() for each in [(2, 8, 9, 7), (8, 8, 3, 3), (2, 8, 9, 7)])
    torch.library.opcheck(torch.ops.foretune.conv2d, (x, weight, None, gradient, [1] * 7, True))
    for of_weight in (False, True):
        torch.library.opcheck(torch.ops.foretune.conv2d_gradient, (gradient, x, weight, [1] * 7, of_weight))


def test_an_operator_runs_on_the_current_stream(case):
    own, plain, x = case
    own(x)
    late = torch.zeros_like(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(50_000_000)
        result = own(late.copy_(x))
    torch.cuda.synchronize()
    check(result, plain(x))


def test_an_operator_is_captured_into_a_graph(case):
    own, plain, x = case
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = own(x)
    x.normal_()
    graph.replay()
    check(result, plain(x))


def test_an_operator_compiles_with_no_break(case):
    own, plain, x = case
    check(torch.compile(lambda given: own(given * 2), fullgraph=True)(x), plain(x * 2))


@pytest.mark.parametrize(
    ("dtype", "stride", "groups"), [(torch.float16, 1, 1), (torch.bfloat16, 2, 2), (torch.float16, 2, 32)]
)
@pytest.mark.parametrize("compiled", [False, True])
def test_conv2d_has_pytorchs_gradients(dtype, stride, groups, compiled):
    torch.manual_seed(0)
    side = 14 // stride
    shapes = [(4, 32, 14, 14), (32, 32 // groups, 3, 3), (32,), (4, 32, side, side)]
    given = [normal(*shape, dtype=dtype, scale=0.3).requires_grad_() for shape in shapes]
    exact = [each.detach().double().requires_grad_() for each in given]
    pull = normal(*shapes[3], dtype=dtype)

    def own(x, weight, bias, residual):
        return ft.conv2d(x, weight, bias, stride, 1, groups=groups, residual=residual, relu=True)

    result = (torch.compile(own, fullgraph=True, dynamic=False) if compiled else own)(*given)
    result.backward(pull)
    (functional.conv2d(*exact[:3], stride, 1, groups=groups) + exact[3]).backward(pull.double() * (result > 0))
    for actual, expected in zip(given, exact, strict=True):
        assert (actual.grad - expected.grad).norm() < 5e-3 * expected.grad.norm()


def test_a_gradient_penalty_and_a_tangent_are_pytorchs():
    torch.manual_seed(0)
    modules = [ft.Conv2d(16, 24, 3, padding=1).cuda().half(), torch.nn.Conv2d(16, 24, 3, padding=1).cuda().double()]
    modules[1].load_state_dict(modules[0].state_dict())
    given, results = normal(2, 16, 9, 9), []
    for module in modules:
        x = given.detach().to(module.weight.dtype).requires_grad_()
        (gradient,) = torch.autograd.grad(module(x).tanh().sum(), x, create_graph=True)
        gradient.square().sum().backward()
        results.append((module.weight.grad, torch.func.jvp(module, (x.detach(),), (x.detach().flip(0),))[1]))
    for actual, expected in zip(*results, strict=True):
        assert (actual - expected).norm() < 1e-2 * expected.norm()


def test_an_operator_gives_the_right_derivative_or_raises(case):
    own, plain, x = case
    for derivative in (
        lambda function: torch.func.grad(lambda given: function(given).float().square().sum())(x),
        lambda function: torch.func.jvp(function, (x,), (x.flip(0),))[1],
    ):
        try:
            actual = derivative(own)
        except foretune.Error as error:
            assert "has no derivative" in str(error)
        else:
            expected = derivative(plain).float()
            assert (actual - expected).norm() < 3e-2 * expected.norm()


def test_a_graph_on_disk_is_not_served_for_an_operand_of_another_shape(tmp_path):
    program = """
import sys, torch, foretune.torch as ft
dense = torch.randn(int(sys.argv[1]), 64, device="cuda").relu()
matrix, x = ft.CsrMatrix(dense), torch.randn(64, 32, device="cuda")
result = torch.compile(lambda x: ft.csr_spmm(matrix, x).sum(0), fullgraph=True)(x)
torch.testing.assert_close(result, (dense @ x).sum(0), atol=1e-2, rtol=1e-3)
"""
    env = os.environ | {"PYTHONPATH": str(ROOT / "python"), "TORCHINDUCTOR_CACHE_DIR": str(tmp_path)}
    for rows in (16, 48):
        run(sys.executable, "-c", program, rows, env=env)


def test_the_module_stands_in_for_pytorchs():
    module = ft.Conv2d(8, 16, 3, padding=1).cuda().half()
    x = normal(2, 8, 9, 9)
    check(module(x), functional.conv2d(x, module.weight, module.bias, padding=1))


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("compiled", [False, True])
def test_the_module_follows_autocast_and_pads_to_the_same_size(compiled):
    modules = [kind(16, 24, (4, 3), padding="same").cuda() for kind in (ft.Conv2d, torch.nn.Conv2d)]
    modules[1].double().load_state_dict(modules[0].state_dict())
    x = normal(2, 16, 9, 9, dtype=torch.float32)
    with torch.autocast("cuda", torch.bfloat16):
        results = (torch.compile(modules[0], fullgraph=True) if compiled else modules[0])(x), modules[1](x.double())
    assert results[0].dtype == torch.bfloat16 and results[0].is_contiguous(memory_format=torch.channels_last)
    for result in results:
        result.square().sum().backward()
    for actual, expected in (results, (each.weight.grad for each in modules)):
        assert (actual - expected).norm() < 2e-2 * expected.norm()


def test_a_network_keeps_the_rows_that_survive():
    network = ft.SparseNetwork([torch.eye(20), torch.eye(20)], bias=-1)
    assert network.infer(torch.tensor([[1.5], [3], [0], [2.5]]).expand(4, 20)).tolist() == [1, 3]


def test_wrong_operands_are_refused():
    with pytest.raises(foretune.InputError, match=r"must be \[any, 8, any, any\]"):
        ft.conv2d(normal(1, 8, 5, 5), normal(4, 7, 3, 3))
    with pytest.raises(foretune.InputError, match="row 0"):
        ft.Sparse24Weights(torch.ones(4, 4).half())
    number = ft.CsrMatrix(torch.eye(4)).number
    gc.collect()
    with pytest.raises(foretune.InputError, match="no longer exists"):
        torch.ops.foretune.csr_spmm(torch.ones(4, 4, device="cuda"), number)


@pytest.mark.parametrize("example", ["beam_search", "pruned_convolution", "pruned_language_model", "resnet50"])
def test_the_examples_agree_with_pytorch(example):
    if example == "pruned_language_model":
        pytest.importorskip("transformers")
    env = os.environ | {"PYTHONPATH": str(ROOT / "python"), "FORETUNE_BUILD": str(BUILD)}
    assert "µs" in run(sys.executable, ROOT / f"examples/python/{example}.py", env=env)
