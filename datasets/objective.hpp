// What a series measures. Everything that learns or compares works on a cost, of which less is better.
#pragma once

#include <string>

namespace foretune {

struct NamedObjective {
  std::string name = "time";
  /// Empty if the name says it, as in "GB/s".
  std::string unit = "us";
  bool is_maximised = false;

  bool is_time() const { return *this == NamedObjective{}; }
  /// A value is stored as its cost: itself, or its reciprocal if it is maximised. A ratio of two costs is then a share
  /// of the optimum for every objective.
  double cost_of(double value) const { return is_maximised ? 1 / value : value; }
  double value_of(double cost) const;
  /// "time (us)" or "GB/s".
  std::string label() const { return unit.empty() ? name : name + " (" + unit + ')'; }

  friend bool operator==(const NamedObjective&, const NamedObjective&) = default;
};

/// An imported series has no timer, so `Series::timer` says what it holds: winners, or the values of an objective.
inline constexpr const char* imported_winners = "imported winners";
std::string imported_timer(const NamedObjective& objective);
NamedObjective objective_of(const std::string& timer);

}  // namespace foretune
