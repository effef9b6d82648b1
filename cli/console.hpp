// Results go to standard output; progress and warnings go to standard error.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "foretune/monitor.hpp"
#include "predictor/base/document.hpp"

namespace foretune {

void print_json(const Document& document);
/// In aligned columns: the first `text_columns` to the left, and the rest to the right.
void print_table(const std::vector<std::vector<std::string>>& rows, std::size_t text_columns = 1);
void note(const std::string& message);

/// Prints notes, and progress as one line that is redrawn on a terminal and elsewhere printed now and then.
const Monitor& console();

/// What `run` returns or, after printing its error, 2 for bad input and 1 for any other.
int exit_status_of(const std::function<int()>& run);

}  // namespace foretune
