"""`fuse` on the processor: what it fuses, what it leaves, and that the result is the network's."""

import collections
import copy
import io
import itertools

import pytest

import foretune

torch = pytest.importorskip("torch")
ft = pytest.importorskip("foretune.torch")
nn, functional = torch.nn, torch.nn.functional
tree_map_only = pytest.importorskip("torch.utils._pytree").tree_map_only


@pytest.fixture(autouse=True)
def every_activation(monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setattr(ft.fusion, "_activations", lambda: ["relu", "relu6", "silu", "gelu"])


@pytest.fixture
def calls(monkeypatch):
    """The epilogue of each fused call, such as "residual relu"."""
    seen, unfused = [], ft._fused.unfused

    def noting(input, weight, bias, residual, window, activation, in_place):
        seen.append(("residual " if residual is not None else "") + activation)
        return unfused(input, weight, bias, residual, window, activation, in_place)

    monkeypatch.setattr(ft._fused, "unfused", noting)
    return seen


def trained(network):
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d) and module.track_running_stats:
            for each in (module.running_mean, *module.parameters()):
                each.data.normal_(0.5, 0.3)
            module.running_var.uniform_(0.5, 2)
    return network.double().eval()


class Net(nn.Module):
    """Its `forward` is the function that it was given."""

    def __new__(cls, function=None):
        return super().__new__(cls if function is None else type("Net", (cls,), {"forward": function}))

    def __init__(self, function):
        super().__init__()
        self.conv, self.other = nn.Conv2d(4, 4, 3, padding=1), nn.Conv2d(4, 4, 1, bias=False)
        self.norm, self.relu = nn.BatchNorm2d(4), nn.ReLU(inplace=True)
        self.gain, self.kept = nn.Parameter(torch.randn(4, 1, 1)), []


def image(side=6, channels=4):
    return torch.randn(2, channels, side, side, dtype=torch.float64)


def fused_and_checked(network, *given):
    fused = ft.fuse(trained(network))
    own, plain = copy.deepcopy(given), copy.deepcopy(given)
    actual, expected = fused(*own), network(*plain)
    assert type(actual) is type(expected)
    torch.testing.assert_close((actual, own), (expected, plain), check_stride=True)
    return fused


def block(self, x):
    out = self.norm(self.conv(x))
    out += x
    return self.relu(out)


def shortcut(self, x):
    out = self.norm(self.conv(x))
    out += self.relu(self.other(x))
    return self.relu(out)


def used_twice(self, x):
    y = self.conv(x)
    return self.relu(self.norm(y)) * y


def input_changes_before_the_sum(self, x):
    y = self.conv(x)
    return y + self.relu(x)


def sum_into_the_input(self, x):
    x += self.conv(x)
    return x * 2


def view_sees_the_sum(self, x):
    y = self.conv(x)
    first = y[0]
    y += 1
    return first


def integer_grows(self, x):
    side = bigger = x.shape[2]
    bigger += 1
    return self.relu(self.conv(x)) * side + bigger


def asks_for_the_type(self, x):
    return self.norm(self.conv(x)) if isinstance(x, torch.Tensor) else self.other(x)


def branches_on_data(self, x):
    return self.relu(self.conv(x)) if x.sum() > 1e9 else self.other(x)


def catches(self, x):
    try:
        scale = int(x.shape[0])
    except Exception:
        scale = 100
    return self.relu(self.conv(x)) * scale


def checks_the_rank(self, x):
    y = self.conv(x)
    torch._assert(y.ndim == 4, f"{y.ndim} dimensions")
    return self.relu(self.norm(y))


