#pragma once

#include <numeric>

#include "predictor/base/random.hpp"

namespace foretune {

/// Goes through the numbers below a count for ever, in a new order each time round.
class Shuffled {
 public:
  Shuffled(std::size_t count, std::uint64_t seed) : count_(count), random_(seed) {}

  std::size_t next() {
    if (left_.empty()) {
      left_.resize(count_);
      std::iota(left_.begin(), left_.end(), std::size_t{0});
      random_.shuffle(left_);
    }
    const std::size_t number = left_.back();
    left_.pop_back();
    return number;
  }

 private:
  std::size_t count_;
  Random random_;
  std::vector<std::size_t> left_;
};

}  // namespace foretune
