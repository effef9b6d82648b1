"""A Llama from `transformers`, in bf16, pruned and converted in one call. Its weights are random."""

import collections

import torch
import transformers
from timing import replayed_us
from torch import Tensor

import foretune.torch

PROMPT_LENGTH = 128


def pruned_llama(sparsity: float | None) -> torch.nn.Module:
    """Four layers of Llama 3 8B's shape, with that share of the weights zeroed, or else 2:4."""
    sizes = {"hidden_size": 4096, "intermediate_size": 14336, "num_attention_heads": 32, "num_key_value_heads": 8}
    with torch.device("cuda"):
        model = transformers.LlamaForCausalLM(transformers.LlamaConfig(num_hidden_layers=4, **sizes)).bfloat16()
    for layer in model.model.layers.modules():
        if not isinstance(layer, torch.nn.Linear):
            continue
        if sparsity is None:
            layer.weight.copy_(foretune.torch.prune_to_2_of_4(layer.weight))
        else:
            layer.weight.scatter_(1, layer.weight.abs().argsort(1)[:, : int(sparsity * layer.in_features)], 0)
    return model.eval()


def decode(model: torch.nn.Module, tokens: Tensor) -> tuple[Tensor, float]:
    """The logits after the last token, and the time of that step in a CUDA graph."""
    cache = transformers.StaticCache(model.config, max_cache_len=2 * PROMPT_LENGTH)
    model(tokens[:, :-1], past_key_values=cache)
    position = torch.full((1, 1), PROMPT_LENGTH, device="cuda")
    mask = (torch.arange(2 * PROMPT_LENGTH, device="cuda") <= PROMPT_LENGTH).view(1, 1, 1, -1)

    def step() -> Tensor:
        return model(tokens[:, -1:], attention_mask=mask, position_ids=position, past_key_values=cache).logits.float()

    return step(), replayed_us(step, runs=1)


def main() -> None:
    torch.set_grad_enabled(False)
    tokens = torch.randint(32000, (1, PROMPT_LENGTH + 1), device="cuda")
    for sparsity in (None, 0.7):
        model = pruned_llama(sparsity)
        expected, dense_us = decode(model, tokens)
        foretune.torch.sparsify(model, tokens=[1, PROMPT_LENGTH])
        logits, sparse_us = decode(model, tokens)
        error = ((logits - expected).norm() / expected.norm()).item()
        assert error < 0.05, error
        forms = collections.Counter(each.form for each in model.modules() if hasattr(each, "form"))
        print(f"{dict(forms)}: a step takes {sparse_us:.0f} µs, dense {dense_us:.0f} µs; logits differ by {error:.3f}")


if __name__ == "__main__":
    main()