def returns_ordered(self, x):
    return collections.OrderedDict(out=self.relu(self.conv(x)))


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (block, ["residual relu"]),
        (shortcut, ["relu", "residual relu"]),
        (lambda self, x: functional.silu(x + self.gain * self.conv(x) * 0.5), ["residual silu"]),
        (lambda self, x: functional.gelu(self.conv(x) + self.gain.exp()), ["residual gelu"]),
        (lambda self, x: functional.gelu(self.conv(x), approximate="tanh"), ["none"]),
        (lambda self, x: functional.hardtanh(self.conv(x) * 9, 0.0, 6.0), ["relu6"]),
        (lambda self, x: functional.hardtanh(self.conv(x)), ["none"]),
        (lambda self, x: self.norm(self.relu(self.conv(x))) + x, ["relu"]),
        (lambda self, x: self.norm(self.conv(self.norm(self.other(x))) + x), ["none", "residual none"]),
        (lambda self, x: self.conv(self.relu(self.norm(self.conv(x)))), ["relu", "none"]),
        (lambda self, x: self.conv(x[:, :, :1, :1]) + x, ["residual none"]),
        (lambda self, x: (self.conv(x) + x.shape[0]).relu(), ["residual relu"]),
        (lambda self, x: torch.add(self.conv(x), x, alpha=2), ["none"]),
        (lambda self, x: self.conv(x[..., :4]) * self.gain.flatten(), ["none"]),
        (lambda self, x: functional.conv2d(x, x[:, :, :1, :1]).relu(), []),
        (used_twice, ["none"]),
        (input_changes_before_the_sum, ["none"]),
        (sum_into_the_input, ["none"]),
        (view_sees_the_sum, ["none"]),
        (integer_grows, ["relu"]),
        (asks_for_the_type, ["none"]),
        (lambda self, x: tree_map_only(torch.Tensor, torch.neg, [self.relu(self.conv(x))]), ["none"]),
        (branches_on_data, ["none"]),
        (catches, ["none"]),
        (checks_the_rank, ["relu"]),
        (lambda self, x: {f"size {x.shape[2]}": self.relu(self.conv(x))}, ["none"]),
        (returns_ordered, ["none"]),
    ],
)
def test_a_fused_network_gives_the_networks_result(function, expected, calls):
    fused_and_checked(Net(function), image())
    assert calls == expected


@pytest.mark.parametrize(
    "layer",
    [
        lambda: nn.Conv2d(4, 6, 3, stride=(2, 1), padding=(2, 1), dilation=(1, 2), groups=2, bias=False),
        lambda: nn.Conv2d(4, 6, 3, padding="same", dilation=2),
        lambda: nn.Conv2d(4, 6, 3, padding=1, padding_mode="reflect"),
        lambda: nn.ConvTranspose2d(4, 6, 3, stride=2, padding=1, output_padding=(1, 0), groups=2),
        lambda: nn.utils.parametrizations.weight_norm(nn.Conv2d(4, 6, 3)),
        lambda: ft.Conv2d(4, 6, 1),
    ],
)
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_batch_normalisation_is_folded_into_any_convolution(layer, layout, calls):
    network = nn.Sequential(layer(), nn.Dropout2d(), nn.BatchNorm2d(6), nn.ReLU6()).to(memory_format=layout)
    fused_and_checked(network, image())
    assert calls == ["relu6"]


@pytest.mark.parametrize(
    ("pool", "is_replaced"),
    [
        (nn.MaxPool2d(2), True),
        (nn.MaxPool2d((3, 2), (2, 1), (1, 0), ceil_mode=True), True),
        (nn.MaxPool2d(2, dilation=2), False),
        (nn.MaxPool2d(2, return_indices=True), False),
        (nn.AdaptiveAvgPool2d((1, 1)), True),
        (nn.AdaptiveAvgPool2d((1, None)), False),
        (lambda x: functional.max_pool2d(x, 3, padding=1), True),
        (lambda x: functional.max_pool2d(x, x.shape[2]), False),
        (lambda x: x.mean((2, 3), keepdim=True), True),
        (lambda x: torch.mean(x[None], [3, 2], True), True),
        (lambda x: x.mean((2, 3)), False),
        (lambda x: x.mean((2, 3), keepdim=True, dtype=torch.float32), False),
    ],
)
def test_plain_pooling_is_replaced(pool, is_replaced, monkeypatch):
    asked = []
    monkeypatch.setattr(ft._pooling, "_applies", asked.append)
    network = Net(lambda self, x: self.pool(self.conv(x)))
    network.pool = pool
    fused_and_checked(network, image())
    assert len(asked) == is_replaced


