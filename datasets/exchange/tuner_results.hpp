// What Kernel Tuner's caches and T4 results have in common.
#pragma once

#include "datasets/exchange/imported.hpp"

namespace foretune {

/// Anything but a number or a text becomes its JSON, as a word.
Value value_of_json(const Document& document);
/// The same, but a text that is a number's usual spelling is that number. So "007" and "1.10" stay apart from 7
/// and 1.1.
Value number_or_value(const Document& document);
/// A table's member in any letter case, or null.
const Document* member_of(const Document* table, std::string_view name);
/// A table's member if it is a text, and else nothing.
std::string text_member(const Document& table, std::string_view name);
/// Moves the parameters that --problem names to the problem.
void move_to_problem(const ImportOptions& options, Record& configuration, Record& problem);
/// Whether one search tried everything that its restrictions allow. Files do not hold those, but a search by brute
/// force shows: it has every combination, or it has every value and goes through the combinations in nested loops.
/// `values` is the number of each parameter's values, if the file declares them.
bool is_exhaustive(const std::vector<Record>& configurations, const std::map<std::string, std::size_t>& values);

}  // namespace foretune
