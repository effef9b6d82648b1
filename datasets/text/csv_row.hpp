#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace foretune {

/// Reads one row of RFC 4180 from the front of `text`, and stops before its line end. A quote that does not enclose a
/// whole cell is an ordinary character. Returns false if the row has more than `max_cells`.
bool take_csv_row(std::string_view& text, char delimiter, std::size_t max_cells, std::vector<std::string>& cells);

}  // namespace foretune
