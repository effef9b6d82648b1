// What chooses the next round of a guided search.
#pragma once

#include <memory>
#include <set>
#include <vector>

#include "collector/ledger.hpp"
#include "collector/search/choices.hpp"
#include "predictor/model.hpp"

namespace foretune {

/// One problem of a search.
struct Subject {
  const ListedProblem* problem;
  Measured measured;
  std::size_t visits = 0;
  /// Nothing more can be measured on it.
  bool is_closed = false;
  bool is_complete = false;
};

struct Findings {
  std::vector<Subject> subjects;
  /// Those that failed in a way that keeps them from ever being predicted.
  std::set<Configuration> condemned;
  /// Those that took too long to compile for this budget. Nothing is stored of them.
  std::set<Configuration> dropped;

  bool is_untried(const Subject& subject, const Configuration& configuration) const {
    return !subject.measured.contains(configuration) && !condemned.contains(configuration) &&
           !dropped.contains(configuration);
  }
  /// Up to `count` that ran, the fastest first.
  std::vector<Configuration> fastest(const Subject& subject, std::size_t count) const;
  /// Infinite for one that failed.
  static double time_of(const Measurement& measurement);
};

/// What to measure on one problem.
struct Visit {
  struct Wish {
    Configuration configuration;
    std::vector<BinaryKey> missing = {};
  };

  Subject* subject;
  std::shared_ptr<Choices> choices;
  /// The most wanted first. They are untried and distinct, and there is none only if nothing is left to try.
  std::vector<Wish> wishes = {};
  /// How many of them to measure.
  std::size_t count = 0;
};

struct RoundSize {
  std::size_t pairs;
  /// How many may be compiled.
  std::size_t binaries;
  /// Whether there is time to learn from the latest measurements.
  bool may_learn;
};

class SearchPlanner {
 public:
  virtual ~SearchPlanner() = default;
  /// How many subjects it wants for such a round, given the choices of one.
  virtual std::size_t subjects_for(const RoundSize& size, const Choices& example) const = 0;
  /// Fills in the wishes and their count.
  virtual void plan(std::vector<Visit>& visits, const RoundSize& size) = 0;
};

/// For a few problems: a Gaussian process for each looks for its optimum. The arguments must outlive the planner.
std::unique_ptr<SearchPlanner> depth_planner(const Backend& backend, const Findings& findings, std::uint64_t seed);
/// For many: scorers learn from all of them, and name contenders for the next. `earlier` may be null.
std::unique_ptr<SearchPlanner> breadth_planner(const Backend& backend, const Findings& findings, const Model* earlier,
                                               std::uint64_t seed);

/// Chooses up to `binaries` of those that the wishes lack, by the votes of all the visits. Each visit is left with its
/// first `count` wishes that need no others.
void elect_binaries(std::vector<Visit>& visits, std::size_t binaries);

}  // namespace foretune
