// A worker is a process that compiles or runs candidates, so that one which crashes or hangs takes nothing else down.
#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "collector/rig.hpp"
#include "collector/worker/channel.hpp"
#include "collector/worker/process.hpp"

namespace foretune {

/// The program and arguments that reach `serve_as_worker`.
using WorkerCommand = std::vector<std::string>;

/// The worker's side. Returns the exit status.
int serve_as_worker();

/// The collector's side.
class Worker {
 public:
  Worker(const WorkerCommand& command, const Kernel& kernel);

  /// Throws again what the worker threw. Throws Fault, with no culprit, if it dies or is silent for `patience`.
  /// After a Fault the worker is of no more use.
  Document call(const Document& request, std::chrono::milliseconds patience);

 private:
  Worker(const WorkerCommand& command, std::pair<Descriptor, Descriptor> sockets);

  Process process_;
  Channel channel_;
};

}  // namespace foretune
