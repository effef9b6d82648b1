#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "foretune/predictor.hpp"

struct CUstream_st;

namespace foretune {

/// The same type as `cudaStream_t` and `CUstream`.
using Stream = CUstream_st*;

enum class DataType : std::uint8_t { fp16, bf16, fp32 };

constexpr std::string_view to_string(DataType type) {
  return type == DataType::fp16 ? "fp16" : type == DataType::bf16 ? "bf16" : "fp32";
}

/// The batch sizes that an operand is prepared for. Others work too, though perhaps not as fast as they could.
struct BatchRange {
  std::int64_t min = 1;
  std::int64_t max = 4096;
};

bool has_gpu();
/// The GPU of this thread's current context, or else the first. Throws InputError if there is none.
Device current_device();

/// The predictor of a built-in kernel, from the shipped or installed model that is closest to the device.
/// Without a device, the current GPU is used or, if there is none, the model's own device.
Predictor builtin_predictor(std::string_view kernel, const std::optional<Device>& device = {});

}  // namespace foretune
