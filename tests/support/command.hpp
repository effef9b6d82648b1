// Runs the foretune command as a user would.
#pragma once

#include "kernels/compile/process.hpp"
#include "predictor/base/files.hpp"
#include "tests/support/testing.hpp"

namespace foretune::testing {

using Words = std::vector<std::string>;
Words operator+(Words first, const Words& second);

struct Finished {
  int status;
  std::string out;
  std::string err;
};

/// Any program, running in the background.
class Running {
 public:
  explicit Running(const Words& command);
  Finished wait();
  Finished kill(int signal);

 private:
  Folder folder_;
  Descriptor out_;
  Descriptor err_;
  Process process_;
};

/// The command line that starts foretune with these arguments.
Words foretune_with(const Words& arguments);
Finished run(const Words& arguments);
/// Adds --json, and fails the test unless the command succeeds. One document for each line of output.
std::vector<Document> json_lines_of(const Words& arguments);
Document json_of(const Words& arguments);
/// Fails the test unless the command ends with status 2 and no output. Returns what it said.
std::string complaint_of(const Words& arguments);

}  // namespace foretune::testing
