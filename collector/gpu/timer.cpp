#include "collector/gpu/timer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <thread>

namespace foretune {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr std::size_t trials_per_graph = 512;
constexpr int max_attempts = 3;
// An idle GPU lowers its clocks.
constexpr auto max_idle = 500ms;
constexpr auto warm_up_time = 30ms;

Outcome outcome_of(CUresult result) {
  const bool bad_address = result == CUDA_ERROR_ILLEGAL_ADDRESS || result == CUDA_ERROR_INVALID_ADDRESS_SPACE;
  return bad_address ? Outcome::out_of_bounds : result == CUDA_ERROR_LAUNCH_TIMEOUT ? Outcome::timeout : Outcome::crash;
}

}  // namespace

Timer::Timer(const Harness& harness, const RigSettings& settings, std::function<void()> heartbeat, bool one_by_one)
    : harness_(harness),
      settings_(settings),
      heartbeat_(std::move(heartbeat)),
      one_by_one_(one_by_one),
      tracing_(settings.use_events ? nullptr : Tracing::start()),
      progress_(make_pinned(sizeof(std::uint32_t))) {
  if (tracing_) {  // CUPTI may start and yet record nothing
    const auto turn = harness_.take_turn();
    harness_.flush(false);
    harness_.synchronize();
    if (tracing_->take().activity.empty()) tracing_.reset();
  }
  while (!tracing_ && events_.size() < 2 * trials_per_graph) events_.push_back(make_event());
}

void Timer::warm_up() {
  for (const auto start = Clock::now(); Clock::now() - start < warm_up_time; harness_.synchronize()) {
    for (int i = 0; i < 32; ++i) harness_.flush(true);
  }
}

void Timer::enqueue(const Trial& trial, std::size_t index) {
  const auto record = [&](std::size_t which) {
    if (tracing_) return;
    check(cuda().cuEventRecordWithFlags(events_[index % trials_per_graph * 2 + which].get(), harness_.stream(),
                                        one_by_one_ ? CU_EVENT_RECORD_DEFAULT : CU_EVENT_RECORD_EXTERNAL),
          "recording an event");
  };
  try {
    harness_.begin(address_of(progress_.get()), static_cast<std::uint32_t>(index));
    if (settings_.cache == CacheState::warm) {
      if (trial.before) trial.before();
      trial.run();
    }
    if (trial.before) trial.before();
    harness_.flush(settings_.cache == CacheState::cold);
    record(0);
    trial.run();
    record(1);
    if (trial.after) trial.after();
  } catch (const CudaError& error) {
    throw Fault(index, Outcome::launch_error, error.what());
  } catch (const LaunchFailure& error) {
    throw Fault(index, Outcome::launch_error, error.what());
  }
}

void Timer::wait() {
  const auto progress = [&] { return *static_cast<volatile std::uint32_t*>(progress_.get()); };
  std::uint32_t trial = progress();
  auto trial_start = Clock::now();
  for (;;) {
    const CUresult state = cuda().cuStreamQuery(harness_.stream());
    if (state == CUDA_SUCCESS) return;
    if (state != CUDA_ERROR_NOT_READY)
      throw Fault(progress(), outcome_of(state), CudaError(state, "the kernel faulted").what());
    if (progress() != trial) {
      trial = progress();
      trial_start = Clock::now();
    }
    if (Clock::now() - trial_start > settings_.timeout) {
      throw Fault(trial, Outcome::timeout, fmt::format("still running after {} ms", settings_.timeout.count()));
    }
    if (heartbeat_) heartbeat_();
    std::this_thread::sleep_for(100us);
  }
}

void Timer::run_graph(OwnedGraph& graph, std::size_t first) {
  *static_cast<std::uint32_t*>(progress_.get()) = static_cast<std::uint32_t>(first);
  if (const CUresult result = cuda().cuGraphLaunch(graph.get(), harness_.stream()); result != CUDA_SUCCESS)
    throw Fault(std::nullopt, Outcome::launch_error, CudaError(result, "launching a graph").what());
  try {
    wait();
  } catch (const Fault&) {
    static_cast<void>(graph.release());  // destroying it could wait for a kernel that never ends
    throw;
  }
}

std::vector<double> Timer::time_together(std::span<const Trial> trials, std::size_t first) {
  const auto enqueue_all = [&] {
    for (std::size_t i = 0; i < trials.size(); ++i) enqueue(trials[i], first + i);
  };
  OwnedGraph graph;
  try {
    if (!one_by_one_) graph = capture_graph(harness_.stream(), enqueue_all);
  } catch (const CudaError& error) {
    throw Fault(std::nullopt, Outcome::launch_error, error.what());
  }
  for (int attempt = 0; attempt < max_attempts; ++attempt) {
    {
      const auto turn = harness_.take_turn();
      if (harness_.turns().time_idle() > max_idle) warm_up();
      harness_.synchronize();
      if (tracing_) tracing_->take();
      one_by_one_ ? enqueue_all() : run_graph(graph, first);
      harness_.synchronize();
      harness_.turns().note_busy();
    }

    Trace trace = tracing_ ? tracing_->take() : Trace();
    std::vector<double> times = timed_spans_us(std::move(trace.activity), !one_by_one_);
    for (std::size_t i = 0; !tracing_ && i < trials.size(); ++i) {
      float elapsed_ms = 0;
      check(cuda().cuEventElapsedTime(&elapsed_ms, events_[2 * i].get(), events_[2 * i + 1].get()), "reading events");
      times.push_back(1000.0 * elapsed_ms);
    }
    if (trace.dropped == 0 && times.size() == trials.size()) return times;
    dropped_records_ += std::max<std::size_t>(trace.dropped, 1);
  }
  throw Error("CUPTI keeps losing records; try --timer events");
}

std::vector<double> Timer::time(std::span<const Trial> trials) {
  std::vector<double> times;
  for (std::size_t first = 0; first < trials.size(); first += trials_per_graph) {
    const std::vector<double> part =
        time_together(trials.subspan(first, std::min(trials_per_graph, trials.size() - first)), first);
    times.insert(times.end(), part.begin(), part.end());
  }
  return times;
}

}  // namespace foretune
