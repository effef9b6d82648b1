#include "foretune/device.hpp"

#include <algorithm>
#include <cmath>

#include "foretune/error.hpp"
#include "predictor/base/device_properties.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

constexpr std::int64_t kib = 1 << 10;
constexpr std::int64_t mib = 1 << 20;

struct Entry {
  std::string_view short_name;
  Device device;
};

// From NVIDIA's datasheets and the table of compute capabilities in the CUDA programming guide.
const std::vector<Entry>& entries() {
  static const std::vector<Entry> table = {
      {"v100", {"Tesla V100-SXM2-16GB", 70, 80, 6 * mib, 900, 96 * kib, 96 * kib, 2048, 32}},
      {"t4", {"Tesla T4", 75, 40, 4 * mib, 320, 64 * kib, 64 * kib, 1024, 16}},
      {"a100", {"NVIDIA A100-SXM4-80GB", 80, 108, 40 * mib, 2039, 163 * kib, 164 * kib, 2048, 32}},
      {"a10", {"NVIDIA A10", 86, 72, 6 * mib, 600, 99 * kib, 100 * kib, 1536, 16}},
      {"rtx3090", {"NVIDIA GeForce RTX 3090", 86, 82, 6 * mib, 936, 99 * kib, 100 * kib, 1536, 16}},
      {"l4", {"NVIDIA L4", 89, 58, 48 * mib, 300, 99 * kib, 100 * kib, 1536, 24}},
      {"l40s", {"NVIDIA L40S", 89, 142, 96 * mib, 864, 99 * kib, 100 * kib, 1536, 24}},
      {"rtx4090", {"NVIDIA GeForce RTX 4090", 89, 128, 72 * mib, 1008, 99 * kib, 100 * kib, 1536, 24}},
      {"h100", {"NVIDIA H100 80GB HBM3", 90, 132, 50 * mib, 3352, 227 * kib, 228 * kib, 2048, 32}},
      {"h100-pcie", {"NVIDIA H100 PCIe", 90, 114, 50 * mib, 2039, 227 * kib, 228 * kib, 2048, 32}},
      {"h200", {"NVIDIA H200", 90, 132, 60 * mib, 4814, 227 * kib, 228 * kib, 2048, 32}},
      {"b200", {"NVIDIA B200", 100, 148, 126 * mib, 7700, 227 * kib, 228 * kib, 2048, 32}},
  };
  return table;
}

// Lower case, without the vendor and without punctuation: "NVIDIA_H100_PCIe" and "h100-pcie" are the same.
std::string normalised(std::string_view name) {
  std::string text = lowercase(name);
  std::erase_if(text, [](char c) { return c == ' ' || c == '_' || c == '-'; });
  for (const std::string_view vendor : {"nvidia", "tesla", "geforce"}) {
    if (text.starts_with(vendor)) text.erase(0, vendor.size());
  }
  return text;
}

double log_ratio(std::int64_t a, std::int64_t b) {
  return a > 0 && b > 0 ? std::abs(std::log(static_cast<double>(a) / static_cast<double>(b))) : 0;
}

double distance(const Device& a, const Device& b) {
  const bool same_name = normalised(a.name) == normalised(b.name);
  if (a.architecture == 0 || b.architecture == 0) return same_name ? 0 : 100;
  return log_ratio(a.architecture, b.architecture) * 10 + log_ratio(a.multiprocessors, b.multiprocessors) +
         log_ratio(a.bandwidth_gb_per_s, b.bandwidth_gb_per_s) + log_ratio(a.l2_bytes, b.l2_bytes) / 2 +
         log_ratio(a.shared_bytes_per_multiprocessor, b.shared_bytes_per_multiprocessor) + (same_name ? 0 : 1e-6);
}

}  // namespace

const std::vector<Device>& Device::known() {
  static const std::vector<Device> devices = [] {
    std::vector<Device> all;
    for (const Entry& entry : entries()) all.push_back(entry.device);
    return all;
  }();
  return devices;
}

std::optional<Device> Device::find(std::string_view name) {
  for (const Device& device : known()) {
    if (device.answers_to(name)) return device;
  }
  return std::nullopt;
}

Device Device::named(std::string_view name) {
  if (auto device = find(name)) return *device;
  std::vector<std::string> names;
  for (const Entry& entry : entries()) names.emplace_back(entry.short_name);
  throw InputError(unknown_name("device", name, names));
}

std::size_t Device::closest(const Device& device, const std::vector<Device>& candidates) {
  if (candidates.empty()) throw Error("there is no device to choose from");
  const auto best = std::min_element(candidates.begin(), candidates.end(), [&](const Device& a, const Device& b) {
    return distance(device, a) < distance(device, b);
  });
  return static_cast<std::size_t>(best - candidates.begin());
}

bool Device::same_hardware(const Device& other) const {
  const bool can_compare_memory = bandwidth_gb_per_s > 0 && other.bandwidth_gb_per_s > 0;
  return distance(*this, other) < 0.03 && (can_compare_memory || normalised(name) == normalised(other.name));
}

bool Device::answers_to(std::string_view text) const {
  return normalised(text) == normalised(name) || normalised(text) == normalised(short_name());
}

std::string Device::short_name() const {
  for (const Entry& entry : entries()) {
    if (normalised(entry.device.name) == normalised(name)) return std::string(entry.short_name);
  }
  return name;
}

Document to_document(const Device& device) {
  Document document = Document::table({{"name", device.name}});
  for (const DeviceProperty& property : device_properties) document.set(property.name, device.*property.member);
  return document;
}

Device device_from_document(const Document& document) {
  Device device{document["name"].text()};
  for (const DeviceProperty& property : device_properties) {
    if (const Document* number = document.find(property.name)) device.*property.member = number->integer();
  }
  return device;
}

}  // namespace foretune
