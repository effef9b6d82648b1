// Reads a spec from TOML. A library of its own, so that a program that only predicts needs no TOML parser.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "predictor/spec/spec.hpp"

namespace foretune {

inline constexpr std::size_t max_spec_bytes = 1 << 20;

/// `origin` names the text in error messages.
std::shared_ptr<const Spec> parse_spec(std::string_view toml_text, const std::string& origin);

}  // namespace foretune
