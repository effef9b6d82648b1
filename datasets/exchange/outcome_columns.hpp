// Columns that say whether a run succeeded, such as `outcome`, `Status`, `correct` or `Skipped`.
#pragma once

#include <optional>

#include "datasets/measurement.hpp"
#include "datasets/text/delimited.hpp"

namespace foretune {

struct OutcomeColumn {
  enum class Kind : std::uint8_t { status, success, correctness, failure, exit_code, message };

  /// Nothing unless both the name and the cells fit. Throws InputError if it is a status whose cells cannot be read.
  static std::optional<OutcomeColumn> recognise(const DelimitedReader& table, std::size_t index);
  /// Nothing if the cell's word is unknown.
  std::optional<Outcome> outcome(std::string_view cell) const;

  std::size_t index;
  Kind kind;
};

}  // namespace foretune
