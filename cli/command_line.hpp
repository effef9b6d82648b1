// Commands, and the reading of a command line.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tuner/flags.hpp"

namespace foretune::cli {

using namespace tuner;

/// What a command is told besides its options.
struct Invocation {
  bool json = false;
  /// The whole command line.
  std::span<char*> words;
};

struct Command {
  const char* name;
  const char* description;
  Flags flags;
  /// Prints the results, and returns the exit status.
  std::function<int(const Invocation&)> run;
};

/// A command with options of its own.
template <typename Options>
Command command(const char* name, const char* description, int (*run)(const Options&, const Invocation&),
                std::type_identity_t<Flags (*)(Options&)> flags = flags_of) {
  const auto options = std::make_shared<Options>();
  return {name, description, flags(*options), [=](const Invocation& invocation) { return run(*options, invocation); }};
}

/// Those that call one function of the tuner, and print its result.
std::vector<Command> workflow_commands();
Command kernels_command();
Command predict_command();
Command bench_command();
Command infer_command();

/// Runs the command that the words name, or prints help. Throws InputError if they make no sense.
int run_command_line(const std::vector<Command>& commands, std::span<char*> words);
/// Replaces this process by a helper written in Python. Returns only if there is no Python.
void become_script(const std::string& name, std::vector<std::string> arguments);

}  // namespace foretune::cli
