#pragma once

#include <cstdlib>
#include <string>

#include "kernels/compile/compiler.hpp"

namespace foretune::testing {

/// Points the cache at a folder while it lives.
class CacheIn {
 public:
  explicit CacheIn(const std::string& folder) : before_(cache_folder()) {
    ::setenv("FORETUNE_CACHE", folder.c_str(), 1);
  }
  CacheIn(const CacheIn&) = delete;
  CacheIn& operator=(const CacheIn&) = delete;
  ~CacheIn() { ::setenv("FORETUNE_CACHE", before_.c_str(), 1); }

 private:
  std::string before_;
};

}  // namespace foretune::testing
