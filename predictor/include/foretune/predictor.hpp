#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "foretune/choice.hpp"
#include "foretune/device.hpp"
#include "foretune/error.hpp"
#include "foretune/value.hpp"

namespace foretune {

struct Model;

/// The caller's own limits. They join the spec's rules and the device's limits in the mask.
struct PredictOptions {
  /// Parameters that must have these values.
  Record pinned;
  std::int64_t max_workspace_bytes = std::numeric_limits<std::int64_t>::max();
  /// Leaves out configurations whose result can differ from run to run.
  bool deterministic = false;
  /// How many configurations to rank: the choice, and `top - 1` alternatives.
  std::size_t top = 1;
  /// The width of the beam search; 0 takes the model's own.
  std::size_t beam = 0;
};

/// Answers "which configuration is fastest for this problem?" for one kernel on one device.
/// Every member is safe to call from many threads, makes no CUDA call and opens no file. Copies share one cache.
class Predictor {
 public:
  /// Without a device, the model's own is used.
  static Predictor load(const std::filesystem::path& model_file, const std::optional<Device>& device = {});
  /// For a model embedded in the program. The bytes are not needed afterwards.
  static Predictor from_bytes(std::string_view model_bytes, const std::optional<Device>& device = {});
  /// With `starts_quickly`, the first problem that no shortlist serves pays for building the masks.
  Predictor(std::shared_ptr<const Model> model, const std::optional<Device>& device, bool starts_quickly = false);

  /// Throws InputError if the problem is malformed or no configuration fits it.
  Choice predict(std::span<const Field> problem) const;
  Choice predict(std::span<const Field> problem, const PredictOptions& options) const;
  Choice predict(std::initializer_list<Field> problem) const { return predict(std::span(problem)); }
  Choice predict(std::initializer_list<Field> problem, const PredictOptions& options) const {
    return predict(std::span(problem), options);
  }
  Choice predict(const Record& problem, const PredictOptions& options = {}) const;

  /// Calls `time` with each of the best `options.top` configurations, and remembers the fastest: from then on it is the
  /// measured winner of this problem. For a problem that has one, nothing is timed. A time that is not positive is a
  /// failure.
  Choice try_top(std::span<const Field> problem, const PredictOptions& options,
                 const std::function<double(const Choice&)>& time) const;
  Choice try_top(std::initializer_list<Field> problem, const PredictOptions& options,
                 const std::function<double(const Choice&)>& time) const {
    return try_top(std::span(problem), options, time);
  }

  /// Chooses the parameters that shape a prepared operand, for every batch size from `min_batch` to `max_batch`.
  /// `problem` gives the other fields. Pass the result as `PredictOptions::pinned` from then on.
  Record choose_prepared(const Record& problem, std::int64_t min_batch, std::int64_t max_batch) const;

  const std::string& kernel() const;
  /// The device whose limits every answer respects.
  const Device& device() const;
  /// The device whose measurements answer: of those that the model was trained on, the closest to `device()`.
  const Device& model_device() const;
  const Model& model() const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace foretune
