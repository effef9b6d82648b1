// The bytes that a kernel receives for a spec's arguments.
#pragma once

#include <string>

#include "kernels/compile/cubin.hpp"
#include "predictor/spec/evaluator.hpp"

namespace foretune {

/// A scalar or a structure, laid out as C++ would.
std::string pack_value(const ValueArgument& argument, const Evaluator& evaluator);
/// The size of a buffer. Throws InputError if it is negative or absurd.
std::size_t buffer_bytes(const Argument& argument, const Evaluator& evaluator);

/// The variable of this binary that the argument fills; null if it has none. Throws InputError if it does not fit.
const VariableFacts* variable_of(const Argument& argument, const FunctionFacts& facts, const Evaluator& evaluator);

/// Throws InputError if the launch's arguments are not as many and as large as the function's parameters.
void check_parameters(const LaunchSpec& launch, const FunctionFacts& facts, const Evaluator& evaluator);

}  // namespace foretune
