#include "kernels/launch/parameters.hpp"

#include <cuda.h>
#include <array>
#include <bit>
#include <cstring>

#include "foretune/error.hpp"
#include "kernels/launch/elements.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

constexpr std::int64_t max_buffer_elements = std::int64_t{1} << 48;

// Division by an invariant (Granlund and Montgomery, 1994), for dividends under 2^31: see Divisor in divisor.cuh.
std::array<std::uint32_t, 3> divisor_words(std::uint32_t divisor) {
  const auto shift = static_cast<std::uint32_t>(std::bit_width(divisor - 1));
  const std::uint64_t excess = (std::uint64_t{1} << shift) - divisor;
  return {divisor, static_cast<std::uint32_t>((excess << 32) / divisor + 1), shift};
}

void pad_to(std::string& bytes, std::size_t alignment) {
  bytes.resize((bytes.size() + alignment - 1) / alignment * alignment);
}

}  // namespace

std::string pack_value(const ValueArgument& argument, const Evaluator& evaluator) {
  std::string bytes;
  std::size_t alignment = 1;
  for (const Scalar& scalar : argument.members) {
    const std::size_t size = size_of(scalar.type);
    alignment = std::max(alignment, size);
    pad_to(bytes, size);
    std::array<char, 12> member{};
    if (scalar.is_divisor) {
      member = std::bit_cast<decltype(member)>(
          divisor_words(static_cast<std::uint32_t>(std::max<std::int64_t>(evaluator.integer(scalar.value), 1))));
    } else if (is_floating(scalar.type)) {
      store_element(scalar.type, evaluator.real(scalar.value), member.data(), 0);
    } else {
      const std::int64_t value = evaluator.integer(scalar.value);
      std::memcpy(member.data(), &value, size);
    }
    bytes.append(member.data(), scalar.is_divisor ? member.size() : size);
  }
  pad_to(bytes, alignment);
  return bytes;
}

std::size_t buffer_bytes(const Argument& argument, const Evaluator& evaluator) {
  const std::int64_t size = evaluator.integer(argument.buffer()->size);
  if (size < 0 || size > max_buffer_elements)
    throw InputError(concat(evaluator.spec().name, ": the size of ", argument.name, " is ", size));
  return static_cast<std::size_t>(size) * size_of(evaluator.element_type(argument.buffer()->type));
}

const VariableFacts* variable_of(const Argument& argument, const FunctionFacts& facts, const Evaluator& evaluator) {
  if (argument.variable.empty()) return nullptr;
  const auto failure = [&](const auto&... cause) {
    return InputError(concat(evaluator.spec().origin, ": ", cause...));
  };
  const auto index = index_named(facts.variables, argument.variable);
  for (std::size_t i = 0; !index && i < facts.variables.size(); ++i) {
    if (const std::string& name = facts.variables[i].name; name.ends_with("::" + argument.variable))
      throw failure("name the variable ", argument.variable, " in full, as ", name);
  }
  if (!index) return nullptr;
  const VariableFacts& variable = facts.variables[*index];
  const bool is_value = argument.value() != nullptr;
  const std::size_t bytes =
      is_value ? pack_value(*argument.value(), evaluator).size() : buffer_bytes(argument, evaluator);
  if (is_value ? bytes == variable.bytes : bytes <= variable.bytes) return &variable;
  throw failure("the variable ", variable.name, " has ", variable.bytes, " bytes, but the argument ", argument.name,
                " has ", bytes);
}

void check_parameters(const LaunchSpec& launch, const FunctionFacts& facts, const Evaluator& evaluator) {
  const Spec& spec = evaluator.spec();
  for (const Argument& argument : spec.arguments) variable_of(argument, facts, evaluator);
  if (facts.parameter_bytes.size() != launch.arguments.size()) {
    throw InputError(concat(spec.origin, ": ", launch.function, " has ", facts.parameter_bytes.size(),
                            " parameters, but the spec passes ", launch.arguments.size(), " arguments"));
  }
  for (std::size_t i = 0; i < launch.arguments.size(); ++i) {
    const Argument& argument = spec.arguments[launch.arguments[i]];
    const std::size_t bytes = argument.value() != nullptr    ? pack_value(*argument.value(), evaluator).size()
                              : argument.buffer() != nullptr ? sizeof(CUdeviceptr)
                                                             : sizeof(CUtensorMap);
    if (bytes == facts.parameter_bytes[i]) continue;
    throw InputError(concat(spec.origin, ": parameter ", i + 1, " of ", launch.function, " has ",
                            facts.parameter_bytes[i], " bytes, but the argument ", argument.name, " has ", bytes,
                            "; check its type and the order"));
  }
}

}  // namespace foretune