@pytest.mark.parametrize("ceil_mode", [False, True])
def test_the_pooling_operator_has_pytorchs_sizes(ceil_mode):
    for size, side, stride, pad in itertools.product(range(5, 9), range(2, 6), range(1, 5), range(2)):
        x = torch.empty(1, 8, size, 9, dtype=torch.float16, device="meta")
        actual = torch.ops.foretune.max_pool(x, [side, 3, stride, 2, pad, 1], ceil_mode)
        assert actual.shape == functional.max_pool2d(x, (side, 3), (stride, 2), (pad, 1), ceil_mode=ceil_mode).shape
    with pytest.raises(foretune.InputError, match="at most half"):
        torch.ops.foretune.max_pool(x, [2, 2, 2, 2, 2, 2], ceil_mode)


def test_an_activation_that_the_kernel_lacks_is_left(monkeypatch, calls):
    monkeypatch.undo()
    assert "relu" in ft.fusion._activations()
    monkeypatch.setattr(ft.fusion, "_activations", lambda: ["relu"])
    network = nn.Sequential(nn.Conv2d(4, 4, 1), nn.SiLU())
    with torch.profiler.profile() as profile:
        ft.fuse(network)(image().float())
    assert [event.name for event in profile.events()].count("aten::silu") == 1


def test_statistics_of_the_batch_are_not_folded(calls):
    fused_and_checked(
        nn.Sequential(nn.Conv2d(4, 4, 1), nn.BatchNorm2d(4, track_running_stats=False), nn.ReLU()), image()
    )
    assert calls == ["none"]


@pytest.mark.parametrize(("weight", "variance"), [(1000, 1e-5), (1e-3, 1e9)])
def test_weights_that_fp16_cannot_hold_are_not_folded(weight, variance, calls):
    network = nn.Sequential(nn.Conv2d(4, 4, 1).half(), nn.BatchNorm2d(4), nn.ReLU())
    network[0].weight.data.fill_(weight)
    network[1].running_var.fill_(variance)
    ft.fuse(network)(image().half())
    assert calls == ["none"]


@pytest.mark.parametrize("has_residual", [False, True])
def test_a_scale_that_makes_weights_underflow_is_folded_only_beside_a_residual(has_residual, calls):
    network = Net(lambda self, x: (x + self.other(x) * 1e-7 if has_residual else self.other(x) * 1e-7).relu()).half()
    x = (image() * 5000).half()
    torch.testing.assert_close(ft.fuse(network)(x), network(x))
    assert calls == ["residual relu" if has_residual else "none"]


def test_side_effects_stay():
    def keeps(self, x):
        self.kept.append(y := self.relu(self.conv(x)))
        return y

    def counts(self, x):
        self.count = getattr(self, "count", 0) + 1
        return self.relu(self.conv(x))

    def draws(self, x):
        return self.conv(x) + torch.rand(1)

    def without_gradient(self, x):
        with torch.no_grad():
            return self.relu(self.conv(x))

    seen = []
    network = nn.Sequential(Net(keeps), Net(counts), Net(block), Net(draws), Net(without_gradient))
    network[2].norm.register_forward_hook(lambda module, given, result: seen.append(result))
    fused, x = ft.fuse(trained(network)), image().requires_grad_()
    results = fused(x), fused(x)
    assert (len(fused[0].kept), fused[1].count, len(seen)) == (2, 2, 2)
    assert not torch.equal(*results) and not results[0].requires_grad


def test_an_untraceable_parent_has_fused_children(calls):
    class Parent(nn.Module):
        def __init__(self):
            super().__init__()
            self.blocks = nn.Sequential(Net(block), Net(block))

        def forward(self, x, depth=2):
            return self.blocks[:depth](x) if x.dim() == 4 else x

    network, x = Parent(), image()
    fused = fused_and_checked(network, x)
    torch.testing.assert_close(fused(x, depth=1), network(x, 1))
    assert calls == ["residual relu"] * 3


