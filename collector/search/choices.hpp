#pragma once

#include <optional>
#include <vector>

#include "collector/backend.hpp"
#include "predictor/base/random.hpp"

namespace foretune {

/// The configurations that can be measured on one problem. They are listed only if they are few, or were recorded.
class Choices {
 public:
  /// The spec must outlive this.
  Choices(const Spec& spec, const Device& device, const Problem& problem, std::optional<RecordedSweep> recorded);

  /// Sorted.
  const std::optional<std::vector<Configuration>>& listed() const { return listed_; }
  /// How many measurements make a complete sweep, if that is known.
  std::optional<std::size_t> complete_size() const;
  bool allows(const Configuration& configuration);
  /// The spec's default, if it is one of them.
  std::optional<Configuration> fallback();

  /// These three may give fewer than were asked for, and the same one twice.
  std::vector<Configuration> draw(std::size_t count, Random& random);
  /// Each differs from one of `parents` in a few parameters.
  std::vector<Configuration> mutants(const std::vector<Configuration>& parents, std::size_t count, Random& random);
  /// Each differs in one parameter, and in later ones only where the rules demand it.
  std::vector<Configuration> neighbours(const Configuration& centre, Random& random);

  /// What the back end still has to compile for one of them.
  std::vector<BinaryKey> missing_binaries(const Configuration& configuration, const Backend& backend);

 private:
  void add_nearest(const Configuration& wanted, Random& random, std::vector<Configuration>& found);

  Evaluator evaluator_;
  std::optional<std::vector<Configuration>> listed_;
  bool is_whole_ = true;
};

}  // namespace foretune
