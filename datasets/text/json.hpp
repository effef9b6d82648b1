#pragma once

#include <string>
#include <string_view>

#include "predictor/base/document.hpp"

namespace foretune {

/// On one line, unless `indent` is given. Numbers that are not finite become null.
std::string to_json(const Document& document, int indent = -1);
/// Throws InputError, naming `origin`, the line and the column.
Document parse_json(std::string_view text, const std::string& origin);

struct PythonJson {
  Document document;
  bool is_whole = true;
};
/// JSON as Python writes it: NaN and Infinity become null. If the writer was interrupted, the two outermost levels are
/// closed after their last whole member.
PythonJson parse_python_json(std::string text, const std::string& origin);

}  // namespace foretune