def test_optional_arguments_still_count():
    network = Net(lambda self, x, more=None: self.relu(self.norm(self.conv(x if more is None else x + more))))
    fused, x = fused_and_checked(network, image()), image()
    torch.testing.assert_close((fused(x, x), fused(x, more=x), fused(x=x)), (network(x, x), network(x, x), network(x)))


def test_the_copy_is_still_the_model(calls):
    network, x = trained(nn.Sequential(nn.Conv2d(4, 4, 3), nn.BatchNorm2d(4), nn.ReLU())).train(), image()
    fused = ft.fuse(network)
    assert network.training and network[0].weight.requires_grad and not fused.training
    assert isinstance(fused, nn.Sequential) and fused.state_dict().keys() == network.state_dict().keys()
    expected = network.eval()(x)
    for twin in (copy.deepcopy(fused).float(), ft.fuse(fused).float()):
        torch.testing.assert_close(twin(x.float()), expected.float())
    assert calls == ["relu"] * 2

    torch.save(fused, file := io.BytesIO())
    torch.testing.assert_close(torch.load(io.BytesIO(file.getvalue()), weights_only=False)(x), expected)
    torch.testing.assert_close(copy.deepcopy(fused).train()(x), network.train()(x))
    with pytest.warns(UserWarning, match="fuse after loading"):
        fused.load_state_dict(network.state_dict())
    torch.testing.assert_close(fused(x), network.eval()(x))
    with pytest.raises(foretune.InputError, match="not function"):
        ft.fuse(block)


def test_a_fused_network_compiles_exports_and_has_the_inputs_gradient():
    network, x = nn.Sequential(Net(block), Net(shortcut)), image().requires_grad_()
    fused = fused_and_checked(network, x.detach())
    torch.testing.assert_close(torch.compile(fused, backend="eager", fullgraph=True)(x), network(x))
    torch.testing.assert_close(torch.export.export(fused, (x.detach(),)).module()(x), network(x))
    assert type(ft.fuse(network)) is not nn.Sequential  # although compiling has wrapped PyTorch's tracer
    torch.testing.assert_close(*(torch.autograd.grad(each(x).square().sum(), x) for each in (fused, network)))


def test_linear_layers_on_pixels_become_convolutions(calls):
    class Mixer(nn.Module):
        def __init__(self):
            super().__init__()
            self.spatial = nn.Conv2d(8, 8, 3, padding=1, groups=8)
            self.mix = nn.Sequential(nn.LayerNorm(8), nn.Linear(8, 32), nn.GELU(), nn.Linear(32, 8))
            self.gain = nn.Parameter(torch.randn(8))

        def forward(self, x):
            return x + (self.mix(self.spatial(x).permute(0, 2, 3, 1)) * self.gain).permute(0, 3, 1, 2)

    network, x = Mixer().half(), image(channels=8).half().contiguous(memory_format=torch.channels_last)
    torch.testing.assert_close(ft.fuse(network)(x), network(x), atol=5e-3, rtol=5e-3, check_stride=True)
    assert calls == ["none", "gelu", "residual none"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("resnet18", {"relu": 9, "residual relu": 8, "none": 3}),
        ("mobilenet_v2", {"relu6": 35, "residual none": 10, "none": 7}),
    ],
)
def test_torchvisions_networks_are_fused_whole(name, expected, calls):
    fused_and_checked(pytest.importorskip("torchvision").models.get_model(name), image(32, 3))
    assert collections.Counter(calls) == expected


@pytest.mark.parametrize("window", [[1, 1, 1, 1, 1, 1, 2], [0, 0, 1, 1, 1, 1, 1, 0, 0]])
def test_the_operator_passes_pytorchs_checks(window):
    x, weight = image().requires_grad_(), torch.randn(4, 4 // window[6], *[1 + 2 * window[0]] * 2).double()
    torch.library.opcheck(torch.ops.foretune.fused_conv2d, (x, weight, None, image(), window, "silu", True))
