// The benchmark links the vendor libraries, so it is a library of its own that is opened only here.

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
  const std::string library_path = helper_program("libforetune-bench.so");
  if (target.is_builtin && has_pytorch_peers(target.name))
    become_script("foretune-pytorch-peers.py", library_path, words);
  const auto library = SharedLibrary::open({library_path});
  if (!library) throw Error(SharedLibrary::last_error());
  int (*bench)(int, char**, void*) = nullptr;
  library->bind(bench, "foretune_bench");
  return bench(static_cast<int>(words.size()), words.data(), nullptr);
}

}  // namespace foretune
