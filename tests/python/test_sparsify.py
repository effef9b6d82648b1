"""`sparsify` keeps a model's outputs and parameters, whichever form its layers take."""

import copy

import pytest

import foretune

torch = pytest.importorskip("torch")
ft = pytest.importorskip("foretune.torch")
forms = pytest.importorskip("foretune.torch._forms")
prune = pytest.importorskip("torch.nn.utils.prune")
needs_hopper = pytest.mark.skipif(
    not torch.cuda.is_available() or torch.cuda.get_device_capability()[0] != 9, reason="no Hopper GPU"
)


def in_blocks(weight):
    kept = torch.rand(len(weight) // 32, weight.shape[1] // 32, device=weight.device) < 0.2
    return weight * kept.repeat_interleave(32, 0).repeat_interleave(32, 1)


PRUNINGS = {
    "2:4": (torch.bfloat16, lambda weight: ft.prune_to_2_of_4(weight)),
    "blocks of 32": (torch.float16, in_blocks),
    "CSR": (torch.bfloat16, lambda weight: weight * (torch.rand_like(weight) < 0.25)),
    "transposed CSR": (torch.float32, lambda weight: weight * (torch.rand_like(weight) < 0.02)),
}


def pruned(name, inputs=256, outputs=192):
    torch.manual_seed(0)
    dtype, pruning = PRUNINGS[name]
    layer = torch.nn.Linear(inputs, outputs, device="cuda", dtype=dtype)
    with torch.no_grad():
        layer.weight.copy_(pruning(8 * layer.weight))
    return layer


def converted(name, monkeypatch):
    """With the race decided for that form, up to 16 tokens."""

    def race(weight, bias, offered, tokens):
        return forms.Winner(next(form for form in offered if form.name == name), tokens, (True, True, False))

    monkeypatch.setattr("foretune.torch.linear.race", race)
    return ft.sparsify(pruned(name), tokens=[1, 16, 64])


def assert_as_dense(layer, x):
    expected = torch.nn.functional.linear(x, layer.weight, layer.bias).float()
    assert (layer(x) - expected).norm() <= 0.01 * expected.norm()


def test_a_form_serves_the_counts_at_and_between_which_it_won():
    winner = forms.Winner(forms.Form("2:4", "sparse24_gemm"), (2, 8, 16, 32), (True, True, False, True))
    assert [count for count in range(40) if winner.serves(count)] == [*range(1, 9), 32]


def test_what_cannot_be_converted_is_refused_with_the_remedy():
    model = torch.nn.Sequential(torch.nn.Linear(8, 8))
    with pytest.raises(foretune.InputError, match="move the model"):
        ft.sparsify(model)
    with pytest.raises(foretune.InputError, match="positive counts"):
        ft.sparsify(model, tokens=[0])
    prune.l1_unstructured(model[0], "weight", 0.5)
    with pytest.raises(foretune.InputError, match=r"weight of 0 .*prune\.remove"):
        ft.sparsify(model)


@needs_hopper
@pytest.mark.parametrize("name", PRUNINGS)
def test_every_form_gives_the_dense_outputs_and_gradients(name, monkeypatch):
    layer, plain = converted(name, monkeypatch), pruned(name)
    assert layer.form == name
    for sizes in [(), (0,), (2, 5), (40,)]:
        assert_as_dense(layer, torch.randn(*sizes, 256).to(layer.weight))
    x = torch.randn(2, 5, 256).to(layer.weight).requires_grad_()
    own, expected = (torch.autograd.grad(each(x).sum(), [x, each.weight, each.bias]) for each in (layer, plain))
    torch.testing.assert_close(own, expected, atol=0.02, rtol=0.02)
    # An edit that PyTorch does not count shows that the sparse copy is what runs, also when compiled.
    before = layer(x)
    layer.weight.data.zero_()
    assert torch.equal(torch.compile(layer, backend="aot_eager", fullgraph=True)(x), before)
    torch.compiler.reset()


@needs_hopper
def test_a_layer_is_dense_again_when_it_is_changed_copied_or_moved(monkeypatch):
    layer = converted("2:4", monkeypatch)
    x = torch.randn(4, 256).to(layer.weight)
    assert list(layer.state_dict()) == ["weight", "bias"]
    assert copy.deepcopy(layer).form == "dense"
    with torch.autocast("cuda", torch.float16):
        assert layer(x).dtype == torch.float16
    layer.load_state_dict({"weight": torch.randn(192, 256), "bias": layer.bias})
    assert layer.form == "dense"
    assert_as_dense(layer, x)
    assert_as_dense(converted("2:4", monkeypatch).cpu().float(), x.cpu().float())


@needs_hopper
def test_layers_take_their_fastest_form_and_an_unpruned_one_stays(monkeypatch):
    names = ["2:4", "blocks of 32", "CSR"]
    measure = forms._time_ms

    def time_ms(work, flush):
        """The work runs, but another user of the GPU cannot decide the race."""
        assert measure(work, flush) > 0
        if work.func is torch.nn.functional.linear:
            return 3
        return 1 if work.func.__self__.name in names else 2

    monkeypatch.setattr(forms, "_time_ms", time_ms)
    layers = [*(pruned(name, 4096, 4096) for name in names), torch.nn.Linear(512, 512, device="cuda").half()]
    ft.sparsify(torch.nn.ModuleList(layers), tokens=[8])
    assert [layer.form for layer in layers[:3]] == names
    assert type(layers[3]) is torch.nn.Linear
    for layer in layers:
        assert_as_dense(layer, torch.randn(8, layer.in_features).to(layer.weight))
