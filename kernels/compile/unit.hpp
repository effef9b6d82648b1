#pragma once

#include <string>
#include <vector>

#include "kernels/kernel.hpp"
#include "predictor/spec/evaluator.hpp"

namespace foretune {

/// What the compiler is asked for, besides the source's text and the architecture. One unit is one binary.
struct Unit {
  /// A key of `Kernel::sources`.
  std::string source;
  /// With the values of its template arguments filled in.
  std::string function;
  /// "NAME value", sorted.
  std::vector<std::string> macros;
  std::vector<std::string> flags;

  /// One line that tells units apart, for people and as a key.
  std::string label() const;
  Document to_document() const;
  static Unit from_document(const Document& document);
};

/// The unit of one launch, for the evaluator's problem and configuration.
Unit unit_of(const Kernel& kernel, const Evaluator& evaluator, const LaunchSpec& launch);
/// Those of all launches that apply.
std::vector<Unit> units_of(const Kernel& kernel, const Evaluator& evaluator);

}  // namespace foretune
