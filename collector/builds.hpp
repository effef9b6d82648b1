// Compiles a kernel's units for one architecture, in parallel workers that can be timed out. Needs no GPU.
#pragma once

#include <chrono>
#include <cmath>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "collector/worker/worker.hpp"
#include "kernels/compile/compiler.hpp"

namespace foretune {

struct BuildSettings {
  std::chrono::milliseconds timeout{120'000};
  /// 0 for one for each core.
  std::size_t jobs = 0;
  Monitor monitor = {};
  WorkerCommand worker = own_worker();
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

/// The hash of a label.
using BinaryKey = std::size_t;
using ProblemAndConfiguration = std::pair<Problem, Configuration>;

class Builds {
 public:
  /// The kernel must outlive this.
  Builds(const Kernel& kernel, std::int64_t architecture, BuildSettings settings);

  /// For the evaluator's problem. Throws InputError if a function's parameters do not match the spec's arguments,
  /// and OutOfTime if the deadline passes before all are compiled.
  std::vector<BuiltCandidate> build(Evaluator& evaluator, std::span<const Configuration> candidates);

  /// Compiles for many problems at once, which keeps every core busy where each problem needs only a few binaries.
  /// It stops at the deadline. `with_references` adds what verifies the pairs.
  void build_ahead(const Device& device, std::span<const ProblemAndConfiguration> pairs, bool with_references = false);
  void set_deadline(Deadline deadline) { deadline_ = deadline; }
  /// `build_ahead` drops a candidate's binary that takes longer than this, and far longer than most of the others.
  void set_patience(double seconds) { patience_seconds_ = seconds; }

  /// The binaries that the evaluator's configuration still lacks.
  std::vector<BinaryKey> missing(const Evaluator& evaluator) const;
  /// How many binaries it takes to keep every compiler busy.
  std::size_t width() const;

  /// By label.
  const std::map<std::string, Build>& all() const { return builds_; }

 private:
  using Job = std::pair<Unit, Build*>;

  const Build& find_or_queue(Unit unit, std::vector<Job>& jobs);
  /// The binaries in `spared` are never dropped for being slow.
  bool compile_all(const std::vector<Job>& jobs, double patience_seconds, const std::set<const Build*>& spared = {});
  std::vector<std::vector<Job>> batches_of(const std::vector<Job>& jobs) const;
  void compile_batch(std::span<const Job> batch, const WorkerCommand& command, std::optional<Worker>& worker,
                     const std::function<bool()>& is_unwanted) const;
  std::size_t compilers() const;

  const Kernel& kernel_;
  std::int64_t architecture_;
  BuildSettings settings_;
  Deadline deadline_ = never;
  double patience_seconds_ = INFINITY;
  std::map<std::string, Build> builds_;
  /// Those whose parameters have not yet been compared with the spec's arguments.
  std::set<const Build*> unchecked_;
};

/// Compiles the set-up and the reference of the evaluator's problem. Throws InputError if they do not compile.
void compile_reference(const Kernel& kernel, Evaluator& evaluator, std::int64_t architecture);

}  // namespace foretune
