// Just enough of C++'s lexical grammar to find what a source file declares, without preprocessing it.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace foretune {

/// A word, a number, a literal or one other character. A directive starts with "#" and ends with a token "\n".
struct SourceToken {
  /// A part of the source's text.
  std::string_view text;
  std::size_t line;
  bool in_directive;
};

/// Without comments.
std::vector<SourceToken> tokens_of(std::string_view source);

/// `#define NAME value`, or `const int NAME = 16;`.
struct SourceSetting {
  std::string_view name;
  std::string_view value;
  /// A macro's whole directive; empty for a constant.
  std::string_view directive;
  std::size_t line;
};

/// The macros without parameters that are never undefined, and the constants that are a number or a truth value.
std::vector<SourceSetting> settings_in(const std::vector<SourceToken>& tokens);

/// The names in the conditions of #if, #ifdef and their kin.
std::vector<SourceToken> tested_names(const std::vector<SourceToken>& tokens);

}  // namespace foretune
