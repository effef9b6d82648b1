#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "datasets/table.hpp"
#include "tuner/neighbours.hpp"

namespace foretune::tuner {

/// Chooses configurations from a pool of measured problems, with no model. Problems of the pool that differ from the
/// one asked about only in batch size are not its neighbours.
class Baselines {
 public:
  /// Whether a configuration, by its position in the table, can be used for the problem in hand.
  using Usable = std::function<bool(std::uint32_t)>;

  /// The table must outlive this.
  Baselines(const Table& table, std::vector<std::size_t> pool);

  std::optional<std::uint32_t> best_fixed(const Sweep& sweep, const Usable& usable) const;
  std::optional<std::uint32_t> nearest(const Sweep& sweep, const Usable& usable) const;

 private:
  std::vector<float> coordinates(const Sweep& sweep) const;
  float distance(const Sweep& sweep, const std::vector<float>& point, std::size_t other) const;
  std::vector<std::uint32_t> rank_fixed(std::optional<std::uint32_t> device) const;

  const Table& table_;
  std::vector<std::size_t> pool_;
  /// For each field, one over the spread of its logarithm.
  std::vector<float> scales_;
  Neighbours points_;
  /// For each configuration, the positions in the pool of the sweeps that timed it.
  std::vector<std::vector<std::uint32_t>> timed_in_;
  std::vector<std::uint64_t> groups_;
  /// For each device, best first.
  std::vector<std::vector<std::uint32_t>> fixed_;
  /// For each device, each configuration's position in that order.
  std::vector<std::vector<std::uint32_t>> ranks_;
};

}  // namespace foretune::tuner
