"""PyTorch's softmax and topk, and FlashInfer's top-k where that and nvcc are installed."""

import ctypes
import functools
import hashlib
import importlib.util
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from pytorch_peer import Peer, Problem, pointer

CUDA_TYPES = {"fp32": "float", "fp16": "half", "bf16": "nv_bfloat16"}


@functools.cache
def flashinfer_for(dtype: str) -> Any:
    """Built once for each installation of it, in PyTorch's folder for extensions."""
    from torch.utils.cpp_extension import get_default_build_root

    found = importlib.util.find_spec("flashinfer")
    if found is None or found.origin is None:
        raise RuntimeError("flashinfer-python is not installed")
    headers, source = Path(found.origin).parent / "data/include", Path(__file__).with_name("peer_flashinfer.cu")
    architecture = "sm_{}{}".format(*torch.cuda.get_device_capability())
    digest = hashlib.sha256(source.read_bytes() + (headers / "flashinfer/topk.cuh").read_bytes()).hexdigest()[:16]
    library = Path(get_default_build_root(), f"foretune-flashinfer-{dtype}-{architecture}-{digest}.so")
    if not library.exists():
        library.parent.mkdir(parents=True, exist_ok=True)
        flags = ["-O3", "-std=c++17", "--shared", "-Xcompiler=-fPIC", "--expt-relaxed-constexpr"]
        words = ["nvcc", *flags, f"-arch={architecture}", f"-I{headers}", f"-DDTYPE={CUDA_TYPES[dtype]}"]
        subprocess.run([*words, source, "-o", library], check=True)
    return ctypes.CDLL(str(library)).softmax_topn


def peers(problem: Problem) -> Iterator[Peer]:
    rows, beams, vocabulary, n = (problem[name] for name in ("rows", "beams", "vocabulary", "n"))
    logits = problem.tensor("logits").as_strided((rows * beams, vocabulary), (problem["pitch"], 1))
    scores = problem.tensor("scores")[:, None] if problem.buffers["scores"]["size"] else None

    def softmax_first() -> Any:
        if scores is None:
            return (logits.log_softmax(-1) if problem["log"] else logits.softmax(-1)).topk(n).values
        best = (logits.log_softmax(-1) + scores).view(rows, -1).topk(n).values
        return best if problem["log"] else best.exp()

    def topk_first() -> Any:
        best = logits.topk(n).values.float() - logits.logsumexp(-1, keepdim=True)
        if scores is not None:
            best = (best + scores).view(rows, -1).topk(n).values
        return best if problem["log"] else best.exp()

    tops = [logits.new_empty((rows * beams, n), dtype=each) for each in (torch.int32, logits.dtype, torch.float32)]
    scratch = [torch.zeros(size, dtype=torch.uint8, device="cuda") for size in (512 * rows * beams, 1 << 20)]

    def with_flashinfer() -> Any:
        stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
        sizes = rows * beams, vocabulary, n, problem["log"] or scores is not None
        if status := flashinfer_for(problem["dtype"])(
            *map(pointer, (logits.contiguous(), *tops, *scratch)), *sizes, stream
        ):
            raise RuntimeError(f"FlashInfer gave status {status}")
        if scores is None:
            return tops[2]
        best = (tops[2] + scores).view(rows, -1).topk(n).values
        return best if problem["log"] else best.exp()

    # In 16 bits, PyTorch rounds probabilities, and even their normaliser, to that type.
    slack = {"fp32": 10, "fp16": 3000, "bf16": 24_000}[problem["dtype"]]
    yield Peer("PyTorch softmax + topk", softmax_first, "values", slack, "indices")
    yield Peer("PyTorch topk + logsumexp", topk_first, "values", slack, "indices")
    yield Peer("FlashInfer top-k + logsumexp", with_flashinfer, "values", unchecked="indices")
