#pragma once

#include <array>
#include <string_view>

#include "foretune/device.hpp"
#include "predictor/base/document.hpp"

namespace foretune {

struct DeviceProperty {
  std::string_view name;
  std::int64_t Device::*member;
};

inline constexpr std::array<DeviceProperty, 10> device_properties = {{
    {"architecture", &Device::architecture},
    {"multiprocessors", &Device::multiprocessors},
    {"l2_bytes", &Device::l2_bytes},
    {"bandwidth_gb_per_s", &Device::bandwidth_gb_per_s},
    {"shared_bytes_per_block", &Device::shared_bytes_per_block},
    {"shared_bytes_per_multiprocessor", &Device::shared_bytes_per_multiprocessor},
    {"threads_per_multiprocessor", &Device::threads_per_multiprocessor},
    {"blocks_per_multiprocessor", &Device::blocks_per_multiprocessor},
    {"threads_per_block", &Device::threads_per_block},
    {"registers_per_multiprocessor", &Device::registers_per_multiprocessor},
}};

Document to_document(const Device& device);
Device device_from_document(const Document& document);

}  // namespace foretune
