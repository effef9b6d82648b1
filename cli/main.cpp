#include <cstdlib>

#include "cli/command_line.hpp"
#include "cli/console.hpp"
#include "collector/worker/worker.hpp"

int main(int count, char** words) {
  using namespace foretune;
  ::unsetenv("FORETUNE_LOG_PROBLEMS");  // it is for applications, and this program may be reading that very file
  return exit_status_of([&] {
    if (count == 2 && std::string_view(words[1]) == "worker")
      return serve_as_worker([](auto&&... arguments) { return gpu_rig(arguments...); });
    std::vector<cli::Command> commands = cli::workflow_commands();
    commands.insert(commands.begin(), {cli::kernels_command(), cli::predict_command()});
    commands.insert(commands.end(), {cli::bench_command(), cli::infer_command()});
    return cli::run_command_line(commands, {words, words + count});
  });
}
