// Lists of problems: a table with a column for each field, or lines of FIELD=VALUE.
#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "predictor/spec/problem.hpp"

namespace foretune {

/// Receives what a person should know but that does not stop the work.
using Warn = std::function<void(const std::string&)>;

struct ListedProblem {
  Problem problem;
  /// The file or recipe that a sparse operand comes from; empty if the fields say everything.
  std::string operand = {};
  /// "file:line", for messages.
  std::string place = {};
};

/// In the file's order, repeats included. Throws InputError, naming the line.
std::vector<ListedProblem> parse_problems(const Spec& spec, std::string_view text, const std::string& origin,
                                          const Warn& warn);
std::vector<ListedProblem> read_problems(const Spec& spec, const std::filesystem::path& file, const Warn& warn);

/// From words such as "rows=64".
Record parse_assignments(std::span<const std::string> words);

}  // namespace foretune
