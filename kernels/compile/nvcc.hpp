// nvcc, for files with host code and for libraries that NVRTC cannot compile.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "kernels/compile/compiler.hpp"

namespace foretune {

/// For example "nvcc 13.0.88". Throws InputError if there is no nvcc.
std::string nvcc_version();

/// The units differ only in their functions, so the source is parsed once for all. Each gets a binary of its own, whose
/// facts are left empty.
std::vector<Binary> run_nvcc(const SourceFile& source, std::span<const Unit> units, std::int64_t architecture);

/// A new folder under $TMPDIR, which goes with all that it holds.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace foretune
