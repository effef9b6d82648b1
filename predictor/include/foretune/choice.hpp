#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "foretune/value.hpp"

namespace foretune {

struct Dim3 {
  std::uint32_t x = 1;
  std::uint32_t y = 1;
  std::uint32_t z = 1;

  std::uint64_t count() const { return std::uint64_t{x} * y * z; }
  /// Converts to CUDA's `dim3`, so that a choice can stand between `<<<` and `>>>`.
  template <typename T>
  requires requires(T dims) { dims = T(dims.x, dims.y, dims.z); }
  operator T() const { return T(x, y, z); }

  friend bool operator==(const Dim3&, const Dim3&) = default;
};

struct Launch {
  /// The position of the launch among the spec's launches.
  std::uint32_t index = 0;
  Dim3 grid;
  Dim3 block;
  Dim3 cluster;
  /// Dynamic shared memory.
  std::uint32_t shared_bytes = 0;

  friend bool operator==(const Launch&, const Launch&) = default;
};

enum class Source : std::uint8_t {
  measured,   ///< The winner of an exhaustive sweep of this very problem on this device.
  predicted,  ///< The model's answer.
  fallback,   ///< The spec's default, because no configuration that the model knows fits.
};

std::string_view to_string(Source source);

/// What `predict()` returns. Cheap to copy, and valid after its predictor is gone.
class Choice {
 public:
  struct Details;

  Choice() = default;
  explicit Choice(std::shared_ptr<const Details> details);

  /// The main launch. An imported table has none, and leaves these at their initial values.
  Dim3 grid;
  Dim3 block;
  std::uint32_t shared_bytes = 0;

  /// An integer parameter. Throws InputError for one that is unknown or does not apply to this configuration.
  std::int64_t operator[](std::string_view parameter) const { return value(parameter).integer(); }
  const Value& value(std::string_view parameter) const;
  bool has(std::string_view parameter) const;

  /// Every parameter that applies, in the spec's order.
  Record configuration() const;
  /// The runners-up that `PredictOptions::top` asked for, best first.
  std::vector<Record> alternatives() const;
  /// Every launch, in order.
  const std::vector<Launch>& launches() const;
  std::int64_t workspace_bytes() const;
  Source source() const;
  /// Whether some field lies outside what the model was trained on. The choice is valid all the same.
  bool outside_training_range() const;

  /// The model's own estimate of the best time over this choice's, on the device that it was trained on. Nothing for a
  /// fallback, and for a model of winners with no times.
  std::optional<double> expected_share() const;

  const Details& details() const;

 private:
  std::shared_ptr<const Details> details_;
};

}  // namespace foretune
