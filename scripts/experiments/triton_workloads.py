"""What the prior is trained on, and what it is tested on. It needs fla-core 0.6.0, liger-kernel 0.8.7, flag-gems 5.0.2.

A job is one operation with fixed constants, so that all of its sizes share their binaries.
"""

import importlib
import math
import random
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
import triton_own_kernels as own
from torch import Tensor

HELD_OUT = ("fla.ops.kda", "fla.ops.generalized_delta_rule", "fla.ops.rwkv6", "flag_gems")
FP16, BF16, FP32 = torch.float16, torch.bfloat16, torch.float32


class Job(NamedTuple):
    name: str
    #: Draws sizes, and returns a function that runs the operation on inputs of those sizes.
    case: Callable[[random.Random], Callable[[], Any]]
    sizes: int
    #: It has many kernels to compile, so it should start first.
    is_long: bool = False

    def step(self, number: int) -> Callable[[], list[Tensor]]:
        """A forward pass, and a backward one if there is one. It returns the outputs and the gradients."""
        torch.manual_seed(number)
        _leaves.clear()
        forward, leaves = self.case(random.Random(f"{self.name} {number}")), list(_leaves)

        def run() -> list[Tensor]:
            result = forward()
            output = result[0] if isinstance(result, tuple) else result
            if not output.requires_grad:
                return [output]
            gradients = torch.autograd.grad(output, leaves, output.detach().sin(), allow_unused=True)
            return [output.detach(), *(each for each in gradients if each is not None)]

        return run


_leaves: list[Tensor] = []


def is_held_out(module: str) -> bool:
    return module.startswith(HELD_OUT)


def normal(*shape: int, dtype: Any = BF16) -> Tensor:
    return torch.randn(shape, dtype=dtype, device="cuda" if torch.cuda.is_available() else "cpu")


def leaf(tensor: Tensor) -> Tensor:
    _leaves.append(tensor.requires_grad_())
    return tensor


def size(draw: random.Random, least: int, most: int, multiple: int = 16) -> int:
    return multiple * max(round(math.exp(draw.uniform(math.log(least), math.log(most))) / multiple), 1)


