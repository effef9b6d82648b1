// Extremely randomised trees (Geurts, Ernst and Wehenkel, 2006) over a table of winners. They remember what won on
// neighbouring problems, which a decoder smooths away, so they are polled beside the decoders.
#pragma once

#include <map>

#include "model/training_set.hpp"
#include "predictor/base/random.hpp"
#include "predictor/model.hpp"

namespace foretune {

class Forest {
 public:
  /// The model is whole but for its weights. The training must outlive the forest.
  Forest(const Model& model, const TrainingSet& training, std::uint64_t seed);

  /// Adds `weight` in all to the winners of the problems that share a leaf with this one.
  void vote(std::span<const float> tokens, double weight, std::map<Configuration, double>& votes) const;

 private:
  /// A threshold on the sum of two inputs, which may be the same one. The sum of two logarithms stands for a product.
  struct Cut {
    std::size_t first = 0;
    std::size_t second = 0;
    float threshold = 0;

    float value(const float* tokens) const { return tokens[first] + tokens[second]; }
  };
  struct Vertex {
    /// Its examples, in `members_`.
    std::size_t begin;
    std::size_t end;
    Cut cut;
    /// The child below the threshold, which the other follows. 0 for a leaf.
    std::size_t low = 0;
  };

  const float* tokens_of(std::uint32_t example) const { return &tokens_[example * starts_.back()]; }
  const Configuration& winner_of(std::uint32_t example) const;
  std::optional<Cut> random_cut(std::span<const std::uint32_t> examples, Random& random) const;
  double purity_after(const Cut& cut, std::span<const std::uint32_t> examples) const;
  void split(std::size_t vertex, Random& random);

  const TrainingSet& training_;
  const Spec& spec_;
  Symbols symbols_;
  /// Where each token starts in a example's row of `tokens_`, and where the row ends.
  std::vector<std::size_t> starts_ = {0};
  std::vector<float> tokens_;
  std::vector<std::uint32_t> members_;
  /// The roots come first.
  std::vector<Vertex> vertices_;
};

}  // namespace foretune
