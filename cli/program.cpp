#include "cli/program.hpp"

#include <fmt/core.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdio>

#include "datasets/shipped.hpp"
#include "foretune/error.hpp"

namespace foretune {

int run_program(int count, const char* const* words, const std::function<int(const Arguments&)>& run) {
  try {
    const auto parsed = parse_arguments(count, words);
    const int status = std::holds_alternative<int>(parsed) ? std::get<int>(parsed) : run(std::get<Arguments>(parsed));
    if (std::fflush(stdout) != 0) throw Error("cannot write to standard output");
    return status;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return dynamic_cast<const InputError*>(&error) != nullptr ? 2 : 1;
  }
}

std::string helper_program(const std::string& name) {
  const std::filesystem::path path = program_folder() / name;
  if (std::filesystem::exists(path)) return path;
  throw Error(fmt::format("{} is missing. It is built where {} found; scripts/setup says more", path.string(),
                          name == "foretune-train" ? "LibTorch is" : "cuDNN, cuBLAS and cuSPARSE are"));
}

void become_script(const std::string& name, std::string first_argument, std::span<char*> words) {
  const char* chosen = std::getenv("FORETUNE_PYTHON");
  std::string python = chosen != nullptr ? chosen : "python3";
  std::string script = helper_program(name);
  std::vector<char*> command = {python.data(), script.data(), first_argument.data()};
  command.insert(command.end(), words.begin(), words.end());
  command.push_back(nullptr);
  ::execvp(command[0], command.data());
}

std::int64_t peak_memory_bytes(Whose whose) {
  rusage usage{};
  ::getrusage(whose == Whose::own ? RUSAGE_SELF : RUSAGE_CHILDREN, &usage);
  return std::int64_t{usage.ru_maxrss} * 1024;
}

}  // namespace foretune
