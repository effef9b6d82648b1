// Work on several cores, and reports of how far it has come.
#pragma once

#include <cmath>
#include <functional>
#include <mutex>
#include <numeric>

#include "predictor/base/parallel.hpp"

namespace foretune {

/// Called now and then with the fraction done and the recent loss.
using FitProgress = std::function<void(double, double)>;

inline FitProgress part_of(const FitProgress& whole, double from, double to) {
  return [=](double done, double loss) { whole(std::lerp(from, to, done), loss); };
}

/// Networks are trained side by side, each on one thread, so the result does not depend on the number of cores.
inline void side_by_side(std::size_t count, const FitProgress& progress,
                         const std::function<void(std::size_t, const FitProgress&)>& train_one) {
  std::mutex mutex;
  std::vector<double> done(count);
  in_parallel(count, [&](std::size_t i) {
    train_one(i, [&](double own, double loss) {
      const std::lock_guard lock(mutex);
      done[i] = own;
      progress(std::accumulate(done.begin(), done.end(), 0.0) / static_cast<double>(count), loss);
    });
  });
}

/// What `make(i)` gives for each i below `count`, in order, with the empty optionals left out.
template <typename Make>
auto gathered_in_parallel(std::size_t count, Make make) {
  std::vector<decltype(make(count))> made(count);
  in_parallel(count, [&](std::size_t i) { made[i] = make(i); });
  std::vector<typename decltype(make(count))::value_type> all;
  for (auto& item : made) {
    if (item) all.push_back(std::move(*item));
  }
  return all;
}

}  // namespace foretune
