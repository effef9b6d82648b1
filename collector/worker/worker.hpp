// A worker is a process that compiles or runs candidates, so that one which crashes or hangs takes nothing else down.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "collector/rig.hpp"
#include "collector/worker/channel.hpp"
#include "foretune/monitor.hpp"
#include "kernels/compile/process.hpp"
#include "predictor/base/clock.hpp"

namespace foretune {

/// The program and its arguments.
using WorkerCommand = std::vector<std::string>;
/// `foretune worker`, which calls `serve_as_worker` with `gpu_rig`.
WorkerCommand own_worker();

using RigMaker = std::function<std::unique_ptr<Rig>(const Kernel&, const RigSettings&, std::function<void()>)>;
/// The worker's side. Returns the exit status.
int serve_as_worker(RigMaker make_rig);
/// What `work` returns, or what it throws in the form that `Worker::call` throws again.
Document answer_or_failure(const std::function<Document()>& work);

/// A deadline passed, and the work in hand was dropped. No candidate is to blame.
class OutOfTime : public Error {
 public:
  OutOfTime() : Error("the budget is spent") {}
};

/// The collector's side.
class Worker {
 public:
  explicit Worker(const WorkerCommand& command);
  /// One that has loaded the kernel.
  Worker(const WorkerCommand& command, const Kernel& kernel);

  /// Throws again what the worker threw. Throws Fault, with no culprit, if it dies or is silent for `patience`.
  /// After a Fault the worker is of no more use. Its notes and progress go to `monitor`.
  Document call(const Document& request, std::chrono::milliseconds patience, const Monitor& monitor = {});
  /// A call that is still running then stops the worker, and throws OutOfTime.
  void set_deadline(Deadline deadline) { deadline_ = deadline; }
  /// So does one for which this becomes true. It is asked many times a second.
  void give_up_when(std::function<bool()> is_unwanted) { is_unwanted_ = std::move(is_unwanted); }

 private:
  Worker(const WorkerCommand& command, std::pair<Descriptor, Descriptor> sockets, Process::Interrupts interrupts);

  /// Returns what is left of the patience.
  std::chrono::milliseconds wait_while_wanted(std::chrono::milliseconds patience);

  Process process_;
  Channel channel_;
  Deadline deadline_ = never;
  std::function<bool()> is_unwanted_;
};

}  // namespace foretune
