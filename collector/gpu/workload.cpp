#include "collector/gpu/workload.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <list>
#include <map>

#include "collector/npy.hpp"
#include "datasets/text/compression.hpp"
#include "kernels/launch/parameters.hpp"
#include "predictor/base/bytes.hpp"
#include "predictor/base/hash.hpp"
#include "predictor/base/text.hpp"
#include "predictor/space/enumerate.hpp"

namespace foretune {
namespace {

using Role = BufferArgument::Role;
using Fill = BufferArgument::Fill;

constexpr const char* stray_write = "wrote to an input, or to memory that is not its own";

void copy(const GuardedMemory& to, const GuardedMemory& from, CUstream stream) {
  check(cuda().cuMemcpyAsync(to.whole().address(), from.whole().address(), from.whole().size(), stream),
        "copying a buffer");
}

Operand operand_of(const ListedProblem& problem) {
  if (problem.operand.empty()) return {};
  const auto file = find_operand(problem.operand);
  if (!file) throw ProblemUnavailable(missing_operand(problem.operand));
  return {problem.operand, read_input(*file)};
}

}  // namespace

Workload::Workload(Harness& harness, const Kernel& kernel, ListedProblem problem, Launcher launcher, std::uint64_t draw)
    : harness_(harness),
      kernel_(kernel),
      problem_(std::move(problem)),
      launcher_(std::move(launcher)),
      operand_(operand_of(problem_)),
      seed_(problem_hash(*kernel.spec, problem_.problem) + draw),
      evaluator_(*kernel.spec, harness.device()) {
  const Spec& spec = *kernel.spec;
  evaluator_.set_problem(problem_.problem);
  // With no reference of its own the spec needs a default; otherwise any values do, as nothing here should use them.
  const bool is_own_reference = spec.reference.empty() && spec.host_reference.empty() && !launcher_.reference;
  if (!default_configuration(evaluator_)) evaluator_.bind({}, true);
  if (is_own_reference && (!spec.default_values || evaluator_.broken_rule() != nullptr)) {
    throw InputError(
        fmt::format("{}: with no [reference], results are checked against [default], which must be valid for {}",
                    spec.origin, describe(spec, problem_.problem)));
  }
  make_buffers();
  compute_expected();
}

void Workload::make_buffers() {
  const Spec& spec = *kernel_.spec;
  const auto turn = harness_.take_turn();
  for (std::size_t i = 0; i < spec.arguments.size(); ++i) {
    const BufferArgument* buffer = spec.arguments[i].buffer();
    if (buffer == nullptr || buffer->is_scratch() || (buffer->fill == Fill::prepared && buffer->role == Role::in))
      continue;
    const GuardedMemory& memory = buffers_[i] = allocate(i);
    if (buffer->role != Role::out) fill(i, memory);
    if (!buffer->is_output() || memory.bytes() == 0) continue;
    Output& output = outputs_.emplace_back(
        Output{i, allocate(i), buffer->role == Role::inout ? allocate(i) : GuardedMemory(), DeviceMemory(16), {}});
    if (buffer->role == Role::inout) copy(output.initial, memory, harness_.stream());
    output.region = {memory.address(),
                     memory.bytes(),
                     output.expected.address(),
                     output.sums.address(),
                     output.initial.address(),
                     buffer->role == Role::inout ? harness::Contents::updated : harness::Contents::output,
                     static_cast<int>(evaluator_.element_type(buffer->type)),
                     static_cast<float>(evaluator_.real(buffer->tolerance))};
  }
}

GuardedMemory Workload::allocate(std::size_t argument) const {
  const Argument& declared = kernel_.spec->arguments[argument];
  const auto alignment = static_cast<std::size_t>(evaluator_.integer(declared.buffer()->alignment));
  if (!std::has_single_bit(alignment))
    throw InputError(fmt::format("{}: the alignment of {} is not a power of two", kernel_.spec->origin, declared.name));
  return {harness_, buffer_bytes(declared, evaluator_),
          std::max(alignment, size_of(evaluator_.element_type(declared.buffer()->type)))};
}

void Workload::fill(std::size_t argument, const GuardedMemory& memory) const {
  const BufferArgument& buffer = *kernel_.spec->arguments[argument].buffer();
  const ElementType type = evaluator_.element_type(buffer.type);
  const std::size_t count = memory.bytes() / size_of(type);
  if (buffer.fill == Fill::file)
    return upload(memory.address(), read_npy(kernel_.folder / buffer.file, type, count), harness_.stream());
  harness_.fill(memory.address(), count, type, static_cast<harness::Fill>(buffer.fill), evaluator_.real(buffer.first),
                evaluator_.real(buffer.second), Hash().add(seed_).add(argument).value());
}

const std::map<std::size_t, GuardedMemory>& Workload::prepared_buffers() {
  const Spec& spec = *kernel_.spec;
  std::vector<Slot> layout;
  for (const Parameter& parameter : spec.parameters) {
    if (parameter.prepared) layout.push_back(evaluator_.slots()[parameter.node]);
  }
  if (prepared_.empty()) first_layout_ = layout;
  const auto [entry, is_new] = prepared_.try_emplace(layout);
  if (!is_new || spec.preparer.empty()) return entry->second;
  HostBuffers host;
  const auto fetch = [&](std::size_t i) {
    return buffers_.contains(i) ? download(buffers_[i].address(), buffers_[i].bytes(), harness_.stream())
                                : std::string(buffer_bytes(spec.arguments[i], evaluator_), '\0');
  };
  call_hook(find_hook(kernel_, spec.preparer), evaluator_, operand_, seed_, host, fetch);
  const auto turn = harness_.take_turn();
  for (std::size_t i = 0; i < spec.arguments.size(); ++i) {
    const BufferArgument* buffer = spec.arguments[i].buffer();
    if (buffer == nullptr || buffer->fill != Fill::prepared) continue;
    const GuardedMemory& memory = entry->second[i] = allocate(i);
    upload(memory.address(), host.contains(i) ? host[i] : fetch(i), harness_.stream());
  }
  return entry->second;
}

std::vector<CUdeviceptr> Workload::addresses(Candidate& candidate) {
  const std::vector<Argument>& arguments = kernel_.spec->arguments;
  std::vector<CUdeviceptr> all(arguments.size());
  for (const auto& [i, memory] : buffers_) all[i] = memory.address();
  for (const auto& [i, memory] : prepared_buffers()) all[i] = memory.address();
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const BufferArgument* buffer = arguments[i].buffer();
    const std::size_t bytes = buffer != nullptr && buffer->is_scratch() ? buffer_bytes(arguments[i], evaluator_) : 0;
    if (bytes == 0) continue;
    std::list<GuardedMemory>& sizes = scratch_[i];
    if (sizes.empty() || sizes.back().bytes() < bytes)
      sizes.emplace_back(harness_, std::bit_ceil(bytes), workspace_alignment);
    all[i] = sizes.back().address();
    candidate.regions.push_back(
        {all[i], bytes, 0, 0, 0,
         buffer->role == Role::counters ? harness::Contents::counters : harness::Contents::workspace});
    candidate.arguments.push_back(i);
  }
  return all;
}

