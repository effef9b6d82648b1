#include "predictor/space/census.hpp"

#include <numeric>

#include "predictor/space/enumerate.hpp"

namespace foretune {
namespace {

constexpr int paths = 10'000;

class Counter {
 public:
  explicit Counter(Evaluator& evaluator)
      : evaluator_(evaluator), spec_(evaluator.spec()), in_condition_(spec_.program.size()) {
    for (const Parameter& parameter : spec_.parameters) in_condition_[parameter.when] = true;
    for (auto node = static_cast<Node>(in_condition_.size()); node-- > 0;) {
      const Instruction& step = spec_.program[node].instruction;
      if (in_condition_[node]) in_condition_[step.a] = in_condition_[step.b] = in_condition_[step.c] = true;
    }
  }

  // How many ways there are to set the parameters from `level` on. Only a parameter that decides whether another
  // applies has to be gone through.
  double completions(std::size_t level) {
    if (level == spec_.parameters.size()) return 1;
    double count = 0;
    any_value(evaluator_, level, [&](std::uint16_t value) {
      budget_.spend(spec_);
      evaluator_.set_parameter(level, value);
      const bool stands_for_all = value != absent && !in_condition_[spec_.parameters[level].node];
      count += completions(level + 1) * static_cast<double>(stands_for_all ? spec_.parameters[level].values.size() : 1);
      return stands_for_all;
    });
    return count;
  }

  void blame(std::size_t level, std::vector<double>& removed) {
    if (level == spec_.parameters.size()) return;
    any_value(evaluator_, level, [&](std::uint16_t value) {
      budget_.spend(spec_);
      if (const Rule* rule = try_parameter(evaluator_, level, value)) {
        removed[rule - spec_.rules.data()] += completions(level + 1);
      } else {
        blame(level + 1, removed);
      }
      return false;
    });
  }

  // Knuth's estimate of a tree's size: one random path, on which each node stands for all its valid siblings.
  // Returns the path's estimate of how many are valid.
  double blame_along_a_path(double weight, Random& random, std::vector<double>& removed) {
    budget_ = {};
    for (std::size_t level = 0; level < spec_.parameters.size(); ++level) {
      Configuration valid;
      any_value(evaluator_, level, [&](std::uint16_t value) {
        if (const Rule* rule = try_parameter(evaluator_, level, value)) {
          removed[rule - spec_.rules.data()] += weight * completions(level + 1);
        } else {
          valid.push_back(value);
        }
        return false;
      });
      if (valid.empty()) return 0;
      weight *= static_cast<double>(valid.size());
      evaluator_.set_parameter(level, valid[random.index(valid.size())]);
    }
    return weight;
  }

 private:
  Evaluator& evaluator_;
  const Spec& spec_;
  std::vector<bool> in_condition_;
  SearchBudget budget_;
};

}  // namespace

Census take_census(Evaluator& evaluator) {
  Counter counter(evaluator);
  Census census{counter.completions(0), std::vector<double>(evaluator.spec().rules.size())};
  if (const Rule* rule = evaluator.broken_rule(0)) {
    census.removed[rule - evaluator.spec().rules.data()] = census.combinations;
  } else {
    counter.blame(0, census.removed);
  }
  census.valid = census.combinations - std::reduce(census.removed.begin(), census.removed.end());
  return census;
}

Census estimate_census(Evaluator& evaluator, Random& random) {
  if (evaluator.broken_rule(0) != nullptr) return take_census(evaluator);
  Counter counter(evaluator);
  Census census{counter.completions(0), std::vector<double>(evaluator.spec().rules.size())};
  for (int path = 0; path < paths; ++path)
    census.valid += counter.blame_along_a_path(1.0 / paths, random, census.removed);
  return census;
}

}  // namespace foretune
