// Compiles with NVRTC, which needs no GPU, through a cache on disk.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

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

/// Throws Error if NVRTC is missing or broken.
Binary compile(const SourceFile& source, const Unit& unit, std::int64_t architecture);
/// Looks in the cache only. An entry that is damaged is a miss.
std::optional<Binary> find_compiled(const SourceFile& source, const Unit& unit, std::int64_t architecture);

/// $FORETUNE_CACHE, or foretune in the user's cache folder. Empty if there is neither.
std::filesystem::path cache_folder();

}  // namespace foretune