Workload::Candidate Workload::candidate(const Peer& peer) const {
  Candidate result{peer.run, peer.deliver, {}, {}};
  for (const Output& output : outputs_) {
    if (kernel_.spec->arguments[output.argument].name == peer.unchecked) continue;
    result.regions.push_back(output.region);
    result.regions.back().tolerance *= peer.slack;
    result.arguments.push_back(output.argument);
  }
  return result;
}

Workload::Candidate Workload::planned(const std::vector<LaunchSpec>& launches) {
  Candidate result = candidate(Peer{.slack = 1});
  result.run = [plan = Plan(kernel_, evaluator_, launches, harness_.functions()), at = addresses(result),
                stream = harness_.stream()] { plan.launch(at, stream); };
  return result;
}

// A caller may use any stream, so the whole context is waited for on both sides.
Workload::Candidate Workload::called(const std::function<void(const foretune::Candidate&)>& function) {
  const Spec& spec = *kernel_.spec;
  Candidate result = candidate(Peer{.slack = 1});
  foretune::Candidate given{to_record(spec, problem_.problem), {}, {}};
  for (std::size_t i = 0; i < spec.parameters.size(); ++i) {
    if (evaluator_.applies(i))
      given.configuration.push_back({spec.parameters[i].name, evaluator_.value(spec.parameters[i].node)});
  }
  const std::vector<CUdeviceptr> at = addresses(result);
  for (std::size_t i = 0; i < at.size(); ++i) {
    if (const BufferArgument* buffer = spec.arguments[i].buffer()) {
      given.buffers.push_back({spec.arguments[i].name, std::bit_cast<void*>(at[i]),
                               evaluator_.value(buffer->type).word(), evaluator_.integer(buffer->size)});
    }
  }
  result.run = [&function, given] {
    check(cuda().cuCtxSynchronize(), "waiting for the GPU");
    function(given);
    check(cuda().cuCtxSynchronize(), "waiting for the GPU");
  };
  return result;
}

