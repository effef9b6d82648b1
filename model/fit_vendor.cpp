// Gradient boosting (Friedman, 2001) with Huber's loss. A library switches between its kernels at hard thresholds,
// which trees follow better than the scorer does.
#include "model/fit_vendor.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>

#include "model/fit_encoding.hpp"
#include "predictor/base/random.hpp"

namespace foretune {
namespace {

constexpr std::size_t min_vendor_problems = 20;

using FeatureRows = std::vector<std::vector<float>>;

class Booster {
 public:
  explicit Booster(const FeatureRows& rows) : count_(rows.size()) {
    for (std::size_t feature = 0; feature < rows.front().size(); ++feature) {
      std::vector<float> values;
      for (const std::vector<float>& row : rows) values.push_back(row[feature]);
      Column& column = columns_.emplace_back(Column{edges_of(values), {}});
      for (const float value : values)
        column.bins.push_back(std::ranges::lower_bound(column.edges, value) - column.edges.begin());
    }
  }

  BoostedTrees fit(std::vector<float> errors) const {
    BoostedTrees trees{std::accumulate(errors.begin(), errors.end(), 0.0F) / static_cast<float>(count_)};
    for (float& error : errors) error -= trees.base;
    Random random(0);
    for (std::size_t tree = 0; tree < tree_count; ++tree) add_tree(errors, random, trees);
    return trees;
  }

 private:
  static constexpr std::size_t tree_count = 250;
  static constexpr std::size_t bin_count = 64;
  static constexpr float learning_rate = 0.08F;
  static constexpr double sampled_share = 0.6;
  /// No problem pulls harder than one that is this far off.
  static constexpr float max_pull = 0.5F;
  /// A leaf is shrunk as if this many more problems in it had no error.
  static constexpr float shrinkage = 4;

  struct Column {
    std::vector<float> edges;
    /// For each problem, how many edges lie below its value.
    std::vector<std::uint8_t> bins;
  };
  struct Sum {
    float pull = 0;
    float count = 0;

    void add(const Sum& other) { *this = {pull + other.pull, count + other.count}; }
    float step() const { return pull / (count + shrinkage); }
    float gain() const { return pull * step(); }
  };
  struct Cut {
    std::uint32_t feature = 0;
    /// Beyond the last edge, every problem goes to the first child.
    std::size_t edge = bin_count;
    float gain = 0;
  };

  // Halfway between neighbouring values, at evenly spaced ranks.
  static std::vector<float> edges_of(std::vector<float> values) {
    std::ranges::sort(values);
    std::vector<float> edges;
    for (std::size_t bin = 0; bin + 1 < bin_count; ++bin) {
      const auto above = std::ranges::upper_bound(values, values[bin * values.size() / (bin_count - 1)]);
      if (above != values.end()) edges.push_back(std::midpoint(*(above - 1), *above));
    }
    edges.erase(std::unique(edges.begin(), edges.end()), edges.end());
    return edges;
  }

  // For each of a level's vertices. `places` says at which one each problem is.
  std::vector<Cut> best_cuts(std::size_t vertices, const std::vector<std::size_t>& places,
                             const std::vector<Sum>& pulls) const {
    std::vector<Cut> best(vertices);
    for (std::uint32_t feature = 0; feature < columns_.size(); ++feature) {
      std::vector<std::array<Sum, bin_count>> histograms(vertices);
      for (std::size_t i = 0; i < count_; ++i) histograms[places[i]][columns_[feature].bins[i]].add(pulls[i]);
      for (std::size_t vertex = 0; vertex < vertices; ++vertex) {
        Sum all;
        Sum below;
        for (const Sum& bin : histograms[vertex]) all.add(bin);
        for (std::size_t edge = 0; edge < columns_[feature].edges.size(); ++edge) {
          below.add(histograms[vertex][edge]);
          const float gain = below.gain() + Sum{all.pull - below.pull, all.count - below.count}.gain() - all.gain();
          if (gain > best[vertex].gain) best[vertex] = {feature, edge, gain};
        }
      }
    }
    return best;
  }

  void add_tree(std::vector<float>& errors, Random& random, BoostedTrees& trees) const {
    std::vector<Sum> pulls(count_);
    for (std::size_t i = 0; i < count_; ++i) {
      if (random.chance(sampled_share)) pulls[i] = {std::clamp(errors[i], -max_pull, max_pull), 1};
    }
    std::vector<std::size_t> places(count_);
    for (std::size_t vertices = 1; vertices < BoostedTrees::leaves_per_tree; vertices *= 2) {
      const std::vector<Cut> cuts = best_cuts(vertices, places, pulls);
      for (const Cut& cut : cuts) {
        trees.features.push_back(cut.feature);
        trees.thresholds.push_back(cut.edge < bin_count ? columns_[cut.feature].edges[cut.edge]
                                                        : std::numeric_limits<float>::infinity());
      }
      for (std::size_t i = 0; i < count_; ++i) {
        const Cut& cut = cuts[places[i]];
        places[i] = 2 * places[i] + (columns_[cut.feature].bins[i] > cut.edge ? 1 : 0);
      }
    }
    std::array<Sum, BoostedTrees::leaves_per_tree> leaves{};
    for (std::size_t i = 0; i < count_; ++i) leaves[places[i]].add(pulls[i]);
    for (const Sum& leaf : leaves) trees.leaves.push_back(learning_rate * leaf.step());
    for (std::size_t i = 0; i < count_; ++i) errors[i] -= learning_rate * leaves[places[i]].step();
  }

  std::size_t count_;
  std::vector<Column> columns_;
};

}  // namespace

VendorModel fit_vendor(const Model& model, const Table& table, const std::vector<std::size_t>& chosen) {
  if (table.vendor.empty() || !model.search.use_scorer) return {};
  std::vector<Evaluator> evaluators = evaluators_of(model);
  std::vector<Featurizer> featurizers;
  for (const Device& device : model.devices)
    featurizers.emplace_back(*model.spec, model.encoding, device, featurizers.size());
  FeatureRows rows;
  std::vector<float> log_times;
  std::vector<float> log_ratios;
  std::vector<std::size_t> by_device(model.devices.size());
  for (const std::size_t index : chosen) {
    const Sweep& sweep = table.sweeps[index];
    if (!sweep.vendor_us || sweep.timings.empty()) continue;
    ++by_device[sweep.device];
    ScorerInputs inputs;
    evaluators[sweep.device].set_problem(sweep.problem);
    featurizers[sweep.device].shared_features(evaluators[sweep.device].slots(), inputs);
    rows.push_back(std::move(inputs.shared));
    log_times.push_back(std::log(*sweep.vendor_us));
    log_ratios.push_back(log_times.back() - std::log(fastest(sweep.timings).time_us));
  }
  if (std::ranges::min(by_device) < min_vendor_problems || rows.front().empty()) return {};
  const Booster booster(rows);
  return {table.vendor, booster.fit(log_times), booster.fit(log_ratios)};
}

}  // namespace foretune
