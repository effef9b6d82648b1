// Compiles with NVRTC or nvcc, which need no GPU, through a cache on disk.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kernels/compile/cubin.hpp"
#include "kernels/compile/unit.hpp"

namespace foretune {

/// The result of compiling one unit. Source that does not compile is a result too: it has a log and no cubin.
struct Binary {
  std::string cubin;
  std::string symbol;
  std::string log;
  FunctionFacts facts;

  explicit operator bool() const { return !cubin.empty(); }
  /// The log's first error.
  std::string first_error() const;
};

/// For example "NVRTC 13.0".
std::string compiler_version(Compiler compiler = Compiler::nvrtc);

/// Throws Error if the compiler is missing or broken.
Binary compile(const SourceFile& source, const Unit& unit, std::int64_t architecture);
/// The same for several. With nvcc they must differ only in their functions, and take little longer than one.
std::vector<Binary> compile_together(const SourceFile& source, std::span<const Unit> units, std::int64_t architecture);
/// Looks in the cache only. An entry that is damaged is a miss.
std::optional<Binary> find_compiled(const SourceFile& source, const Unit& unit, std::int64_t architecture);

/// $FORETUNE_CACHE, or foretune in the user's cache folder. Empty if there is neither.
std::filesystem::path cache_folder();

}  // namespace foretune