Workload::Candidate Workload::candidate(const Configuration& configuration) {
  evaluator_.set_configuration(configuration);
  return launcher_.launch ? called(launcher_.launch) : planned(kernel_.spec->launches);
}

void Workload::run_host_reference() {
  const auto& prepared = prepared_buffers();
  HostBuffers host;
  call_hook(find_hook(kernel_, kernel_.spec->host_reference), evaluator_, operand_, seed_, host, [&](std::size_t i) {
    if (!buffers_.contains(i) && !prepared.contains(i))
      throw InputError("a reference cannot use workspace or counters");
    const GuardedMemory& memory = buffers_.contains(i) ? buffers_[i] : prepared.at(i);
    return download(memory.address(), memory.bytes(), harness_.stream());
  });
  for (const Output& output : outputs_) upload(output.region.data, host[output.argument], harness_.stream());
}

void Workload::compute_expected() {
  const Spec& spec = *kernel_.spec;
  if (outputs_.empty())
    throw InputError(
        fmt::format("{}: no argument has the role out or inout, so there is nothing to check", spec.origin));
  const auto failure = [&](std::string_view cause) {
    return InputError(
        fmt::format("{}: the reference fails for {}: {}", spec.origin, describe(spec, problem_.problem), cause));
  };
  Candidate reference = candidate(Peer{.run = [&] { run_host_reference(); }, .slack = 1});
  const DeviceMemory verdict(sizeof(harness::Verdict));
  prepared_buffers();  // on the host, so before the turn
  const auto turn = harness_.take_turn();
  try {
    if (!spec.setup.empty()) planned(spec.setup).run();
    if (launcher_.reference) {
      reference = called(launcher_.reference);
    } else if (!spec.reference.empty()) {
      reference = planned(spec.reference);
    } else if (spec.host_reference.empty()) {
      reference = launcher_.launch ? called(launcher_.launch) : planned(spec.launches);
    }
    harness_.reset(reference.regions);
    reference.run();
    harness_.synchronize();
  } catch (const CompileError& error) {
    throw failure(error.what());
  } catch (const LaunchFailure& error) {
    throw failure(error.what());
  } catch (const CudaError& error) {
    if (error.result() == CUDA_ERROR_OUT_OF_MEMORY) throw;
    throw failure(error.what());
  }
  for (const Output& output : outputs_) {
    const auto type = static_cast<ElementType>(output.region.type);
    copy(output.expected, buffers_[output.argument], harness_.stream());
    clear(output.sums, harness_.stream());
    harness_.sum_squares(output.expected.address(), output.region.bytes / size_of(type), type, output.sums.address());
  }
  // Checked against itself, it shows NaN, elements that it left out, and writes past the ends.
  clear(verdict, harness_.stream());
  harness_.check(reference.regions, verdict.address());
  const Measurement result =
      judge(reference,
            vector_from_bytes<harness::Verdict>(download(verdict.address(), verdict.size(), harness_.stream()))[0])
          .measurement;
  if (result.outcome != Outcome::ok) throw failure(result.detail);
}

std::uint64_t Workload::checksum(std::span<const GuardedMemory* const> buffers) const {
  const DeviceMemory sum(sizeof(std::uint64_t));
  const auto turn = harness_.take_turn();
  clear(sum, harness_.stream());
  for (const GuardedMemory* memory : buffers) harness_.checksum(memory->whole(), sum.address());
  return ByteReader(download(sum.address(), sum.size(), harness_.stream())).fixed<std::uint64_t>();
}

// Of all that no candidate may write.
std::uint64_t Workload::checksum() const {
  std::vector<const GuardedMemory*> fixed;
  for (const auto& [i, memory] : buffers_) {
    if (!kernel_.spec->arguments[i].buffer()->is_output()) fixed.push_back(&memory);
  }
  for (const auto& layout : prepared_) {
    for (const auto& entry : layout.second) fixed.push_back(&entry.second);
  }
  for (const Output& output : outputs_) fixed.insert(fixed.end(), {&output.expected, &output.initial});
  return checksum(fixed);
}

