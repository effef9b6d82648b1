// Fits the rounds of a search into its limits, by what compiling and measuring have cost so far.
#pragma once

#include "collector/collector.hpp"
#include "collector/search/planner.hpp"

namespace foretune {

class Pace {
 public:
  /// `width` is the back end's `compile_width`, and `limits` are those of the whole search.
  Pace(std::size_t width, const CollectLimits& limits);

  /// Of a round that starts now, after `pairs_done` measurements, and must stay within `limits`.
  RoundSize next(const CollectLimits& limits, std::size_t pairs_done) const;
  /// A round whose measuring takes longer was planned on a wrong guess, and is cut short.
  double patience_seconds() const { return round_seconds_; }

  /// A round that compiles for longer need not wait for its slowest binaries.
  double compile_patience_seconds() const;

  void planned(double seconds, bool has_learnt);
  void compiled(std::size_t binaries, double seconds);
  void measured(std::size_t pairs, double seconds);

  /// What that much work would take, at the rates so far.
  double seconds_for(std::size_t binaries, std::size_t pairs) const;

 private:
  std::size_t width_;
  std::size_t all_pairs_;
  Deadline start_ = std::chrono::steady_clock::now();
  /// Infinite without a deadline.
  double round_seconds_;
  /// Of one turn of every compiler; of one pair; and of the last planning that learnt.
  double turn_seconds_ = 0, pair_seconds_ = 0, learning_seconds_ = 0;
  double all_planning_seconds_ = 0, last_compile_seconds_ = 0;
  std::size_t last_binaries_ = 0, last_pairs_ = 0;
};

}  // namespace foretune
