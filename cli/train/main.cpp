// foretune-train: a program of its own, because it links LibTorch.
#include "cli/program.hpp"
#include "cli/train/commands.hpp"

int main(int count, char** words) {
  return foretune::run_program(count, words, [](const foretune::Arguments& arguments) {
    (arguments.command == "latency" ? foretune::latency_command : foretune::train_command)(arguments);
    return 0;
  });
}
