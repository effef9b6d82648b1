#include "tests/support/command.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "datasets/shipped.hpp"
#include "datasets/text/json.hpp"

namespace foretune::testing {
namespace {

Descriptor created(const std::string& path) {
  return Descriptor(::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
}

}  // namespace

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Running::Running(const Words& command)
    : out_(created(folder_ / "out")),
      err_(created(folder_ / "err")),
      process_(command, {{out_.get(), STDOUT_FILENO}, {err_.get(), STDERR_FILENO}}) {}

Finished Running::wait() { return {process_.wait(), contents_of(folder_ / "out"), contents_of(folder_ / "err")}; }

Finished Running::kill(int signal) {
  ::kill(process_.id(), signal);
  return wait();
}

Words foretune_with(const Words& arguments) { return Words{program_folder() / "foretune"} + arguments; }

Finished run(const Words& arguments) { return Running(foretune_with(arguments)).wait(); }

std::vector<Document> json_lines_of(const Words& arguments) {
  const Finished result = run(arguments + Words{"--json"});
  INFO("foretune " << join(arguments, " ") << '\n' << result.err);
  REQUIRE(result.status == 0);
  std::vector<Document> lines;
  for (const std::string_view line : split(trim(result.out), '\n')) lines.push_back(parse_json(line, "the output"));
  return lines;
}

Document json_of(const Words& arguments) {
  std::vector<Document> lines = json_lines_of(arguments);
  REQUIRE(lines.size() == 1);
  return lines.front();
}

std::string complaint_of(const Words& arguments) {
  const Finished result = run(arguments);
  INFO("foretune " << join(arguments, " ") << '\n' << result.err);
  CHECK(result.status == 2);
  CHECK(result.out.empty());
  return result.err;
}

}  // namespace foretune::testing
