// What Kernel Tuner's caches and T4 results have in common.
#pragma once

#include "datasets/exchange/imported.hpp"

namespace foretune {

/// Anything but a number or a text becomes its JSON, as a word.
Value value_of_json(const Document& document);
/// A table's member if it is a text, and else nothing.
std::string text_member(const Document& table, std::string_view name);
/// Moves the parameters that --problem names to the problem.
void move_to_problem(const ImportOptions& options, Record& configuration, Record& problem);

}  // namespace foretune
