#include "predictor/vendor.hpp"

#include <algorithm>

#include "foretune/error.hpp"
#include "predictor/base/bytes.hpp"

namespace foretune {
namespace {

Document trees_document(const BoostedTrees& trees) {
  return Document::table({{"base", trees.base},
                          {"features", bytes_of(trees.features)},
                          {"thresholds", bytes_of(trees.thresholds)},
                          {"leaves", bytes_of(trees.leaves)}});
}

BoostedTrees trees_from(const Document& document, std::size_t feature_count) {
  BoostedTrees trees{
      static_cast<float>(document["base"].real()), vector_from_bytes<std::uint32_t>(document["features"].text()),
      vector_from_bytes<float>(document["thresholds"].text()), vector_from_bytes<float>(document["leaves"].text())};
  const std::size_t count = trees.leaves.size() / BoostedTrees::leaves_per_tree;
  if (trees.features.size() != count * BoostedTrees::cuts_per_tree ||
      trees.thresholds.size() != trees.features.size() ||
      std::ranges::any_of(trees.features, [&](std::uint32_t feature) { return feature >= feature_count; }))
    throw InputError("the trees of the vendor's library do not match the features");
  return trees;
}

}  // namespace

float BoostedTrees::operator()(std::span<const float> values) const {
  float sum = base;
  for (std::size_t tree = 0; tree < leaves.size() / leaves_per_tree; ++tree) {
    std::size_t at = 0;
    while (at < cuts_per_tree) {
      const std::size_t cut = tree * cuts_per_tree + at;
      at = 2 * at + (values[features[cut]] > thresholds[cut] ? 2 : 1);
    }
    sum += leaves[tree * leaves_per_tree + at - cuts_per_tree];
  }
  return sum;
}

Document to_document(const VendorModel& vendor) {
  return Document::table({{"name", vendor.name},
                          {"log_time_us", trees_document(vendor.log_time_us)},
                          {"log_ratio", trees_document(vendor.log_ratio)}});
}

VendorModel vendor_from_document(const Document& document, std::size_t feature_count) {
  return {document["name"].text(), trees_from(document["log_time_us"], feature_count),
          trees_from(document["log_ratio"], feature_count)};
}

}  // namespace foretune
