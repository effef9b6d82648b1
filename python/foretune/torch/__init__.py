"""Faster convolutions for a whole network, and the built-in kernels as operators in `torch.ops.foretune`.

Operators run on the current stream, take sliced tensors, and work under CUDA graphs and `torch.compile`. A tensor whose
layout does not suit is copied first. `causal_conv1d` has a gradient, `softmax_topn` has no derivative, and the others
have those of every order, in both modes. Asking for one that is missing raises an error.
"""

from foretune.torch._bridge import use_model
from foretune.torch.convolution import Conv2d, conv2d, conv_transpose2d
from foretune.torch.fusion import fuse
from foretune.torch.language import few_hot, softmax_topn
from foretune.torch.linear import SparseLinear, sparsify
from foretune.torch.point_clouds import NeighbourMap, Voxels, sparse_conv3d
from foretune.torch.report import Summary, SummaryRow, summary
from foretune.torch.sequences import causal_conv1d, conv1d
from foretune.torch.sparse import (
    BlockSparseWeights,
    CsrMatrix,
    Sparse24Weights,
    SparseNetwork,
    block_sparse,
    csr_spmm,
    prune_to_2_of_4,
    sparse24_gemm,
)
from foretune.torch.sparse_convolution import Sparse24Filters, sparse24_conv2d
from foretune.torch.switch import disable, enable, wait

__all__ = [
    "BlockSparseWeights",
    "Conv2d",
    "CsrMatrix",
    "NeighbourMap",
    "Sparse24Filters",
    "Sparse24Weights",
    "SparseLinear",
    "SparseNetwork",
    "Summary",
    "SummaryRow",
    "Voxels",
    "block_sparse",
    "causal_conv1d",
    "conv1d",
    "conv2d",
    "conv_transpose2d",
    "csr_spmm",
    "disable",
    "enable",
    "few_hot",
    "fuse",
    "prune_to_2_of_4",
    "softmax_topn",
    "sparse24_conv2d",
    "sparse24_gemm",
    "sparse_conv3d",
    "sparsify",
    "summary",
    "use_model",
    "wait",
]
