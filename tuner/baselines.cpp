#include "tuner/baselines.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace foretune::tuner {
namespace {

// A configuration that did not run on a problem counts as this share there.
constexpr double missing_share = 0.25;
// Another word, or another device, is as far as this many deviations squared.
constexpr float mismatch_distance = 4;

float logarithm(const Value& value) {
  return value.kind() == Kind::word
             ? 0
             : static_cast<float>(std::copysign(std::log1p(std::abs(value.real())), value.real()));
}

}  // namespace

Baselines::Baselines(const Table& table, std::vector<std::size_t> pool) : table_(table), pool_(std::move(pool)) {
  for (std::size_t field = 0; field < table.spec->fields.size(); ++field) {
    double sum = 0;
    double squares = 0;
    for (const std::size_t i : pool_) {
      const double x = logarithm(table.sweeps[i].problem.values[field]);
      sum += x;
      squares += x * x;
    }
    const auto count = static_cast<double>(pool_.size());
    const double variance = squares / count - sum * sum / (count * count);
    scales_.push_back(variance > 1e-9 && !table.spec->fields[field].hidden ? static_cast<float>(1 / std::sqrt(variance))
                                                                           : 0);
  }
  std::vector<Neighbours::Point> points;
  timed_in_.resize(table.configurations.size());
  for (const std::size_t i : pool_) {
    const Sweep& sweep = table.sweeps[i];
    for (const Timing& timing : sweep.timings)
      timed_in_[timing.configuration].push_back(static_cast<std::uint32_t>(points.size()));
    points.push_back(coordinates(sweep));
    groups_.push_back(group_hash(*table.spec, sweep.problem, table.devices[sweep.device].name));
  }
  points_ = Neighbours(std::move(points));
  for (std::uint32_t device = 0; device < table.devices.size(); ++device) {
    const bool has_own =
        std::any_of(pool_.begin(), pool_.end(), [&](std::size_t i) { return table.sweeps[i].device == device; });
    fixed_.push_back(rank_fixed(has_own ? std::optional(device) : std::nullopt));
    ranks_.emplace_back(table.configurations.size());
    for (std::uint32_t rank = 0; rank < fixed_.back().size(); ++rank) ranks_.back()[fixed_.back()[rank]] = rank;
  }
}

std::vector<float> Baselines::coordinates(const Sweep& sweep) const {
  std::vector<float> point;
  for (std::size_t field = 0; field < scales_.size(); ++field)
    point.push_back(logarithm(sweep.problem.values[field]) * scales_[field]);
  return point;
}

std::vector<std::uint32_t> Baselines::rank_fixed(std::optional<std::uint32_t> device) const {
  std::vector<double> merit(table_.configurations.size());
  for (const std::size_t i : pool_) {
    const Sweep& sweep = table_.sweeps[i];
    if (device && sweep.device != *device) continue;
    if (sweep.timings.empty()) {
      ++merit[sweep.winner];
      continue;
    }
    const double best_us = fastest(sweep.timings).time_us;
    for (const Timing& timing : sweep.timings)
      merit[timing.configuration] += std::log(best_us / timing.time_us / missing_share);
  }
  std::vector<std::uint32_t> order(merit.size());
  std::iota(order.begin(), order.end(), 0U);
  std::stable_sort(order.begin(), order.end(), [&](std::uint32_t a, std::uint32_t b) { return merit[a] > merit[b]; });
  return order;
}

std::optional<std::uint32_t> Baselines::best_fixed(const Sweep& sweep, const Usable& usable) const {
  if (!sweep.timings.empty()) {
    const auto rank = [&](const Timing& timing) { return ranks_[sweep.device][timing.configuration]; };
    return std::ranges::min(sweep.timings, {}, rank).configuration;
  }
  const std::vector<std::uint32_t>& order = fixed_[sweep.device];
  const auto first = std::find_if(order.begin(), order.end(), usable);
  return first == order.end() ? std::nullopt : std::optional(*first);
}

float Baselines::distance(const Sweep& sweep, const std::vector<float>& point, std::size_t other) const {
  const Sweep& neighbour = table_.sweeps[pool_[other]];
  const Neighbours::Point& there = points_[other];
  float sum = neighbour.device == sweep.device ? 0 : mismatch_distance;
  for (std::size_t field = 0; field < point.size(); ++field) {
    const ProblemField& declared = table_.spec->fields[field];
    sum += (point[field] - there[field]) * (point[field] - there[field]);
    if (declared.kind == Kind::word && !declared.hidden &&
        neighbour.problem.values[field] != sweep.problem.values[field])
      sum += mismatch_distance;
  }
  return sum;
}

std::optional<std::uint32_t> Baselines::nearest(const Sweep& sweep, const Usable& usable) const {
  const std::vector<float> point = coordinates(sweep);
  const std::uint64_t group = group_hash(*table_.spec, sweep.problem, table_.devices[sweep.device].name);
  const auto distance_to = [&](std::size_t other) { return distance(sweep, point, other); };
  std::optional<std::uint32_t> choice;
  const auto take = [&](std::size_t other) {
    if (groups_[other] == group) return false;
    const Sweep& neighbour = table_.sweeps[pool_[other]];
    if (usable(neighbour.winner)) return (choice = neighbour.winner).has_value();
    std::vector<Timing> others = neighbour.timings;
    std::erase_if(others, [&](const Timing& timing) { return !usable(timing.configuration); });
    if (!others.empty()) choice = fastest(others).configuration;
    return choice.has_value();
  };
  // In a sparse table few problems share a configuration with this one, and it is quicker to go through only those.
  std::size_t sharing = 0;
  for (const Timing& timing : sweep.timings) sharing += timed_in_[timing.configuration].size();
  if (sweep.timings.empty() || sharing * sharing > 64 * pool_.size()) {
    points_.search(point, distance_to, take);
  } else {
    std::vector<std::pair<float, std::size_t>> candidates;
    for (const Timing& timing : sweep.timings) {
      for (const std::uint32_t other : timed_in_[timing.configuration])
        candidates.emplace_back(distance_to(other), other);
    }
    std::ranges::sort(candidates);
    for (std::size_t i = 0; i < candidates.size() && !take(candidates[i].second);) ++i;
  }
  return choice ? choice : best_fixed(sweep, usable);
}

}  // namespace foretune::tuner