Workload::Judgement Workload::judge(const Candidate& candidate, const harness::Verdict& verdict) const {
  const double error = std::bit_cast<float>(verdict.error);
  if (verdict.flaws == 0) return {{}, error};
  const std::string& name =
      kernel_.spec->arguments[candidate.arguments.at(verdict.place >> harness::place_region_shift)].name;
  const std::string place =
      fmt::format("{}[{}]", name, verdict.place % (std::uint64_t{1} << harness::place_region_shift));
  const auto failed = [&](Outcome outcome, std::string detail) {
    return Judgement{{outcome, 0, 0, std::move(detail)}, error};
  };
  if ((verdict.flaws & harness::wrote_outside) != 0)
    return failed(Outcome::out_of_bounds, "wrote past the ends of a buffer");
  if ((verdict.flaws & harness::left_unwritten) != 0)
    return failed(Outcome::incomplete_output, "left elements unwritten, or read poisoned memory; see " + place);
  if ((verdict.flaws & harness::wrote_nan) != 0) return failed(Outcome::nan_output, "gave NaN; see " + place);
  if ((verdict.flaws & harness::wrote_wrong) != 0)
    return failed(Outcome::wrong_result, fmt::format("the error reaches {:.3g}; see {}", error, place));
  return failed(Outcome::wrong_result, "did not leave " + name + " at zero");
}

std::vector<Workload::Judgement> Workload::verify(Timer& timer, std::span<const Candidate> candidates) {
  DeviceMemory& verdicts = verdicts_ = DeviceMemory(candidates.size() * sizeof(harness::Verdict));
  std::vector<Trial> trials;
  for (const Candidate& each : candidates) {
    const CUdeviceptr verdict = verdicts.address() + trials.size() * sizeof(harness::Verdict);
    trials.push_back({std::cref(each.run), [&] { harness_.reset(each.regions); },
                      [&, verdict] {
                        if (each.deliver) {
                          harness_.end_timed_work();
                          each.deliver();
                        }
                        harness_.check(each.regions, verdict);
                      }});
  }
  const std::uint64_t before = [&] {
    const auto turn = harness_.take_turn();
    clear(verdicts, harness_.stream());
    return checksum();
  }();
  const std::vector<double> times = timer.time(trials);
  if (checksum() != before) throw Fault(std::nullopt, Outcome::out_of_bounds, stray_write);

  std::vector<Judgement> judgements;
  for (const harness::Verdict& verdict :
       vector_from_bytes<harness::Verdict>(download(verdicts.address(), verdicts.size(), harness_.stream()))) {
    Judgement judgement = judge(candidates[judgements.size()], verdict);
    if (judgement.measurement.outcome == Outcome::ok)
      judgement.measurement = {Outcome::ok, times[judgements.size()], 1};
    judgements.push_back(std::move(judgement));
  }
  return judgements;
}

void Workload::run_untimed(const Candidate& candidate, std::size_t position) const {
  const auto turn = harness_.take_turn();
  const std::uint64_t before = checksum();
  harness_.reset(candidate.regions);
  std::exception_ptr failure;
  try {
    candidate.run();
  } catch (const LaunchFailure&) {
    failure = std::current_exception();
  }
  if (checksum() != before) throw Fault(position, Outcome::out_of_bounds, stray_write);
  if (failure) std::rethrow_exception(failure);
}

Trial Workload::trial(const Candidate& candidate) const {
  // Another candidate's guard may lie among this one's counters, and an update in place needs its first contents.
  std::vector<harness::Region> stale = candidate.regions;
  std::erase_if(stale, [](const harness::Region& region) {
    return region.contents != harness::Contents::updated && region.contents != harness::Contents::counters;
  });
  return {std::cref(candidate.run), [this, stale] { harness_.reset(stale); }};
}

CUdeviceptr Workload::address(std::string_view buffer) const {
  const std::size_t index = index_named(kernel_.spec->arguments, buffer).value();
  return (buffers_.contains(index) ? buffers_.at(index) : prepared_.at(first_layout_).at(index)).address();
}

}  // namespace foretune
