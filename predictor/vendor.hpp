// What a model has learnt about the vendor's library, which is one more candidate for each problem.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "predictor/base/document.hpp"

namespace foretune {

/// A sum of complete decision trees over the scorer's features that depend on the problem alone.
struct BoostedTrees {
  static constexpr std::size_t depth = 4;
  static constexpr std::size_t leaves_per_tree = std::size_t{1} << depth;
  static constexpr std::size_t cuts_per_tree = leaves_per_tree - 1;

  float base = 0;
  /// Tree after tree, and level after level. A value above the threshold goes to the second child.
  std::vector<std::uint32_t> features = {};
  std::vector<float> thresholds = {};
  std::vector<float> leaves = {};

  float operator()(std::span<const float> values) const;
};

struct VendorModel {
  /// Such as "cuDNN". Empty if the library was not measured.
  std::string name;
  /// The logarithms of its time in microseconds, and of that time over the best configuration's.
  BoostedTrees log_time_us;
  BoostedTrees log_ratio;
};

Document to_document(const VendorModel& vendor);
/// Throws InputError unless the trees are whole, and read only the first `feature_count` features.
VendorModel vendor_from_document(const Document& document, std::size_t feature_count);

}  // namespace foretune
