// The rule language: C's arithmetic, comparisons and conditions over integers, reals and words.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "predictor/spec/program.hpp"

namespace foretune {

inline constexpr std::size_t max_expression_length = 4096;
inline constexpr int max_expression_depth = 64;

/// The names that an expression may use.
using Scope = std::map<std::string, Node, std::less<>>;

/// Throws InputError with the column and the cause.
Node parse_expression(std::string_view text, const Scope& scope, Program& program);

}  // namespace foretune
