// The part of Python that T1 files use: arithmetic, conditions, lists, ranges and comprehensions. Nothing is run.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "predictor/base/document.hpp"

namespace foretune::tuner {

struct PythonExpression {
  /// Throws InputError.
  static PythonExpression parse(std::string_view text);

  /// An operator as Python writes it, or "constant", "name", "call", "list", "index", "for" or "if".
  std::string kind;
  /// The constant; or the name, the function, or the variable of a comprehension.
  Document value = {};
  /// For "for": the element, the sequence, and any conditions. For "if": the condition, and the two results.
  std::vector<PythonExpression> parts = {};
};

using PythonNames = std::map<std::string, Document>;

/// A number, a text or an array. Throws InputError.
Document python_value(const PythonExpression& expression, const PythonNames& names);
/// The same in a spec's terms. `parameters` has each one's values, and `constants` all other names. Throws InputError.
std::string spec_expression(const PythonExpression& expression, const PythonNames& parameters,
                            const PythonNames& constants);

}  // namespace foretune::tuner
