#include "kernels/launch/helpers.hpp"

#include "foretune/gpu.hpp"
#include "kernels/embedded.hpp"

namespace foretune {

const Function& helper_kernel(std::string_view source, std::string_view function) {
  struct Loaded {
    std::mutex mutex;
    std::map<std::uint64_t, Functions> contexts;
    std::map<std::string_view, SourceFile> sources;
  };
  // Never destroyed: at exit the driver may have shut down first.
  static auto* loaded = new Loaded;
  const std::uint64_t context = current_context();
  const std::lock_guard lock(loaded->mutex);
  if (!loaded->contexts.contains(context)) loaded->contexts.try_emplace(context, current_device());
  if (!loaded->sources.contains(source)) {
    loaded->sources[source] = SourceFile::read("", std::string(source), [](const std::filesystem::path& path) {
      return std::optional<std::string>(find_embedded(kernel_files(), path.string()));
    });
  }
  return loaded->contexts.at(context).get(loaded->sources[source],
                                          {std::string(source), std::string(function), {}, {}});
}

}  // namespace foretune
