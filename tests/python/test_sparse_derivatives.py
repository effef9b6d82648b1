"""The derivatives of the products with sparse weights, against those of the same dense products."""

import pytest

import foretune

torch = pytest.importorskip("torch")
ft = pytest.importorskip("foretune.torch")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


def normal(*shape, dtype=torch.bfloat16):
    return torch.randn(*shape, device="cuda").to(dtype)


def assert_near(actual, expected):
    assert (actual.float() - expected.float()).norm() <= 0.02 * expected.float().norm()


def csr_spmm():
    dense = normal(130, 264) * (normal(130, 264) > 0.5) / 8
    matrix = ft.CsrMatrix(dense)
    return lambda x: ft.csr_spmm(matrix, x), lambda x: dense @ x, normal(264, 24)


def block_sparse():
    dense = normal(136, 200) * (normal(9, 13) > 0).repeat_interleave(16, 0).repeat_interleave(16, 1)[:136, :200] / 8
    weights = ft.BlockSparseWeights(dense, 16)
    return lambda x: ft.block_sparse(x, weights), lambda x: x @ dense.T, normal(2, 9, 200)


def sparse24_gemm():
    dense = ft.prune_to_2_of_4(normal(72, 136) / 8)
    weights = ft.Sparse24Weights(dense)
    return lambda x: ft.sparse24_gemm(x, weights), lambda x: x @ dense.T, normal(2, 9, 136)


def sparse24_conv2d():
    dense, bias = ft.prune_to_2_of_4(normal(40, 3, 3, 72) / 16).movedim(3, 1), normal(40)
    filters = ft.Sparse24Filters(dense)
    return (
        lambda x: ft.sparse24_conv2d(x, filters, bias, (2, 1), 1, residual=x[:, :40, ::2]),
        lambda x: torch.conv2d(x, dense, bias, (2, 1), 1) + x[:, :40, ::2],
        normal(2, 72, 9, 7),
    )


@pytest.fixture(params=[csr_spmm, block_sparse, sparse24_gemm, sparse24_conv2d])
def product(request):
    torch.manual_seed(0)
    return request.param()


def gradients_of(function, x):
    x = x.detach().requires_grad_()
    (first,) = torch.autograd.grad(function(x).square().sum(), x, create_graph=True)
    return first, torch.autograd.grad(first.square().sum(), x)[0]


def test_first_and_second_gradients_and_tangents_match(product):
    own, plain, x = product
    assert_near(own(x), plain(x))
    for actual, expected in zip(gradients_of(own, x), gradients_of(plain, x), strict=True):
        assert_near(actual, expected)
    assert_near(torch.func.jvp(own, (x,), (x.flip(-1),))[1], torch.func.jvp(plain, (x,), (x.flip(-1),))[1])


def test_a_compiled_graph_can_ask_for_the_first_gradient(product):
    own, plain, x = product
    x.requires_grad_()
    torch.compile(own, backend="aot_eager", fullgraph=True)(x).square().sum().backward()
    assert_near(x.grad, gradients_of(plain, x)[0])


def test_an_operand_that_kept_nothing_for_a_gradient_says_so():
    matrix = ft.CsrMatrix(torch.eye(8), differentiable=False)
    x = normal(8, 4, dtype=torch.float32).requires_grad_()
    with pytest.raises(foretune.InputError, match="differentiable=False"):
        ft.csr_spmm(matrix, x).sum().backward()
