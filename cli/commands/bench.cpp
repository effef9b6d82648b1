// The benchmark links the vendor libraries, so it is a library of its own that is opened only here.
#include "bench/options.hpp"
#include "cli/command_line.hpp"
#include "datasets/text/json.hpp"
#include "kernels/launch/driver.hpp"
#include "tuner/target.hpp"

namespace foretune::cli {
namespace {

int bench(const BenchOptions& options, const Invocation& invocation) {
  const Target target(options.kernel, {});
  if (const auto reason = why_no_gpu()) throw InputError("no GPU: " + *reason);
  const std::string library_path = helper_program("libforetune-bench.so", "cuDNN, cuBLAS and cuSPARSE");
  BenchOptions own = options;
  const std::string request =
      to_json(Document::table({{"options", write_flags(bench_flags(own))}, {"json", invocation.json}}));
  if (target.is_builtin && has_pytorch_peers(target.name))
    become_script("foretune-peers/serve_peers.py", {library_path, request});
  const auto library = SharedLibrary::open({library_path});
  if (!library) throw Error(SharedLibrary::last_error());
  int (*run)(const char*, void*) = nullptr;
  library->bind(run, "foretune_bench");
  return run(request.c_str(), nullptr);
}

}  // namespace

Command bench_command() {
  return command("bench", "Time predicted configurations against vendor libraries, on the GPU", bench, bench_flags);
}

}  // namespace foretune::cli
