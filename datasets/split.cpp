#include "datasets/split.hpp"

#include <set>

#include "predictor/base/random.hpp"

namespace foretune {

double split_position(std::uint64_t group) { return Random(group).uniform(); }

std::vector<std::size_t> training_sweeps(const Table& table, double holdout) {
  const auto group_of = [&](const Sweep& sweep) {
    return group_hash(*table.spec, sweep.problem, table.devices[sweep.device].name);
  };
  std::set<std::uint64_t> test_groups;
  for (const Sweep& sweep : table.sweeps) {
    if (sweep.is_test) test_groups.insert(group_of(sweep));
  }
  std::vector<std::size_t> chosen;
  for (std::size_t i = 0; i < table.sweeps.size(); ++i) {
    const std::uint64_t group = group_of(table.sweeps[i]);
    if (!test_groups.contains(group) && split_position(group) >= holdout) chosen.push_back(i);
  }
  return chosen;
}

}  // namespace foretune
