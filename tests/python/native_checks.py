"""Run by test_native.py. The native kernels are registered for the processor, and call back into this file."""

import ctypes
import math
import shutil
import struct
import types

import pytest
import torch
from offering import DECLINED, FOR_NOW, TAKEN, TAKEN_BARE, Convolution
from torch.nn import functional

import foretune
import foretune.torch as ft
from foretune.torch import _bridge, _extension, _fused, _operators, _recipes, convolution, language

NHWC = torch.channels_last
POINTER, INT = ctypes.c_void_p, ctypes.c_int
no_stream = ctypes.CFUNCTYPE(INT, INT, POINTER)(lambda gpu, stream: 0)


def viewed(address, dtype, *sizes):
    """The memory of a channels-last tensor."""
    memory = (ctypes.c_char * (math.prod(sizes) * dtype.itemsize)).from_address(address)
    flat = torch.frombuffer(memory, dtype=dtype)
    return flat.view(sizes[0], *sizes[2:], sizes[1]).permute(0, 3, 1, 2) if len(sizes) == 4 else flat


def compute(o, dtype, source, factor, result, bias, residual):
    """conv2d's spec, in fp64."""
    steps = (o.stride_h, o.stride_w), (o.pad_h, o.pad_w), (o.dilation_h, o.dilation_w), o.groups
    sides = zip((o.h, o.w), (o.r, o.s), *steps[:3], strict=True)
    output = (o.n, o.k, *((size + 2 * pad - gap * (taps - 1) - 1) // step + 1 for size, taps, step, pad, gap in sides))
    input, weight = (o.n, o.c, o.h, o.w), (o.k, o.c // o.groups, o.r, o.s)
    shapes = [(input, weight, output), (output, weight, input), (input, output, weight)][o.direction]
    a, b = (viewed(address, dtype, *shape).double() for address, shape in zip((source, factor), shapes, strict=False))
    exact = [
        lambda: functional.conv2d(a, b, None, *steps),
        lambda: torch.nn.grad.conv2d_input(input, b, a, *steps),
        lambda: torch.nn.grad.conv2d_weight(a, weight, b, *steps),
    ][o.direction]()
    exact = exact + viewed(bias, dtype, shapes[2][1])[:, None, None] if bias else exact
    exact = exact + viewed(residual, dtype, *shapes[2]) if residual else exact
    viewed(result, dtype, *shapes[2]).copy_(list(_fused.ACTIVATIONS.values())[o.activation](exact))


class Library:
    def __init__(self):
        self.reset()
        offer = ctypes.CFUNCTYPE(INT, ctypes.POINTER(Convolution), INT, POINTER, POINTER)(self.offer)
        self.functions = (offer, ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.POINTER(POINTER))(self.launch), no_stream)

    def reset(self):
        self.answers, self.can_launch, self.launched, self.obstacles = [TAKEN] * 3, True, [], []

    def offer(self, offered, gpu, stream, warning):
        if offered[0].obstacle:
            self.obstacles.append(offered[0].obstacle)
            return DECLINED
        self.taken = Convolution.from_buffer_copy(offered[0])
        if self.answers[self.taken.direction] == TAKEN_BARE:
            self.taken.activation = 0
        return self.answers[self.taken.direction]

    def launch(self, buffers):
        if self.can_launch:
            assert all(each % self.taken.alignment == 0 for each in buffers[:5] if each)
            compute(self.taken, torch.bfloat16 if self.taken.is_bf16 else torch.float16, *buffers[:5])
            self.launched.append(self.taken)
        return self.can_launch


@pytest.fixture(scope="module")
def own_copies(tmp_path_factory):
    """Of the two libraries, so that those which serve a GPU are left alone."""
    copies = []
    for waits in (False, True):
        for extension in (_extension.CONVOLUTION, _extension.OPERATORS):
            if extension.is_built(waits) and waits:
                copies.append(ctypes.PyDLL(shutil.copy(extension.path, tmp_path_factory.mktemp("native"))))
    return copies


@pytest.fixture(scope="module")
def connected(own_copies):
    library = Library()
    own_copies[0].foretune_connect((POINTER * 3)(*(ctypes.cast(each, POINTER) for each in library.functions)))
    own_copies[0].foretune_take_convolutions(b"CPU")
    own_copies[0].foretune_take_fused(b"CPU")
    return library


@pytest.fixture
def library(connected, own_copies):
    torch.manual_seed(0)
    connected.reset()
    own_copies[0].foretune_switch(True)
    yield connected
    own_copies[0].foretune_switch(False)


def normal(*shape, dtype=torch.float16, layout=NHWC):
    tensor = (torch.randn(*shape) / 2).to(dtype)
    return tensor.contiguous(memory_format=layout) if len(shape) == 4 else tensor


def close(actual, expected):
    for own, plain in zip(actual, expected, strict=True):
        assert own.shape == plain.shape and (own - plain).norm() <= 2 * torch.finfo(own.dtype).eps * plain.norm()


def with_gradients(function, given, dtype=None):
    given = [each.detach().to(dtype).requires_grad_() for each in given]
    result = function(*given)
    pull = torch.linspace(-1, 2, result.numel()).bfloat16().view(result.shape).to(result.dtype)
    return result, *torch.autograd.grad(result, given, pull)


CASES = {
    "strided": (lambda *o: functional.conv2d(*o, (2, 1), (1, 2), (1, 2), 2), (2, 4, 7, 6), (6, 2, 3, 2), (6,)),
    "same": (lambda *o: functional.conv2d(*o, padding="same"), (1, 3, 5, 4), (2, 3, 3, 3), (2,)),
    "unbatched": (lambda *o: functional.conv2d(*o, [2]), (3, 5, 5), (2, 3, 2, 2), (2,)),
    "pixel": (functional.conv2d, (3, 4, 1, 1), (2, 4, 1, 1), (2,)),
    "transposed": (lambda *o: functional.conv_transpose2d(*o, (2, 3), 1, (1, 0), 2), (2, 4, 3, 4), (4, 3, 3, 2), (6,)),
}


@pytest.mark.parametrize("answers", ["TTT", "BBB", "TDT", "DTD", "NNT"])
@pytest.mark.parametrize("name", CASES)
def test_values_and_gradients_are_pytorchs_whoever_takes_each_pass(library, name, answers):
    library.answers = [{"T": TAKEN, "B": TAKEN_BARE, "D": DECLINED, "N": FOR_NOW}[each] for each in answers]
    function, *shapes = CASES[name]
    given = [normal(*shape).to(memory_format=NHWC if len(shape) == 4 else torch.preserve_format) for shape in shapes]
    given[1] = torch.empty_like(given[1], memory_format=NHWC).copy_(given[1])
    actual = with_gradients(function, given)
    close(actual, with_gradients(function, given, torch.float64))
    assert sorted(each.direction for each in library.launched) == [i for i in range(3) if answers[i] in "TB"]
    assert all(each.is_contiguous(memory_format=NHWC) for each in actual if each.dim() == 4)


def test_tensors_are_copied_or_taken_as_they_lie(library):
    x, weight, bias = normal(2, 8, 6, 6), normal(4, 8, 3, 3), normal(8)
    shifted = x.new_empty(x.numel() + 2)[2:].view(2, 6, 6, 8).permute(0, 3, 1, 2).copy_(x)
    for given in (
        (shifted, weight, None),
        (x[:, :, 1:], weight.contiguous(), bias[::2]),
        (x.contiguous(), weight, None),
    ):
        close(
            [functional.conv2d(*given)],
            [functional.conv2d(*(each if each is None else each.double() for each in given))],
        )
    assert [each.alignment for each in library.launched] == [4, 16, 16]


def test_what_the_library_cannot_run_is_pytorchs(library, own_copies):
    x, weight = normal(2, 4, 5, 5), normal(4, 4, 3, 3)
    functional.conv1d(x[:, :, 0], weight[:, :, 0])
    functional.conv2d(x.float(), weight.float())
    assert functional.conv2d(x.contiguous(), weight.contiguous()).is_contiguous()
    with torch.backends.cudnn.flags(enabled=False):
        functional.conv2d(x, weight)
    assert functional.conv2d(x[:0], weight).shape == (0, 4, 3, 3)
    assert library.obstacles == [1, 2, 3, 4, 5]
    library.can_launch = False
    close([functional.conv2d(x, weight)], [functional.conv2d(x.double(), weight.double())])
    library.reset()
    own_copies[0].foretune_switch(False)
    with_gradients(functional.conv2d, (x, weight))
    assert not library.launched and not library.obstacles


@pytest.mark.parametrize(
    "wrong",
    [
        lambda x, w: functional.conv2d(x, w[:, :3]),
        lambda x, w: functional.conv2d(x, w, normal(3)),
        lambda x, w: functional.conv2d(x, w, normal(4).float()),
        lambda x, w: functional.conv2d(x, w.bfloat16()),
        lambda x, w: functional.conv2d(x, w, dilation=3),
        lambda x, w: functional.conv2d(x, w, stride=0),
        lambda x, w: functional.conv2d(x, w, padding=-1),
        lambda x, w: functional.conv2d(x, w[:3, :2], groups=2),
        lambda x, w: functional.conv_transpose2d(x, w[:2]),
        lambda x, w: torch.nn.grad.conv2d_input(x.shape, w, x[:, :2]),
    ],
)
def test_wrong_arguments_raise_pytorchs_own_error(library, own_copies, wrong):
    messages = []
    for is_on in (True, False):
        own_copies[0].foretune_switch(is_on)
        with pytest.raises(RuntimeError) as raised:
            wrong(normal(2, 4, 5, 5), normal(4, 4, 3, 3))
        messages.append(str(raised.value))
    assert messages[0] == messages[1] and not library.launched


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_every_way_into_pytorchs_convolution_arrives(library):
    layer, x = torch.nn.Conv2d(4, 4, 3).to(memory_format=NHWC), normal(2, 4, 6, 6)
    with torch.autocast("cpu", torch.bfloat16):
        layer(x.float()).sum().backward()
    assert [(each.direction, each.is_bf16) for each in library.launched] == [(0, 1), (2, 1)]
    exact = torch.nn.Conv2d(4, 4, 3).double()
    exact.load_state_dict(layer.half().state_dict())

    def penalty(module, x):
        (gradient,) = torch.autograd.grad(module(x := x.detach().requires_grad_()).square().sum(), x, create_graph=True)
        return torch.autograd.grad(gradient.square().mean(), module.weight)[0]

    for way in (
        lambda module, x: torch.jit.script(module)(x),
        lambda module, x: torch.jit.trace(module, x, check_trace=False)(x),
        lambda module, x: torch.export.export(module, (x,)).module()(x),
        lambda module, x: torch.compile(module, backend="aot_eager")(x),
        lambda module, x: torch.func.jvp(module, (x,), (x,))[1],
        lambda module, x: torch.func.vmap(module)(x[:, None])[:, 0],
        penalty,
    ):
        library.reset()
        close([way(layer, x)], [way(exact, x.double())])
        assert library.launched
    with torch.backends.cudnn.flags(enabled=True, deterministic=True):
        layer(x)
    assert [each.is_deterministic for each in library.launched[-2:]] == [0, 1]


@pytest.mark.parametrize("answer", [TAKEN, TAKEN_BARE, DECLINED])
@pytest.mark.parametrize("activation", _fused.ACTIVATIONS)
def test_the_fused_operator_is_its_parts(library, answer, activation):
    library.answers = [answer] * 3
    x, weight, bias = normal(2, 4, 5, 5) * 4, normal(4, 4, 3, 3), normal(4)
    for window in ([1, 1, 1, 1, 1, 1, 1], [1, 1, 1, 1, 1, 1, 1, 0, 0]):
        for residual in (None, x, x.contiguous(), x[:, :, :1], x.float()):
            for in_place in (False, True):
                given = (x, weight, bias, residual, window, activation, in_place)
                count, actual = len(library.launched), torch.ops.foretune.fused_conv2d(*given)
                assert len(library.launched) - count == (answer != DECLINED)
                torch.testing.assert_close(actual, _fused.unfused(*given), atol=0.02, rtol=0.005, check_stride=True)


def test_a_declined_linear_layer_is_a_product_again(library):
    library.answers = [DECLINED] * 3
    given = (normal(2, 4, 5, 5), normal(6, 4, 1, 1), normal(6), None, [0, 0, 1, 1, 1, 1, 1], "gelu", False)
    with torch.profiler.profile() as profile:
        actual = torch.ops.foretune.fused_conv2d(*given)
    assert "aten::addmm" in [event.name for event in profile.events()]
    torch.testing.assert_close(actual, _fused.unfused(*given), atol=0.02, rtol=0.005, check_stride=True)


def test_the_fused_operator_follows_autocast_and_has_derivatives(library):
    x, weight, rest = normal(2, 4, 5, 5), normal(4, 4, 3, 3), (None, None, [1] * 7, "silu", False)
    with torch.autocast("cpu", torch.bfloat16):
        assert torch.ops.foretune.fused_conv2d(x.float(), weight.float(), *rest).dtype == torch.bfloat16
    assert [each.activation for each in library.launched] == [3]
    given = [each.double().requires_grad_() for each in (x[:1], weight[:1])]
    assert torch.autograd.gradcheck(lambda *o: torch.ops.foretune.fused_conv2d(*o, *rest), given, check_forward_ad=True)
    torch.library.opcheck(torch.ops.foretune.fused_conv2d, (x, weight, *rest))


@pytest.mark.skipif(not _extension.HAS_CUDA, reason="PyTorch was built without CUDA")
def test_pytorch_accepts_the_kernels_for_cuda_and_traces_through_them(own_copies):
    ft.enable(background=False)
    assert ft.switch.take_fused() and torch._C._dispatch_has_kernel_for_dispatch_key("aten::_convolution", "CUDA")
    with torch._subclasses.FakeTensorMode():
        x = torch.empty(4, 4, 5, 5, dtype=torch.float16, device="cuda", memory_format=NHWC)
        assert _fused.fused_conv2d(x, x, None, None, [1] * 7, "relu", False).shape == (4, 4, 3, 3)
    ft.disable()


class Functions:
    """The library's functions behind `conv2d` and `softmax_topn`, which the native code and Python both call."""

    def __init__(self):
        self.callers, self.fails = [], False
        texts = (ctypes.c_char_p, ctypes.c_char_p)
        self.foretune_python_call = ctypes.CFUNCTYPE(INT, *texts, POINTER, ctypes.c_size_t)(self.from_native)

    def from_native(self, function, names, packed, count):
        if not self.fails:
            self.callers.append("native")
            self.perform(function.decode(), names, ctypes.string_at(packed, 24 * count))
        return int(self.fails)

    def from_python(self, function, device, /, **arguments):
        if self.fails:
            raise foretune.InputError("refused")
        self.callers.append("python")
        if journal := getattr(_bridge.Journal.local, "open", None):
            journal.calls.append((function, arguments))
        texts = []
        self.perform(function, *foretune._call.pack(_bridge.described(arguments), texts))

    def perform(self, function, names, packed):
        values = (
            ctypes.string_at(bits) if kind == 3 else bits for kind, _, bits, _ in struct.iter_unpack("iiqq", packed)
        )
        o = types.SimpleNamespace(**dict(zip(names.decode().split(), values, strict=True)))
        if function == "softmax_topn":
            best = viewed(o.logits, torch.float32, o.rows * o.vocabulary).view(o.rows, -1).topk(o.n)
            viewed(o.values, torch.float32, o.rows * o.n).copy_(best.values.flatten())
            viewed(o.indices, torch.int32, o.rows * o.n).copy_(best.indices.flatten())
            return
        o.direction = ["conv2d", "conv2d_backward_data", "conv2d_backward_weights"].index(function)
        o.activation = getattr(o, "activation", 0)
        factors = [("input", "weights"), ("gradient", "weights"), ("input", "gradient")][o.direction]
        buffers = (getattr(o, name, 0) for name in (*factors, "output", "bias", "residual"))
        compute(o, {b"fp16": torch.float16, b"bf16": torch.bfloat16}[o.dtype], *buffers)


@pytest.fixture(scope="module")
def taken_over(own_copies):
    functions = Functions()
    hot_path = _recipes.HotPath(types.SimpleNamespace(library=own_copies[1], is_built=lambda waits: True), "CPU")
    hot_path._waiting += ["conv2d", "conv2d_gradient", "softmax_topn"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_operators, "HOT_PATH", hot_path)
        patch.setattr(_extension, "current_stream_function", lambda: no_stream)
        patch.setattr(_recipes, "_native", types.SimpleNamespace(library=lambda: functions))
        for module in (convolution, language):
            patch.setattr(module, "call", functions.from_python)
        for _ in range(3):
            ft.softmax_topn(torch.randn(1, 2), 1)
        assert functions.callers == ["python", "python", "native"]
        yield functions


@pytest.fixture
def functions(taken_over):
    torch.manual_seed(0)
    taken_over.callers, taken_over.fails = [], False
    return taken_over


@pytest.mark.parametrize("layout", [NHWC, torch.contiguous_format])
@pytest.mark.parametrize("parts", ["", "bias", "residual", "bias residual"])
def test_an_operator_is_repeated_on_other_tensors_with_its_gradients(functions, layout, parts):
    names = ["input", "weight", *parts.split()]
    shapes = {"input": (2, 4, 5, 6), "weight": (6, 2, 3, 3), "bias": (6,), "residual": (2, 6, 3, 6)}

    def own(*given):
        return ft.conv2d(**dict(zip(names, given, strict=True)), stride=(2, 1), padding=1, groups=2, relu=True)

    def plain(*given):
        named = dict(zip(names, given, strict=True))
        return (named.pop("residual", 0) + functional.conv2d(**named, stride=(2, 1), padding=1, groups=2)).relu()

    for _ in range(2):
        functions.callers.clear()
        given = [normal(*shapes[name], layout=layout) for name in names]
        actual = with_gradients(own, given)
        close(actual, with_gradients(plain, given, torch.float64))
    assert functions.callers == ["native"] * 3 and "ForetuneConv2d" in actual[0].grad_fn.name()


def test_only_what_can_be_repeated_is(functions):
    x, weight = normal(1, 4, 3, 3), normal(4, 4, 1, 1)
    for residual in (x, x, normal(1, 4, 3, 3), x):  # a tensor that is given twice tells nothing of which is which
        close([ft.conv2d(x, weight, residual=residual)], [functional.conv2d(x.double(), weight.double()) + residual])
    assert functions.callers == ["python"] * 3 + ["native"]
    functions.callers.clear()
    for n, logits in [
        (2, torch.randn(3, 9)),
        (3, torch.randn(3, 9)),
        *[(2, torch.randn(9, 3).T)] * 2,
        (2, torch.randn(3, 9)),
    ]:
        values, indices = ft.softmax_topn(logits, n)
        torch.testing.assert_close((values, indices.long()), tuple(logits.topk(n)))
    assert functions.callers == ["python"] * 4 + ["native"]
    functions.fails = True
    with pytest.raises(foretune.InputError, match="refused"):
        ft.softmax_topn(torch.randn(3, 9), 2)


def test_native_operators_keep_every_derivative_and_follow_autocast(functions):
    x, weight = normal(2, 4, 5, 5), normal(4, 4, 2, 3)

    def derivatives(convolve, x, weight):
        def function(x, weight):
            return convolve(x, weight, padding="same", dilation=(1, 2)).square().mean()

        given = [each.detach().requires_grad_() for each in (x, weight)]
        (gradient,) = torch.autograd.grad(function(*given), given[0], create_graph=True)
        with torch.autograd.forward_ad.dual_level():
            dual = function(torch.autograd.forward_ad.make_dual(x, x), weight)
            tangent = torch.autograd.forward_ad.unpack_dual(dual).tangent
        return torch.autograd.grad(gradient.sum(), given[1])[0], tangent, torch.func.grad(function)(x, weight)

    for _ in range(2):
        close(derivatives(ft.conv2d, x, weight), derivatives(functional.conv2d, x.double(), weight.double()))
    with torch.autocast("cpu", torch.bfloat16):
        actual = with_gradients(ft.conv2d, (x.float(), weight.float()))
    assert [each.dtype for each in actual] == [torch.bfloat16, torch.float32, torch.float32]
    with pytest.raises(foretune.Error, match="no derivative"):
        ft.softmax_topn(torch.randn(3, 9, requires_grad=True), 2)[0].sum().backward()
    given = (x.requires_grad_(), weight.requires_grad_(), None, None, [0, 0, 1, 1, 1, 1, 1], True)
    torch.library.opcheck(torch.ops.foretune.conv2d, given)
