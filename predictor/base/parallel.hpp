#pragma once

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <future>

#include <vector>

namespace foretune {

/// Those that this process may use, which under a batch scheduler are fewer than the machine's.
inline std::size_t usable_cores() {
  cpu_set_t cores;
  return ::sched_getaffinity(0, sizeof cores, &cores) == 0 ? static_cast<std::size_t>(CPU_COUNT(&cores)) : 1;
}

/// Calls `work(i)` for each i below `count`, in up to `thread_count` new threads. If any throws, so does this, with the
/// error of the lowest i.
template <typename Work>
void in_parallel(std::size_t count, Work work, std::size_t thread_count = usable_cores()) {
  std::atomic<std::size_t> next = 0;
  std::vector<std::exception_ptr> errors(count);
  std::vector<std::future<void>> threads(std::min(thread_count, count));
  for (std::future<void>& thread : threads) {
    thread = std::async(std::launch::async, [&] {
      for (std::size_t i = next++; i < count; i = next++) {
        try {
          work(i);
        } catch (...) {
          errors[i] = std::current_exception();
          next = count;
        }
      }
    });
  }
  threads.clear();
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

}  // namespace foretune
