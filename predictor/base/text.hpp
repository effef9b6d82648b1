// Small text helpers. The predictor links only the standard library, so it cannot use fmt.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace foretune {

/// The shortest text that reads back as `number`.
std::string real_text(double number);

inline void append(std::string& text, std::string_view part) { text += part; }
inline void append(std::string& text, char part) { text += part; }
inline void append(std::string& text, double part) { text += real_text(part); }
void append(std::string& text, std::integral auto part) { text += std::to_string(part); }

template <typename... Parts>
std::string concat(const Parts&... parts) {
  std::string text;
  (append(text, parts), ...);
  return text;
}

/// 140000 as "140,000".
std::string with_commas(std::int64_t number);
/// In single quotes, shortened, with control characters replaced: safe to put in a message.
std::string quote(std::string_view text);
std::string lowercase(std::string_view text);
std::string_view trim(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(std::span<const std::string> parts, std::string_view separator);
bool is_identifier(std::string_view text);
/// Calls `visit` with each run of letters, digits and underscores in `text`.
void for_each_identifier(std::string_view text, const std::function<void(std::string_view)>& visit);

/// Both accept a leading plus sign, and nothing after the number.
std::optional<std::int64_t> parse_integer(std::string_view text);
std::optional<double> parse_real(std::string_view text);

/// The candidate that `name` is probably a misspelling of.
std::optional<std::string> nearest_name(std::string_view name, std::span<const std::string> candidates);
/// "unknown <what> 'name'", followed by the nearest candidate or else the list of them.
std::string unknown_name(std::string_view what, std::string_view name, std::span<const std::string> candidates);

/// The `name` members of a container's elements.
template <typename Items>
std::vector<std::string> names_of(const Items& items) {
  std::vector<std::string> names;
  names.reserve(items.size());
  for (const auto& item : items) names.emplace_back(item.name);
  return names;
}

/// The position of the element whose `name` member is `name`.
template <typename Items>
std::optional<std::size_t> index_named(const Items& items, std::string_view name) {
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (items[i].name == name) return i;
  }
  return std::nullopt;
}

}  // namespace foretune
