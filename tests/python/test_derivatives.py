"""The operators' derivatives and compiled graphs, with PyTorch's own kernels standing in on the processor."""

import copy
import gc
import itertools

import pytest

import foretune

torch = pytest.importorskip("torch")
ft = pytest.importorskip("foretune.torch")
functional = torch.nn.functional


def plain(x, weight, bias, residual, window, relu):
    result = functional.conv2d(x, weight, bias, window[2:4], window[:2], window[4:6], window[6])
    result = result if residual is None else result + residual
    return result.relu() if relu else result


def plain_gradient(gradient, x, weight, window, of_weight):
    steps = (window[2:4], window[:2], window[4:6], window[6])
    if of_weight:
        return torch.nn.grad.conv2d_weight(x, weight.shape, gradient, *steps)
    return torch.nn.grad.conv2d_input(x.shape, weight, gradient, *steps)


@pytest.fixture(scope="module", autouse=True)
def on_processor():
    library = torch.library.Library("foretune", "IMPL")
    library.impl("conv2d", plain, "CPU")
    library.impl("conv2d_gradient", plain_gradient, "CPU")
    library.impl("softmax_topn", lambda x, n, log, scores: (x.topk(n)[0], x.topk(n)[1].int()), "CPU")
    yield
    library._destroy()


def own(x, weight, bias, residual):
    return ft.conv2d(x, weight, bias, (2, 1), 1, groups=2, residual=residual, relu=True)


def pytorchs(x, weight, bias, residual):
    return plain(x, weight, bias, residual, [1, 1, 2, 1, 1, 1, 2], True)


def operands():
    torch.manual_seed(0)
    return tuple(torch.randn(*shape).double() for shape in [(1, 4, 4, 3), (2, 2, 3, 2), (2,), (1, 2, 2, 4)])


def test_conv2d_has_first_and_second_derivatives_in_both_modes():
    given = [each.requires_grad_() for each in operands()]
    assert torch.autograd.gradcheck(own, given, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(own, given, check_fwd_over_rev=True)


@pytest.mark.parametrize("modes", list(itertools.product(["jvp", "grad"], repeat=3)), ids="-".join)
def test_conv2d_nests_in_function_transforms(modes):
    given = operands()
    directions = tuple(each.flip(-1) for each in given)

    def derived(function, mode):
        if mode == "jvp":
            return lambda *at: torch.func.jvp(function, at, directions)[1]
        gradients = torch.func.grad(function, (0, 1, 2, 3))
        return lambda *at: sum((each * along).sum() for each, along in zip(gradients(*at), directions, strict=True))

    def result(convolution):
        def function(*at):
            return convolution(*at).sin().sum()

        for mode in modes:
            function = derived(function, mode)
        return function(*given)

    torch.testing.assert_close(result(own), result(pytorchs))


def test_an_operator_with_no_derivative_raises_when_one_is_asked_for():
    def best(x):
        return ft.softmax_topn(x, 2)[0].sum()

    x = torch.randn(3, 9, requires_grad=True)
    compiled = torch.compile(best, backend="aot_eager", fullgraph=True)
    assert compiled(x) == best(x)
    for ask in (
        lambda: best(x).backward(),
        lambda: compiled(x).backward(),
        lambda: torch.func.grad(best)(x),
        lambda: torch.func.jvp(best, (x,), (x,)),
    ):
        with pytest.raises(foretune.Error, match="softmax_topn has no derivative"):
            ask()


def test_an_operands_number_covers_its_shape_and_outlives_the_first_of_its_copies():
    from foretune.torch._bridge import held

    def prepared(sizes, dtype):
        matrix = ft.CsrMatrix.__new__(ft.CsrMatrix)
        matrix._hold(-1, sizes, dtype, torch.device("cpu"))
        return matrix

    kinds = [((4, 8), torch.float32), ((5, 8), torch.float32), ((4, 8), torch.float16)]
    assert len({prepared(*kind).number for kind in kinds}) == 3
    copied = copy.deepcopy(prepared((4, 8), torch.float32))
    gc.collect()
    assert held(copied.number).sizes == (4, 8)
