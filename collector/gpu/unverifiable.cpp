// Finds references against which a wrong result would pass.
#include <algorithm>
#include <array>

#include "collector/gpu/workload.hpp"
#include "kernels/launch/elements.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

// Fewer elements can be equal by chance.
constexpr std::size_t min_constant_elements = 16;
constexpr std::size_t first_look_bytes = 4096;
constexpr std::uint64_t other_draws = 3;

// The one value of all elements, if they have one.
std::optional<double> constant_of(const GuardedMemory& memory, ElementType type, CUstream stream) {
  if (memory.bytes() < min_constant_elements * size_of(type)) return std::nullopt;
  std::string bytes;
  for (const std::size_t length : {std::min(first_look_bytes, memory.bytes()), memory.bytes()}) {
    bytes = download(memory.address(), length, stream);
    const bool is_floating_type = is_floating(type);
    for (std::size_t i = 1; i < length / size_of(type); ++i) {
      // Zeros of both signs are equal, and large integers differ beyond what a double holds.
      if (is_floating_type ? load_element(type, bytes.data(), i) != load_element(type, bytes.data(), 0)
                           : bytes.compare(i * size_of(type), size_of(type), bytes, 0, size_of(type)) != 0)
        return std::nullopt;
    }
  }
  return load_element(type, bytes.data(), 0);
}

bool is_drawn(const BufferArgument& buffer) {
  return buffer.role != BufferArgument::Role::out &&
         (buffer.fill == BufferArgument::Fill::normal || buffer.fill == BufferArgument::Fill::uniform);
}

}  // namespace

std::string Workload::why_unverifiable(bool redraws) const {
  const std::vector<Argument>& arguments = kernel_.spec->arguments;
  std::vector<std::size_t> judged;
  std::vector<std::string> names;
  bool changes_something = false;
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    const Output& output = outputs_[i];
    const Argument& argument = arguments[output.argument];
    if (evaluator_.integer(argument.buffer()->is_constant) != 0) continue;
    if (const auto value =
            constant_of(output.expected, static_cast<ElementType>(output.region.type), harness_.stream()))
      return concat("the reference writes ", *value, " to every element of ", argument.name);
    changes_something = changes_something || output.initial.bytes() == 0 ||
                        checksum(std::array{&output.initial}) != checksum(std::array{&output.expected});
    judged.push_back(i);
    names.push_back(argument.name);
  }
  if (judged.empty()) return {};
  if (!changes_something) return concat("the reference leaves ", join(names, " and "), " unchanged");

  const auto has_drawn = [&](const auto& entry) {
    return entry.second.bytes() > 0 && is_drawn(*arguments[entry.first].buffer());
  };
  if (!redraws || std::ranges::none_of(buffers_, has_drawn)) return {};
  for (std::uint64_t draw = 1; draw <= other_draws; ++draw) {
    const Workload other(harness_, kernel_, problem_, launcher_, draw);
    for (const std::size_t i : judged) {
      if (checksum(std::array{&outputs_[i].expected}) != checksum(std::array{&other.outputs_[i].expected})) return {};
    }
  }
  return concat("the reference gives the same ", join(names, " and "), " whatever the inputs");
}

}  // namespace foretune
