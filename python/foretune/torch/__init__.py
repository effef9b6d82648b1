"""The built-in kernels as PyTorch operators, in `torch.ops.foretune`.

They run on the current stream, take sliced tensors, and work under CUDA graphs and `torch.compile`. A tensor whose
layout does not suit is copied first. `conv2d` has derivatives of every order, in both modes. Asking for
another operator's raises an error.
"""

from foretune.torch._bridge import use_model
from foretune.torch.convolution import Conv2d, conv1d, conv2d
from foretune.torch.language import few_hot, softmax_topn
from foretune.torch.point_clouds import NeighbourMap, Voxels, sparse_conv3d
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

__all__ = [
    "BlockSparseWeights",
    "Conv2d",
    "CsrMatrix",
    "NeighbourMap",
    "Sparse24Weights",
    "SparseNetwork",
    "Voxels",
    "block_sparse",
    "conv1d",
    "conv2d",
    "csr_spmm",
    "few_hot",
    "prune_to_2_of_4",
    "softmax_topn",
    "sparse24_gemm",
    "sparse_conv3d",
    "use_model",
]
