#include "collector/search/pace.hpp"

#include <algorithm>
#include <cmath>

namespace foretune {
namespace {

constexpr std::size_t usual_rounds = 8;
constexpr double part_for_compiling = 0.6;
constexpr double max_part_for_planning = 0.2;
// The first round is small, since nothing is known of the costs, and the next ones grow by no more than this.
constexpr std::size_t first_pairs = 96;
constexpr std::size_t max_growth = 8;
// With no deadline to weigh them by, a binary counts as this many measurements.
constexpr std::size_t pairs_per_binary = 8;
// A turn of the compilers starts only if this many would fit in what is left.
constexpr double turn_margin = 1.3;

std::size_t how_many(double seconds, double each, std::size_t most) {
  return seconds >= each * static_cast<double>(most) ? most : static_cast<std::size_t>(std::max(seconds / each, 0.0));
}

}  // namespace

Pace::Pace(std::size_t width, const CollectLimits& limits)
    : width_(width), all_pairs_(limits.pairs), round_seconds_(seconds_until(limits.deadline) / usual_rounds) {}

RoundSize Pace::next(const CollectLimits& limits, std::size_t pairs_done) const {
  // What is measured first is chosen blindly, so the first two rounds are half as large.
  const std::size_t part = all_pairs_ / (pairs_done < all_pairs_ / usual_rounds ? 2 * usual_rounds : usual_rounds) + 1;
  RoundSize size{std::min(part, limits.pairs - pairs_done), 0, true};
  size.binaries = std::max(width_, size.pairs / pairs_per_binary);
  if (limits.deadline == never) return size;
  if (last_pairs_ == 0) return {std::min(size.pairs, first_pairs), width_, true};

  const double left = seconds_until(limits.deadline);
  const double seconds = left < 1.5 * round_seconds_ ? left : round_seconds_;
  size.may_learn =
      all_planning_seconds_ <= max_part_for_planning * seconds_since(start_) && 3 * learning_seconds_ < left;
  if (width_ > 0) {
    const std::size_t most_turns = std::max<std::size_t>(max_growth * last_binaries_ / width_, max_growth);
    const std::size_t turns = how_many(part_for_compiling * seconds, turn_seconds_, most_turns);
    size.binaries = turn_margin * turn_seconds_ < left ? width_ * std::max<std::size_t>(turns, 1) : 0;
  }
  const double for_measuring = seconds - std::min(last_compile_seconds_, part_for_compiling * seconds);
  const std::size_t most_pairs = std::min(size.pairs, std::max(max_growth * last_pairs_, first_pairs));
  size.pairs = std::max<std::size_t>(how_many(for_measuring, pair_seconds_, most_pairs), 1);
  return size;
}

double Pace::compile_patience_seconds() const { return part_for_compiling * round_seconds_; }

void Pace::planned(double seconds, bool has_learnt) {
  all_planning_seconds_ += seconds;
  if (has_learnt) learning_seconds_ = seconds;
}

// Binaries from the cache take no time, and say nothing about the next ones, so the rate falls only by degrees.
void Pace::compiled(std::size_t binaries, double seconds) {
  last_binaries_ = binaries;
  last_compile_seconds_ = seconds;
  if (binaries == 0) return;
  const double turns = std::ceil(static_cast<double>(binaries) / static_cast<double>(width_));
  turn_seconds_ = std::max(seconds / turns, turn_seconds_ / 2);
}

void Pace::measured(std::size_t pairs, double seconds) {
  if (pairs == 0) return;
  last_pairs_ = pairs;
  pair_seconds_ = seconds / static_cast<double>(pairs);
}

double Pace::seconds_for(std::size_t binaries, std::size_t pairs) const {
  const double turns = binaries == 0 ? 0 : std::ceil(static_cast<double>(binaries) / static_cast<double>(width_));
  return turns * turn_seconds_ + static_cast<double>(pairs) * pair_seconds_;
}

}  // namespace foretune