def matrix(draw: random.Random) -> tuple[int, int]:
    elements, n = size(draw, 2**16, 2**26), size(draw, 32, 32768)
    return 16 * min(max(elements // n // 16, 1), 4096), n


def found(path: str) -> Any:
    module, _, name = path.rpartition(".")
    return getattr(importlib.import_module(module), name)


def recurrent(path: str, letters: str, heads: int, width: int, sizes: int, forward_only: bool = False) -> Job:
    """An operator of fla-core. Each letter stands for an argument."""

    def case(draw: random.Random) -> Callable[[], Any]:
        wide = (2, size(draw, 128, 8192, 64), heads, width)
        makers: dict[str, Callable[[], Tensor]] = {
            "v": lambda: normal(*wide),
            "k": lambda: F.normalize(normal(*wide), dim=-1),
            "a": lambda: F.normalize(normal(*wide), dim=-1) / 4,
            "G": lambda: F.logsigmoid(normal(*wide, dtype=FP32)) / 16,
            "W": lambda: F.logsigmoid(normal(*wide)) / 16,
            "g": lambda: F.logsigmoid(normal(*wide[:3], dtype=FP32)) / 16,
            "b": lambda: normal(*wide[:3]).sigmoid(),
            "u": lambda: normal(heads, width),
            "l": lambda: normal(heads, width, dtype=FP32).sigmoid() + 0.25,
        }
        inputs = [makers[letter]() if forward_only else leaf(makers[letter]()) for letter in letters]
        return lambda: found(f"fla.ops.{path}")(*inputs)

    return Job(f"{path.rpartition('.')[2]}-{heads}x{width}", case, sizes, is_long=True)


def layer(name: str, width: int, sizes: int, make: Callable[[Tensor], Callable[[], Any]]) -> Job:
    return Job(f"{name}-{width}", lambda draw: make(leaf(normal(2, size(draw, 32, 8192, 32), width))), sizes)


def calling(path: str, *arguments: Any) -> Callable[[], Any]:
    return lambda: found(path)(*arguments)


def applying(name: str, *arguments: Any) -> Callable[[], Any]:
    return lambda: found(f"liger_kernel.ops.{name}").apply(*arguments)


def weight(*shape: int) -> Tensor:
    return leaf(normal(*shape) / math.sqrt(shape[-1]))


def experts(x: Tensor) -> Callable[[], Any]:
    tokens, width = x.flatten(0, 1), x.shape[-1]
    gates, chosen = normal(len(tokens), 16).softmax(1).topk(2)
    weights = weight(16, 1024, width), weight(16, width, 512)
    return applying("fused_moe.LigerFusedMoEFunction", tokens, *weights, chosen.int(), leaf(gates))


def layers() -> Iterator[Job]:
    def gain(x: Tensor) -> Tensor:
        return weight(x.shape[-1])

    def by_head(x: Tensor) -> Tensor:
        return x.unflatten(2, (-1, 128))

    def swiglu(x: Tensor) -> Callable[[], Any]:
        width = x.shape[-1]
        return applying("mlp.LigerMLPFunction", x, weight(2048, width), weight(2048, width), weight(width, 2048))

    modules = "fla.modules"
    makers: dict[str, Callable[[Tensor], Callable[[], Any]]] = {
        "experts": experts,
        "swiglu_mlp": swiglu,
        "dyt": lambda x: applying("dyt.LigerDyTFunction", x, weight(1), gain(x), gain(x)),
        "layer_norm": lambda x: calling(f"{modules}.norm.layernorm.layer_norm", x, gain(x), gain(x)),
        "gated_norm": lambda x: calling(f"{modules}.norm.fused_norm_gate.rms_norm_gated", x, x.cos(), gain(x), None),
        "l2norm": lambda x: calling(f"{modules}.norm.l2norm.l2norm", by_head(x)),
        "swiglu": lambda x: calling(f"{modules}.activations.swiglu", x, leaf(normal(*x.shape))),
        "conv": lambda x: calling(f"{modules}.causal_conv1d.causal_conv1d", x, weight(x.shape[-1], 4)),
        "shift": lambda x: calling(f"{modules}.token_shift.token_shift", x),
        "rotary": lambda x: calling(f"{modules}.rotary.rotary_embedding", by_head(x), *normal(2, x.shape[1], 64)),
        "pooling": lambda x: calling("fla.ops.utils.pooling.mean_pooling", by_head(x), 32),
        "cumsum": lambda x: calling("fla.ops.utils.cumsum.chunk_global_cumsum", by_head(x)),
        "softmax": lambda x: calling("fla.ops.utils.softmax.softmax_fwd", x),
        "logsumexp": lambda x: calling("fla.ops.utils.logsumexp.logsumexp_fwd", x),
        "matmul": lambda x: calling("fla.ops.utils.matmul.matmul", x.detach(), normal(x.shape[-1], 1024)),
    }
    for i, (name, make) in enumerate(makers.items()):
        yield layer(name, (1024, 2048, 4096)[i % 3], 8, make)


def own_jobs() -> Iterator[Job]:
    def product(draw: random.Random, dtype: Any, layout: str) -> Callable[[], Any]:
        batch = draw.choice((1, 1, 1, 16))
        m, n, k = (size(draw, least, 6144 if batch == 1 else 1024) for least in (16, 64, 64))
        a = normal(batch, k, m, dtype=dtype).mT if layout[0] == "t" else normal(batch, m, k, dtype=dtype)
        b = normal(batch, n, k, dtype=dtype).mT if layout[1] == "t" else normal(batch, k, n, dtype=dtype)
        return lambda: own.product(a, b)

    def attention(draw: random.Random, width: int, is_causal: bool) -> Callable[[], Any]:
        q, k, v = normal(3, size(draw, 2, 64, 1), size(draw, 64, 4096), width)
        return lambda: own.attention(q, k, v, is_causal)

    def on_matrix(draw: random.Random, kernel: Any, dtype: Any) -> Callable[[], Any]:
        x = normal(*matrix(draw), dtype=dtype)
        return lambda: own.on_matrix(kernel, x)

    def job(name: str, case: Callable[..., Callable[[], Any]], sizes: int, *constants: Any) -> Job:
        return Job(name, lambda draw: case(draw, *constants), sizes)

    for dtype, layout in ((FP16, "nn"), (BF16, "nt"), (FP32, "nn"), (BF16, "tn")):
        yield job(f"product-{layout}-{dtype}", product, 30, dtype, layout)
    for width, is_causal in ((64, True), (128, False), (128, True)):
        yield job(f"attention-{width}-{is_causal}", attention, 14, width, is_causal)
    for kernel in own.ON_MATRICES:
        for dtype in (FP16, FP32):
            yield job(f"{kernel.base_fn.__name__}-{dtype}", on_matrix, 16, kernel, dtype)


def training_jobs() -> list[Job]:
    """Operators that are near copies of the held-out ones, such as gdn2 and rwkv7, are left out too."""
    operators = [
        recurrent("delta_rule.chunk_delta_rule", "kkvb", 16, 128, 6),
        recurrent("gla.chunk_gla", "kkvG", 8, 128, 6),
        recurrent("gated_delta_rule.chunk_gated_delta_rule", "kkvgb", 32, 64, 6, forward_only=True),
        recurrent("linear_attn.chunk_linear_attn", "kkv", 4, 256, 6),
        recurrent("comba.chunk_comba", "kkvkgb", 8, 128, 6, forward_only=True),
        recurrent("simple_gla.fused_chunk_simple_gla", "kkvg", 16, 64, 6),
        recurrent("simple_gla.parallel_simple_gla", "kkvg", 8, 64, 6),
        recurrent("hgrn.chunk_hgrn", "bg", 2048, 1, 6),
        recurrent("gla.fused_recurrent_gla", "kkvG", 8, 64, 4),
        recurrent("gsa.chunk_gsa", "kkvkW", 8, 64, 6),
        recurrent("delta_rule.chunk_delta_rule", "kkvb", 8, 64, 6),
        recurrent("gla.chunk_gla", "kkvG", 32, 64, 6),
        recurrent("mesa_net.chunk_mesa_net", "kkvgbl", 8, 64, 6),
        recurrent("gated_oja_rule.chunk_gated_oja_rule", "kkkGb", 8, 64, 6),
        recurrent("gated_delta_rule.chunk_gated_delta_rule", "kkvgb", 8, 256, 6, forward_only=True),
    ]
    plain, library = list(own_jobs()), list(layers())
    return [*operators, *plain[:7], *library[:3], *plain[7::2], *library[3:], *plain[8::2]]


def family_jobs() -> list[Job]:
    return [
        recurrent("kda.chunk_kda", "kkvGb", 16, 128, 12),
        recurrent("generalized_delta_rule.chunk_dplr_delta_rule", "kkvaaG", 32, 64, 12),
        recurrent("rwkv6.chunk_rwkv6", "kkvWu", 32, 64, 12),
    ]


def flag_gems_jobs() -> Iterator[Job]:
    def job(name: str, arguments: Callable[..., tuple[Any, ...]], draw_sizes: Any = matrix) -> Job:
        return Job(f"gems-{name}", lambda draw: calling(f"flag_gems.{name}", *arguments(*draw_sizes(draw))), 12)

    def half(*shape: int) -> Tensor:
        return normal(*shape, dtype=FP16)

    def cube(draw: random.Random) -> list[int]:
        return [size(draw, 128, 4096, 64) for _ in range(3)]

    def images(draw: random.Random) -> list[int]:
        return [size(draw, 2, 32, 2), 64, *[size(draw, 16, 128)] * 2]

    yield job("mm", lambda m, n, k: (half(m, k), half(k, n)), cube)
    yield job("addmm", lambda m, n, k: (half(n), half(m, k), half(k, n)), cube)
    yield job("bmm", lambda m, n, k: (half(8, m // 4, k), half(8, k, n // 4)), cube)
    yield job("mv", lambda m, n: (half(m, n), half(n)))
    for name in ("amax", "var_mean", "std"):
        yield job(name, lambda m, n: (half(m, n), [1]))
    for name in ("max_dim", "min_dim", "prod_dim", "any_dim"):
        yield job(name, lambda m, n: (half(m, n), 1))
    yield job("softmax_backward", lambda m, n: (half(m, n), half(m, n), 1, FP16))
    yield job("vector_norm", lambda m, n: (half(m, n), 2, [1]))
    yield job("layer_norm", lambda m, n: (half(m, n), [n], half(n), half(n)))
    yield job("layer_norm_backward", lambda m, n: (*half(2, m, n), [n], *half(2, m), *half(2, n), [True] * 3))
    yield job("weight_norm_interface", lambda m, n: (half(m, n), half(m, 1)))
    yield job("triu", lambda m, n: (half(m, n),))
    yield job("avg_pool2d", lambda *shape: (half(*shape), 3, 2), images)
    yield job("max_pool2d_with_indices", lambda *shape: (half(*shape), 3, 2), images)
    yield job("upsample_nearest2d", lambda *shape: (half(*shape), [2 * side for side in shape[2:]]), images)
    yield job("batch_norm", lambda *shape: (half(*shape), half(64), half(64), half(64), half(64), True), images)


def test_jobs() -> list[Job]:
    return [*family_jobs(), *flag_gems_jobs()]
