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
  /// The file that a sparse operand comes from; empty if the fields say everything.
  std::string operand = {};
  /// "file:line", for messages.
  std::string place = {};
};

/// Completes a problem's fields from its operand's file.
using Describe = std::function<Record(const std::filesystem::path&, Record)>;

/// In the file's order, repeats included. Throws InputError, naming the line.
std::vector<ListedProblem> read_problems(const Spec& spec, const std::filesystem::path& file, const Warn& warn,
                                         const Describe& describe = {});

/// One problem, whose fields may name an operand. Its file is read only if fields are missing.
ListedProblem list_problem(const Spec& spec, Record fields, const Describe& describe,
                           const std::filesystem::path& beside = {});

/// An operand's file: as named, or else under $FORETUNE_DATA.
std::optional<std::filesystem::path> find_operand(const std::string& name);
std::string missing_operand(const std::string& name);

/// From words such as "rows=64". Where `spec` has a word, 007 stays 007.
Record parse_assignments(std::span<const std::string> words, const Spec* spec = nullptr);

}  // namespace foretune
