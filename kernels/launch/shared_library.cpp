#include "kernels/launch/shared_library.hpp"

#include <cuda.h>
#include <dlfcn.h>
#include <link.h>

#include <cstdlib>

#include "foretune/error.hpp"
#include "predictor/base/text.hpp"

namespace foretune {

std::optional<SharedLibrary> SharedLibrary::open(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    if (void* handle = ::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) return SharedLibrary(handle);
  }
  return std::nullopt;
}

std::string SharedLibrary::last_error() {
  const char* error = ::dlerror();
  return error != nullptr ? error : "";
}

void* SharedLibrary::symbol(const char* name) const {
  if (void* address = ::dlsym(handle_, name)) return address;
  throw Error(last_error());
}

std::filesystem::path SharedLibrary::folder() const {
  link_map* map = nullptr;
  ::dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&map));
  std::error_code ignored;
  return std::filesystem::canonical(map->l_name, ignored).parent_path();
}

std::vector<std::string> toolkit_roots() {
  std::vector<std::string> all;
  const auto add = [&](const char* roots) {
    if (roots == nullptr) return;
    for (const std::string_view root : split(roots, ':')) all.emplace_back(root);
  };
  add(std::getenv("FORETUNE_CUDA"));
  add(FORETUNE_CUDA_ROOT);
  add(std::getenv("CUDA_HOME"));
  add(std::getenv("CUDA_PATH"));
  add("/usr/local/cuda");
  return all;
}

std::vector<std::string> toolkit_library_paths(const std::string& name) {
  // The major version of the headers that this was built with, since structures differ between major versions.
  const std::string file = concat("lib", name, ".so.", CUDA_VERSION / 1000);
  std::vector<std::string> paths;
  for (const std::string& root : toolkit_roots()) {
    for (const char* folder : {"/lib64/", "/lib/", "/extras/CUPTI/lib64/"}) paths.push_back(concat(root, folder, file));
  }
  paths.push_back(file);
  return paths;
}

}  // namespace foretune
