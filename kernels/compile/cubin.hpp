// Reads what the predictor needs to know of a binary from its ELF sections, with no GPU.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace foretune {

/// A __constant__ or __device__ variable.
struct VariableFacts {
  /// As the source spells it, with its namespaces.
  std::string name;
  std::string symbol;
  std::uint64_t bytes = 0;
};

struct FunctionFacts {
  /// Covers the function's machine code, and the constants and other functions of its binary that it could use.
  std::string code_hash;
  std::uint32_t registers = 0;
  std::uint32_t static_shared_bytes = 0;
  /// Spilled registers and local arrays.
  std::uint32_t stack_bytes = 0;
  std::vector<std::uint32_t> parameter_bytes;
  std::vector<VariableFacts> variables = {};
};

/// Throws Error if the binary has no such function.
FunctionFacts inspect_cubin(std::string_view cubin, const std::string& symbol);

}  // namespace foretune
