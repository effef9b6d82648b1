// The benchmark links the vendor libraries, so it is a library of its own that is opened only here.
#include <unistd.h>

#include "cli/commands/commands.hpp"
#include "cli/inputs.hpp"
#include "cli/program.hpp"
#include "kernels/launch/driver.hpp"
#include "kernels/launch/shared_library.hpp"

namespace foretune {

bool has_pytorch_peers(std::string_view kernel) {
  return kernel == "softmax_topn" || kernel == "few_hot" || kernel == "block_sparse" || kernel == "sparse24_gemm" ||
         kernel == "conv1d";
}

int bench_command(const Arguments& arguments, std::span<char*> words) {
  const Target target = find_target(arguments);
  if (const auto reason = why_no_gpu()) throw InputError("no GPU: " + *reason);
  std::string library_path = helper_program("libforetune-bench.so");
  if (target.is_builtin && has_pytorch_peers(target.name)) {
    const char* chosen = std::getenv("FORETUNE_PYTHON");
    std::string python = chosen != nullptr ? chosen : "python3";
    std::string script = helper_program("foretune-pytorch-peers.py");
    std::vector<char*> command = {python.data(), script.data(), library_path.data()};
    command.insert(command.end(), words.begin(), words.end());
    command.push_back(nullptr);
    ::execvp(command[0], command.data());  // returns only if there is no Python
  }
  const auto library = SharedLibrary::open({library_path});
  if (!library) throw Error(SharedLibrary::last_error());
  int (*bench)(int, char**, void*) = nullptr;
  library->bind(bench, "foretune_bench");
  return bench(static_cast<int>(words.size()), words.data(), nullptr);
}

}  // namespace foretune
