// Reads a spec from TOML. A library of its own, so that a program that only predicts needs no TOML parser.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "predictor/spec/spec.hpp"

namespace foretune {

inline constexpr std::size_t max_spec_bytes = 1 << 20;

/// A file's text; nothing if there is no such file.
using ReadText = std::function<std::optional<std::string>(const std::filesystem::path&)>;

/// `origin` names the text in error messages. The files that it `extends` are read with `read`, from beside `origin`.
std::shared_ptr<const Spec> parse_spec(std::string_view toml_text, const std::string& origin,
                                       const ReadText& read = {});

}  // namespace foretune
