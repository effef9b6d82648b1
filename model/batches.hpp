#pragma once

#include "model/examples.hpp"
#include "predictor/base/random.hpp"

namespace foretune {

/// Some examples, laid out as dense arrays.
struct Batch {
  /// The decoder states of one depth. At depth 0 a parent is a problem, and there are no symbols.
  struct Depth {
    std::vector<std::int64_t> parents;
    std::vector<std::int64_t> problems;
    std::vector<std::int64_t> symbols;
  };

  std::size_t size = 0;
  std::vector<float> tokens;
  std::vector<Depth> depths;
  /// A row for each state, depth after depth, and a column for each symbol. The mask is added to the logits.
  std::vector<float> mask;
  std::vector<float> targets;

  /// The same number of candidates for each problem. Presence weighs each; it is 0 for those that fill a row.
  std::size_t candidates = 0;
  std::vector<float> features;
  std::vector<float> symbol_counts;
  std::vector<float> log_shares;
  std::vector<float> presence;
  /// 0 where there is none to learn.
  std::vector<float> doubts;
};

/// Goes through the examples in a new order each time round.
class Batches {
 public:
  /// The examples must outlive this.
  Batches(const Model& model, Part part, std::vector<const Example*> examples, const TrainSettings& settings);

  /// A batch holds only what this part learns from.
  Part part() const { return part_; }

  const Batch& next();

 private:
  void add_states(const std::vector<const Example*>& chosen);
  void add_candidates(const Example& example);
  void drop_tokens(float* tokens);

  Part part_;
  std::vector<const Example*> examples_;
  std::size_t symbol_count_;
  std::size_t parameter_count_;
  std::size_t feature_count_;
  std::vector<std::size_t> token_widths_;
  double dropout_;
  /// A less likely state is left out by chance, and counts the more when it is not.
  float sure_mass_;
  Random random_;
  std::vector<std::size_t> order_;
  Batch batch_;
};

}  // namespace foretune
