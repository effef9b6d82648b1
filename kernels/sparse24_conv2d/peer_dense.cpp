// The peers are dense: cuDNN, and foretune's own conv2d.
#include "foretune/sparse24_conv2d.hpp"
#include "kernels/vendor/peer_libraries.hpp"

namespace foretune {

Peers sparse24_conv2d_peers(const PeerInputs& inputs) {
  const auto i = [&](const char* name) { return inputs.integer(name); };
  const Conv2dShape shape{i("n"),        i("c"),          i("h"),          i("w"),     i("k"),
                          i("r"),        i("s"),          i("pad_h"),      i("pad_w"), i("stride_h"),
                          i("stride_w"), i("dilation_h"), i("dilation_w"), 1,          data_type_of(inputs)};
  const Conv2dEpilogue epilogue{i("bias") != 0 ? inputs.buffer("biases") : nullptr,
                                i("residual") != 0 ? inputs.buffer("residuals") : nullptr, i("relu") != 0};
  Peers peers = peer_makers().at("conv2d")(inputs);
  peers.all.push_back({"dense conv2d", [=, source = inputs.buffer("source"), filters = inputs.buffer("factor"),
                                        result = inputs.buffer("result"), stream = inputs.stream] {
                         conv2d(source, filters, result, shape, stream, epilogue);
                       }});
  peers.own_preparation_us = host_time_us(
      inputs.stream, [&] { const Sparse24Filters prepared(inputs.buffer("factor"), shape, inputs.stream); });
  return peers;
}

const bool has_sparse24_conv2d_peers = register_peers("sparse24_conv2d", sparse24_conv2d_peers);

}  // namespace foretune
