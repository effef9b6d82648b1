#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace foretune {

/// A library opened with dlopen. It stays loaded: CUDA's libraries run threads and exit handlers of their own.
class SharedLibrary {
 public:
  /// The first of `paths` that opens. A bare file name is looked for in the system's usual places.
  static std::optional<SharedLibrary> open(const std::vector<std::string>& paths);
  /// Why the last `open` of this thread failed.
  static std::string last_error();

  /// Sets `function`, or throws Error.
  template <typename Function>
  void bind(Function*& function, const char* name) const {
    function = reinterpret_cast<Function*>(symbol(name));
  }
  /// The folder that holds the library.
  std::filesystem::path folder() const;

 private:
  explicit SharedLibrary(void* handle) : handle_(handle) {}
  void* symbol(const char* name) const;

  void* handle_;
};

/// Where a library of the CUDA Toolkit may be, best first. `name` is, for example, "nvrtc".
std::vector<std::string> toolkit_library_paths(const std::string& name);
/// The folders where a CUDA Toolkit may be, in the order in which they count.
std::vector<std::string> toolkit_roots();

}  // namespace foretune

// cuda.h turns some names into versioned ones with macros, which must expand before they are quoted.
#define FORETUNE_QUOTE(name) #name
#define FORETUNE_DECLARE_FUNCTION(name) decltype(&::name) name = nullptr;  // NOLINT(bugprone-macro-parentheses)
#define FORETUNE_BIND_FUNCTION(name) library->bind(table.name, FORETUNE_QUOTE(name));
