// The device is a one-hot code at the end of each network's and each tree's inputs. Here it becomes a constant.
#include "model/device_part.hpp"

#include <limits>

namespace foretune {
namespace {

struct DeviceCode {
  std::size_t width;
  std::size_t device;

  // Its value among `count` inputs; nothing if that input is not part of the code.
  std::optional<float> at(std::size_t input, std::size_t count) const {
    if (input + width < count) return std::nullopt;
    return input + width - count == device ? 1.0F : 0.0F;
  }
};

void fold(DeviceCode code, Layer& layer) {
  Matrix& weights = layer.weights;
  weights.rows -= code.width;
  for (std::size_t i = 0; i < weights.columns; ++i) layer.bias.values[i] += weights.row(weights.rows + code.device)[i];
  weights.values.resize(weights.rows * weights.columns);
}

void fold(DeviceCode code, std::size_t features, BoostedTrees& trees) {
  constexpr float endless = std::numeric_limits<float>::infinity();
  for (std::size_t cut = 0; cut < trees.features.size(); ++cut) {
    if (const auto value = code.at(trees.features[cut], features)) {
      trees.features[cut] = 0;
      trees.thresholds[cut] = *value > trees.thresholds[cut] ? -endless : endless;
    }
  }
}

Shortlists folded(DeviceCode code, std::size_t features, const Shortlists& whole) {
  if (whole.vertices.empty()) return {};
  Shortlists part{{whole.vertices.front()}};
  for (std::size_t i = 0; i < part.vertices.size(); ++i) {
    Shortlists::Vertex vertex = part.vertices[i];
    while (const auto value = vertex.low != 0 ? code.at(vertex.feature, features) : std::nullopt)
      vertex = whole.vertices[vertex.low + (*value > vertex.threshold ? 1 : 0)];
    if (vertex.low != 0) {
      part.vertices.insert(part.vertices.end(), {whole.vertices[vertex.low], whole.vertices[vertex.low + 1]});
      vertex.low = static_cast<std::uint32_t>(part.vertices.size() - 2);
    }
    part.vertices[i] = std::move(vertex);
  }
  return part;
}

}  // namespace

Model part_for_device(const Model& whole, std::size_t device) {
  Model part = whole;
  part.devices = {whole.devices[device]};
  part.winners = {whole.winners[device]};
  part.leaders = {whole.leaders[device]};
  const DeviceCode code{whole.encoding.devices, device};
  if (code.width == 0) return part;
  part.encoding.devices = 0;
  fold(code, part.weights.encoder.front());
  if (part.weights.has_scorer()) fold(code, part.weights.scorer_features);
  const std::size_t features = shared_width(*whole.spec, whole.encoding);
  part.shortlists = folded(code, features, whole.shortlists);
  fold(code, features, part.vendor.log_time_us);
  fold(code, features, part.vendor.log_ratio);
  return part;
}

}  // namespace foretune
