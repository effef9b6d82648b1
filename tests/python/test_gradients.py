"""The gradients of the operators for sequences, bags, point clouds and upsampling, against PyTorch's in fp64."""

import pytest

import foretune

torch = pytest.importorskip("torch")
ft = pytest.importorskip("foretune.torch")
functional = torch.nn.functional
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
halves = pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])


def check_gradients(own, plain, shapes, dtype):
    torch.manual_seed(0)
    given = [(0.4 * torch.randn(shape, device="cuda")).to(dtype) for shape in shapes]
    results = []
    for function, kind in ((own, dtype), (plain, torch.float64)):
        leaves = [each.detach().to(kind).requires_grad_() for each in given]
        output = function(*leaves)
        pull = torch.arange(output.numel(), device="cuda").sin().view(output.shape).to(dtype)
        results.append([output, *torch.autograd.grad(output, leaves, pull.to(kind))])
    with torch.no_grad():  # which may take another kernel
        results[0].append(own(*given))
    for actual, expected in zip(results[0], [*results[1], results[1][0]], strict=True):
        assert (actual - expected).norm() < (2e-3 if dtype == torch.float16 else 1.5e-2) * expected.norm()


def plain_conv1d(x, filters, bias, pads):
    return functional.conv1d(functional.pad(x, pads), filters[:, None], bias, groups=len(filters))


@halves
@pytest.mark.parametrize(
    ("shape", "view"),
    [
        ((2, 48, 301), lambda x: x),
        ((96, 2, 304), lambda x: x[:48].transpose(0, 1)),  # as in Mamba
        ((2, 301, 120), lambda x: x[..., 16:64].transpose(1, 2)),  # as in Mamba-2
        ((2, 48, 600), lambda x: x[..., ::2]),
    ],
)
def test_causal_conv1d_takes_the_slices_of_state_space_models(shape, view, dtype):
    check_gradients(
        lambda x, filters, bias: ft.causal_conv1d(view(x), filters, bias, "silu"),
        lambda x, filters, bias: functional.silu(plain_conv1d(view(x), filters, bias, (3, 0))),
        [shape, (48, 4), (48,)],
        dtype,
    )


def test_causal_conv1d_keeps_the_layout_compiles_and_refuses_a_second_derivative():
    x = torch.randn(2, 50, 16, device="cuda").half().transpose(1, 2).requires_grad_()
    filters = torch.randn(16, 3, device="cuda").half()
    result = ft.causal_conv1d(x, filters, activation="silu")
    assert result.stride() == x.stride()
    torch.library.opcheck(torch.ops.foretune.causal_conv1d, (x, filters, None, True))
    (gradient,) = torch.autograd.grad(result.square().sum(), x, create_graph=True)
    with pytest.raises(foretune.Error, match="has no derivative"):
        gradient.sum().backward()
    with pytest.raises(foretune.InputError, match="relu"):
        ft.causal_conv1d(x, filters, activation="relu")


@halves
@pytest.mark.parametrize(("taps", "pads"), [(4, (3, 0)), (31, (15, 15)), (3, (5, 0))])
def test_conv1d(taps, pads, dtype):
    check_gradients(
        lambda x, filters, bias: ft.conv1d(x, filters, pads, bias=bias, activation="silu"),
        lambda x, filters, bias: functional.silu(plain_conv1d(x, filters, bias, pads)),
        [(3, 10, 211), (10, taps), (10,)],
        dtype,
    )


@halves
def test_few_hot_leaves_out_what_is_out_of_range(dtype):
    offsets = torch.tensor([2, 2, 9, 30, 57], device="cuda")
    indices = torch.randint(20, (60,), device="cuda")
    indices[[5, 40]] = torch.tensor([-1, 25], device="cuda")

    def plain(table, weights):
        rows = table[indices.clamp(0, 24)] * (weights * (indices >= 0) * (indices < 25))[:, None]
        return torch.stack([rows[a:b].sum(0) for a, b in zip(offsets[:-1], offsets[1:], strict=True)])

    check_gradients(
        lambda table, weights: ft.few_hot(table, offsets, indices, weights), plain, [(25, 72), (60,)], dtype
    )


@halves
@pytest.mark.parametrize(("side", "stride"), [(3, 1), (3, 2), (2, 2)])
@pytest.mark.parametrize("is_transposed", [False, True])
def test_sparse_conv3d(side, stride, is_transposed, dtype):
    forward = ft.NeighbourMap(ft.Voxels(torch.rand(700, 3, device="cuda") * 12, 1.0), side, stride)
    neighbours = forward.transposed() if is_transposed else forward

    def plain(x, weight):
        grid = x.new_zeros(x.shape[1], 16, 16, 16)
        grid[(slice(None), *neighbours.inputs.coordinates.long().T[1:])] = x.T
        window = {"stride": stride, "padding": (side - 1) // 2}
        if is_transposed:
            grid = functional.conv_transpose3d(grid, weight.permute(4, 0, 1, 2, 3), **window)
        else:
            grid = functional.conv3d(grid, weight.permute(0, 4, 1, 2, 3), **window)
        return grid[(slice(None), *neighbours.outputs.coordinates.long().T[1:])].T

    shapes = [(len(neighbours.inputs), 20), (24, side, side, side, 20)]
    check_gradients(lambda x, weight: ft.sparse_conv3d(x, weight, neighbours), plain, shapes, dtype)


@pytest.mark.parametrize("activation", ["relu6", "silu", "gelu"])
def test_the_activations_of_conv2d_and_of_its_transpose(activation):
    def plain(convolve, *window):
        return lambda x, weight, bias: getattr(functional, activation)(convolve(x, weight, bias, *window))

    def own(convolve, *window):
        return lambda x, weight, bias: convolve(x, weight, bias, *window, activation=activation)

    torch.manual_seed(0)
    shapes = [(2, 16, 9, 7), (16, 8, 3, 3), (16,)]
    for name, window in (("conv2d", (2, 1, 1, 2)), ("conv_transpose2d", (2, 1, (1, 0), 2))):
        pair = own(getattr(ft, name), *window), plain(getattr(functional, name), *window)
        check_gradients(*pair, shapes, torch.float16)
