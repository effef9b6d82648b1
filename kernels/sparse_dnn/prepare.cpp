#include "kernels/sparse_dnn/prepare.hpp"

#include <map>
#include <mutex>

#include "kernels/sparse_dnn/encode.hpp"
#include "kernels/sparse_dnn/format.cuh"
#include "predictor/base/parallel.hpp"

namespace foretune {
namespace {

class Thresholds {
 public:
  Thresholds(const Predictor& predictor, const NetworkOptions& options) : predictor_(predictor), options_(options) {}

  std::int64_t of(const LayerStructure& layer) {
    if (!options_.tensor_cores) return dnn::group_size + 1;
    // A square layer is taken to stand among others like it.
    const Record fields = describe_layers(std::vector(layer.inputs == layer.outputs ? 4 : 1, layer));
    std::vector<Value> key;
    for (const NamedValue& field : fields) key.push_back(field.value);
    const std::lock_guard lock(mutex_);
    const auto [entry, is_new] = known_.try_emplace(key);
    if (is_new)
      entry->second = predictor_.choose_prepared(fields, options_.rows.min, options_.rows.max).front().value.integer();
    return entry->second;
  }

 private:
  const Predictor& predictor_;
  const NetworkOptions& options_;
  std::mutex mutex_;
  std::map<std::vector<Value>, std::int64_t> known_;
};

}  // namespace

PreparedNetwork::PreparedNetwork(const SparseLayers& layers, const NetworkOptions& options,
                                 const Predictor& predictor) {
  const auto at_once = static_cast<std::int64_t>(2 * usable_cores());
  Thresholds thresholds(predictor, options);
  std::vector<ArrangedLayer> arranged;
  structures.resize(layers.count);
  for (std::int64_t first = 0; first < layers.count; first += at_once) {
    arranged = arrange_layers(layers, first, std::min(first + at_once, layers.count),
                              first > 0 ? &arranged.back() : nullptr, options);
    std::vector<std::string> parts(arranged.size());
    in_parallel(arranged.size(), [&](std::size_t i) {
      structures[first + i] = structure_of(arranged[i].weights);
      parts[i] = encode_layer(arranged[i].weights, thresholds.of(structures[first + i]));
    });
    for (std::size_t i = 0; i < parts.size(); ++i) {
      encoded += parts[i];
      bytes_before.push_back(std::ssize(encoded));
      weights_before.push_back(weights_before.back() + arranged[i].given_weights);
    }
  }
  positions = arranged.back().positions;
}

}  // namespace foretune
