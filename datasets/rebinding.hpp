// Decides which measurements taken with one spec still describe another.
#pragma once

#include <cstdint>
#include <map>
#include <utility>

#include "datasets/store/store.hpp"
#include "predictor/spec/fingerprint.hpp"

namespace foretune {

class Rebinding {
 public:
  /// `parameters` are the store's configurations. All arguments but the device must outlive the rebinding.
  Rebinding(const Spec& then, const Spec& now, const Device& device, const std::map<Id, Record>& parameters);

  /// False if the new spec has no such problem.
  bool set_problem(const Record& fields);
  const Problem& problem() const { return problem_; }
  /// Whether the new spec allows the configuration on that problem, and gives it the same fingerprint.
  bool carries_over(Id configuration_id);
  /// Whether a complete sweep stays complete, if this many of its measurements carry over.
  bool covers_problem(std::size_t carried);
  /// The same for an imported sweep, complete or not, if the new spec has rules or launches by which to tell.
  std::optional<bool> covers_imported_problem(std::size_t carried);

  /// One that carries over, as the new spec has it.
  const Configuration& configuration(Id id) const { return configurations_.at(id).second; }

 private:
  SpecChange change_;
  Problem problem_;
  std::map<Id, std::pair<Configuration, Configuration>> configurations_;
};

/// The position in `now` of the launch that has the same function as a launch of `then`; past the end if none has.
std::uint32_t same_launch(const Spec& then, std::uint32_t launch, const Spec& now);

}  // namespace foretune
