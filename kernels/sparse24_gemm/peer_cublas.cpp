// cuSPARSELt is among PyTorch's peers.
#include "foretune/sparse24_gemm.hpp"
#include "kernels/vendor/peer_libraries.hpp"

namespace foretune {

Peers sparse24_peers(const PeerInputs& inputs) {
  const std::int64_t m = inputs.integer("m");
  const std::int64_t n = inputs.integer("n");
  const std::int64_t k = inputs.integer("k");
  const void* weights = inputs.buffer("dense");
  const DenseProduct product =
      inputs.word("side") == "right"
          ? DenseProduct{m, n, k, inputs.buffer("input"), weights, true, inputs.buffer("output")}
          : DenseProduct{n, m, k, weights, inputs.buffer("input"), false, inputs.buffer("output")};
  Peers peers;
  add_dense_peers(inputs, product, true, peers.all);
  peers.own_preparation_us = host_time_us(
      inputs.stream, [&] { Sparse24Weights::from_device(weights, n, k, inputs.stream, data_type_of(inputs)); });
  return peers;
}

const bool has_sparse24_gemm_peers = register_peers("sparse24_gemm", sparse24_peers);

}  // namespace foretune
