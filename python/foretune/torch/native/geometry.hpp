// Turns the arguments of PyTorch's convolution into the library's terms, or finds what stands in the way.
#pragma once

#include <ATen/core/Tensor.h>

#include <algorithm>
#include <array>

#include "offer.hpp"

namespace foretune::python {

struct Window {
  at::IntArrayRef stride, padding, dilation;
  bool is_transposed;
  at::IntArrayRef output_padding;
  std::int64_t groups;
};

struct Geometry {
  /// The forward pass, with no epilogue.
  Convolution convolution;
  std::array<std::int64_t, 4> output_sizes;
};

inline bool is_like(const at::Tensor& tensor, const at::Tensor& other) {
  return tensor.scalar_type() == other.scalar_type() && tensor.device() == other.device();
}

/// Arguments that PyTorch would refuse are `unusual`, so that its own error is raised.
inline Geometry geometry_of(const at::Tensor& input, const at::Tensor& weight, const Window& window) {
  Geometry geometry{};
  Convolution& o = geometry.convolution;
  const auto with = [&](Obstacle obstacle) {
    o.obstacle = obstacle;
    return geometry;
  };
  o.is_transposed = window.is_transposed;
  o.direction = window.is_transposed ? Direction::backward_data : Direction::forward;
  if (input.dim() != 4 || weight.dim() != 4) return with(Obstacle::not_2d);
  const auto is_pair = [](at::IntArrayRef values, std::int64_t least) {
    constexpr std::int64_t most = 1 << 12;  // no size that follows from these can overflow
    return (values.size() == 1 || values.size() == 2) && std::min(values.front(), values.back()) >= least &&
           std::max(values.front(), values.back()) <= most;
  };
  if (!is_pair(window.stride, 1) || !is_pair(window.padding, 0) || !is_pair(window.dilation, 1) ||
      !is_pair(window.output_padding, 0) || window.groups < 1 || window.groups > weight.size(0))
    return with(Obstacle::unusual);

  const at::IntArrayRef in = input.sizes();
  const at::IntArrayRef filter = weight.sizes();
  o.n = in[0], o.c = filter[1] * window.groups, o.k = filter[0], o.r = filter[2], o.s = filter[3];
  o.pad_h = window.padding.front(), o.stride_h = window.stride.front(), o.dilation_h = window.dilation.front();
  o.pad_w = window.padding.back(), o.stride_w = window.stride.back(), o.dilation_w = window.dilation.back();
  o.groups = window.groups;
  o.is_bf16 = input.scalar_type() == at::kBFloat16;
  const std::int64_t reach_h = o.dilation_h * (o.r - 1) + 1 - 2 * o.pad_h;
  const std::int64_t reach_w = o.dilation_w * (o.s - 1) + 1 - 2 * o.pad_w;
  const std::int64_t extra_h = window.output_padding.front();
  const std::int64_t extra_w = window.output_padding.back();
  o.h = window.is_transposed ? (in[2] - 1) * o.stride_h + reach_h + extra_h : in[2];
  o.w = window.is_transposed ? (in[3] - 1) * o.stride_w + reach_w + extra_w : in[3];
  geometry.output_sizes = {o.n, o.c, o.h, o.w};
  if (!window.is_transposed)
    geometry.output_sizes = {o.n, o.k, (o.h - reach_h) / o.stride_h + 1, (o.w - reach_w) / o.stride_w + 1};

  if (input.numel() == 0 || weight.numel() == 0 || in[1] != (window.is_transposed ? o.k : o.c) || o.k % o.groups != 0 ||
      o.h < std::max<std::int64_t>(reach_h, 1) || o.w < std::max<std::int64_t>(reach_w, 1) || extra_h >= o.stride_h ||
      extra_w >= o.stride_w || !is_like(input, weight))
    return with(Obstacle::unusual);
  if (input.scalar_type() != at::kHalf && input.scalar_type() != at::kBFloat16) return with(Obstacle::not_half);
  // PyTorch's rule for cuDNN. Where it holds, PyTorch too would copy whichever tensor is laid out otherwise.
  if (input.suggest_memory_format() != at::MemoryFormat::ChannelsLast &&
      weight.suggest_memory_format() != at::MemoryFormat::ChannelsLast)
    return with(Obstacle::not_channels_last);
  return geometry;
}

}  // namespace foretune::python
