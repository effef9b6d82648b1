#include "kernels/launch/background.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "predictor/base/parallel.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

class CompileQueue {
 public:
  static CompileQueue& instance() {
    static auto* queue = new CompileQueue;  // never destroyed, since its threads are detached
    return *queue;
  }

  std::shared_future<void> add(std::string key, std::function<void()> work) {
    const std::lock_guard lock(mutex_);
    if (const auto known = results_.find(key); known != results_.end()) return known->second;
    if (threads_ == 0 || threads_ + 1 < usable_cores()) {
      std::thread([this] { serve(); }).detach();
      ++threads_;
    }
    Job& job = jobs_.emplace_back(Job{std::move(key), std::packaged_task<void()>(std::move(work))});
    return results_[job.key] = job.task.get_future().share();
  }

  void wait(bool drops_queued) {
    std::unique_lock lock(mutex_);
    for (; drops_queued && !jobs_.empty(); jobs_.pop_back()) results_.erase(jobs_.back().key);
    idle_.wait(lock, [&] { return threads_ == 0; });
  }

 private:
  struct Job {
    std::string key;
    std::packaged_task<void()> task;
  };

  void serve() {
    // On Linux each thread has its own. With the lowest priority, a busy machine would hold up the program's exit.
    constexpr int niceness = 5;
    ::setpriority(PRIO_PROCESS, ::gettid(), ::getpriority(PRIO_PROCESS, ::gettid()) + niceness);
    std::unique_lock lock(mutex_);
    while (!jobs_.empty()) {
      Job job = std::move(jobs_.front());
      jobs_.pop_front();
      lock.unlock();
      job.task();
      lock.lock();
      results_.erase(job.key);
    }
    --threads_;
    idle_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable idle_;
  std::deque<Job> jobs_;
  /// Of the jobs that are queued or running.
  std::map<std::string, std::shared_future<void>> results_;
  std::size_t threads_ = 0;
};

}  // namespace

std::shared_future<void> compile_in_background(const SourceFile& source, const Unit& unit, std::int64_t architecture) {
  return CompileQueue::instance().add(concat(architecture, source.hash(), unit.label()),
                                      [&source, unit, architecture] { compile(source, unit, architecture); });
}

void wait_for_background(bool drops_queued) { CompileQueue::instance().wait(drops_queued); }

}  // namespace foretune
