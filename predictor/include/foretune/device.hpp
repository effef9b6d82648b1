#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace foretune {

/// A GPU's name, size and limits. Specs read every number as `device.<member>`.
struct Device {
  std::string name;
  /// Ten times the compute capability: 90 for Hopper. 0 for a device known only by name.
  std::int64_t architecture = 0;
  std::int64_t multiprocessors = 0;
  std::int64_t l2_bytes = 0;
  /// The datasheet figure, which follows from memory clock and bus width. 0 if it is not known.
  std::int64_t bandwidth_gb_per_s = 0;
  /// The most that a block can opt in to.
  std::int64_t shared_bytes_per_block = 48 << 10;
  std::int64_t shared_bytes_per_multiprocessor = 64 << 10;
  std::int64_t threads_per_multiprocessor = 2048;
  std::int64_t blocks_per_multiprocessor = 16;
  std::int64_t threads_per_block = 1024;
  std::int64_t registers_per_multiprocessor = 65536;

  /// A device of the built-in table, by its short name ("h200") or the driver's ("NVIDIA H200"), in any letter case.
  static Device named(std::string_view name);
  static std::optional<Device> find(std::string_view name);
  static const std::vector<Device>& known();

  /// From a `cudaDeviceProp`. Since CUDA 13 that has no memory clock, so the bandwidth is known only for a card of the
  /// built-in table. `current_device()` asks the driver, and knows it for any card.
  template <typename CudaDeviceProp>
  static Device from_properties(const CudaDeviceProp& properties) {
    Device device{properties.name,
                  properties.major * 10 + properties.minor,
                  properties.multiProcessorCount,
                  properties.l2CacheSize,
                  0,
                  static_cast<std::int64_t>(properties.sharedMemPerBlockOptin),
                  static_cast<std::int64_t>(properties.sharedMemPerMultiprocessor),
                  properties.maxThreadsPerMultiProcessor,
                  properties.maxBlocksPerMultiProcessor,
                  properties.maxThreadsPerBlock,
                  properties.regsPerMultiprocessor};
    if constexpr (requires { properties.memoryClockRate; }) {
      device.bandwidth_gb_per_s = std::int64_t{2} * properties.memoryClockRate * properties.memoryBusWidth / 8'000'000;
    } else if (const auto listed = find(device.name); listed && listed->name == device.name) {
      device.bandwidth_gb_per_s = listed->bandwidth_gb_per_s;
    }
    return device;
  }

  /// The index of the candidate that is most like `device`. Properties decide; names only break ties.
  static std::size_t closest(const Device& device, const std::vector<Device>& candidates);

  /// Whether timings of one hold for the other: the same chip, size and memory, whatever the name. Where one's
  /// bandwidth is not known, only its name can say that the memory is the same.
  bool same_hardware(const Device& other) const;
  /// Whether `text` is this device's name or its short name.
  bool answers_to(std::string_view text) const;
  /// "h200" for "NVIDIA H200".
  std::string short_name() const;

  friend bool operator==(const Device&, const Device&) = default;
};

}  // namespace foretune
