// One problem on the GPU: its inputs, the reference's outputs, and the means to run and judge candidates on them.
#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "collector/gpu/guarded_memory.hpp"
#include "collector/gpu/timer.hpp"
#include "kernels/hooks.hpp"
#include "kernels/launch/plan.hpp"
#include "kernels/peer.hpp"

namespace foretune {

class Workload {
 public:
  /// Something that computes the outputs: a configuration, or a peer. Valid while its workload lives.
  struct Candidate {
    std::function<void()> run;
    /// If given, moves the results into the output buffers, untimed.
    std::function<void()> deliver;
    std::vector<harness::Region> regions;
    /// The argument that each region is.
    std::vector<std::size_t> arguments;
  };
  struct Judgement {
    Measurement measurement;
    /// The largest difference from the reference, relative to the size of the expected element and the typical one.
    double error = 0;
  };

  /// The harness and the kernel must outlive the workload.
  /// A launcher stands in for the spec's launches. Each `draw` has other random inputs.
  Workload(Harness& harness, const Kernel& kernel, ListedProblem problem, Launcher launcher = {},
           std::uint64_t draw = 0);

  /// Why the expected outputs could not tell a wrong result from a right one; empty if they can. `redraws` also
  /// computes them from other inputs, which costs as much as a second workload.
  std::string why_unverifiable(bool redraws) const;

  /// Throws CompileError or CudaError if the configuration cannot be loaded.
  Candidate candidate(const Configuration& configuration);
  Candidate candidate(const Peer& peer) const;

  /// Runs and times each once, from poisoned outputs, and checks them. Throws Fault.
  std::vector<Judgement> verify(Timer& timer, std::span<const Candidate> candidates);
  /// Throws Fault, naming `position`, if the candidate writes what is not its own.
  void run_untimed(const Candidate& candidate, std::size_t position) const;
  Trial trial(const Candidate& candidate) const;

  /// Of a prepared buffer, that of the default configuration.
  CUdeviceptr address(std::string_view buffer) const;
  const Operand& operand() const { return operand_; }
  const Evaluator& evaluator() const { return evaluator_; }

 private:
  struct Output {
    std::size_t argument;
    GuardedMemory expected;
    GuardedMemory initial;
    DeviceMemory sums;
    harness::Region region;
  };

  void make_buffers();
  GuardedMemory allocate(std::size_t argument) const;
  void fill(std::size_t argument, const GuardedMemory& memory) const;
  const std::map<std::size_t, GuardedMemory>& prepared_buffers();
  std::vector<CUdeviceptr> addresses(Candidate& candidate);
  Candidate called(const std::function<void(const foretune::Candidate&)>& function);
  Candidate planned(const std::vector<LaunchSpec>& launches);
  void run_host_reference();
  void compute_expected();
  std::uint64_t checksum() const;
  std::uint64_t checksum(std::span<const GuardedMemory* const> buffers) const;
  Judgement judge(const Candidate& candidate, const harness::Verdict& verdict) const;

  Harness& harness_;
  const Kernel& kernel_;
  ListedProblem problem_;
  Launcher launcher_;
  Operand operand_;
  std::uint64_t seed_;
  Evaluator evaluator_;
  /// By argument. Prepared buffers are kept for each value of the prepared parameters.
  std::map<std::size_t, GuardedMemory> buffers_;
  std::map<std::vector<Slot>, std::map<std::size_t, GuardedMemory>> prepared_;
  std::vector<Slot> first_layout_;
  /// Workspace and counters, the largest last. Earlier candidates go on using the smaller ones.
  std::map<std::size_t, std::list<GuardedMemory>> scratch_;
  std::vector<Output> outputs_;
  /// Not a local of `verify`: freeing it while a hang is being reported would wait for the kernel that hangs.
  DeviceMemory verdicts_;
};

}  // namespace foretune
