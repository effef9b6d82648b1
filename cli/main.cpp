#include <unistd.h>

#include <map>

#include "cli/commands/commands.hpp"
#include "cli/program.hpp"
#include "collector/worker/worker.hpp"
#include "kernels/launch/driver.hpp"

namespace foretune {
namespace {

// Only a helper links LibTorch, so this program starts at once and runs without it.
[[noreturn]] void hand_over(const std::string& helper, char** words) {
  const std::string path = helper_program(helper);
  ::execv(path.c_str(), words);
  throw Error("cannot start " + path + ": " + system_error_text());
}

int dispatch(const Arguments& arguments, std::span<char*> words) {
  static const std::map<std::string, void (*)(const Arguments&)> commands = {
      {"kernels", kernels_command}, {"collect", collect_command}, {"predict", predict_command},
      {"compare", compare_command}, {"compile", compile_command}, {"export", export_command},
      {"merge", merge_command},     {"lint", lint_command},       {"import", import_command},
      {"report", report_command}};
  if (arguments.command == "worker") return serve_as_worker();
  if (!arguments.ray.empty()) collect_on_ray(arguments, words);
  if (arguments.command == "recheck") return recheck_command(arguments);
  if (arguments.command == "infer") return infer_command(arguments);
  if (arguments.command == "tune") return tune_command(arguments);
  if (arguments.command == "train" || arguments.command == "latency") hand_over("foretune-train", words.data());
  if (arguments.command == "bench") return bench_command(arguments, words);
  commands.at(arguments.command)(arguments);
  return 0;
}

}  // namespace
}  // namespace foretune

int main(int count, char** words) {
  ::unsetenv("FORETUNE_LOG_PROBLEMS");  // it is for applications, and this program may be reading that very file
  return foretune::run_program(count, words, [&](const foretune::Arguments& arguments) {
    return foretune::dispatch(arguments, {words, words + count});
  });
}
