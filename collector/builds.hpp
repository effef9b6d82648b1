// Compiles a kernel's units for one architecture, in parallel workers that can be timed out. Needs no GPU.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "collector/worker/worker.hpp"
#include "kernels/compile/compiler.hpp"

namespace foretune {

struct BuildSettings {
  std::chrono::milliseconds timeout{120'000};
  /// 0 for one for each core.
  unsigned jobs = 0;
  /// Called with the units done and to do, from any thread but from one at a time.
  std::function<void(std::size_t, std::size_t)> progress = {};
};

struct Build {
  std::string label;
  /// Why there is no binary; `ok` if there is one.
  Measurement failure;
  FunctionFacts facts;
};

/// What one configuration needs on one problem.
struct BuiltCandidate {
  std::vector<const Build*> builds;
  std::vector<Resources> resources;
  /// `ok` if it can be run.
  Measurement failure;
};

class Builds {
 public:
  /// The kernel must outlive this.
  Builds(WorkerCommand command, const Kernel& kernel, std::int64_t architecture, BuildSettings settings);

  /// For the evaluator's problem. Throws InputError if a function's parameters do not match the spec's arguments.
  std::vector<BuiltCandidate> build(Evaluator& evaluator, std::span<const Configuration> candidates);

  std::int64_t architecture() const { return architecture_; }
  /// By label.
  const std::map<std::string, Build>& all() const { return builds_; }
  std::chrono::duration<double> time_spent() const { return time_spent_; }

 private:
  using Job = std::pair<Unit, Build*>;

  void compile_all(const std::vector<Job>& jobs);
  void compile_one(const Job& job, std::optional<Worker>& worker) const;

  WorkerCommand command_;
  const Kernel& kernel_;
  std::int64_t architecture_;
  BuildSettings settings_;
  std::map<std::string, Build> builds_;
  std::chrono::duration<double> time_spent_{0};
};

/// Compiles the set-up and the reference of the evaluator's problem. Throws InputError if they do not compile.
void compile_reference(const Kernel& kernel, Evaluator& evaluator, std::int64_t architecture);

}  // namespace foretune
