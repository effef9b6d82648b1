#include "predictor/base/numbers.hpp"

#include <algorithm>
#include <map>
#include <string>

#include "predictor/base/text.hpp"

namespace foretune {
namespace {

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  for (std::size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
}

bool has_whole_groups(std::string_view digits) {
  if (digits.starts_with('-') || digits.starts_with('+')) digits.remove_prefix(1);
  const std::vector<std::string_view> groups = split(digits, '_');
  return !groups.front().empty() && groups.front().size() <= 3 && groups.front().front() != '0' &&
         std::all_of(groups.begin() + 1, groups.end(), [](std::string_view group) { return group.size() == 3; });
}

}  // namespace

std::optional<Value> read_number(std::string_view text, char decimal_mark) {
  constexpr std::size_t max_length = 400;
  if (const auto integer = parse_integer(text)) return *integer;
  if (text.size() > max_length) return std::nullopt;
  std::string plain(text);
  replace_all(plain, "\u2212", "-");
  for (const char* separator : {decimal_mark == '.' ? "," : ".", " ", "'", "\u00A0", "\u202F", "\u2009", "\u2019"})
    replace_all(plain, separator, "_");
  std::replace(plain.begin(), plain.end(), ',', '.');
  if (const std::size_t last = plain.rfind('_'); last != std::string::npos) {
    const std::size_t whole_end = plain.find_first_of(".eE");
    if (last > whole_end || !has_whole_groups(std::string_view(plain).substr(0, whole_end))) return std::nullopt;
    std::erase(plain, '_');
  }
  const Value value = Value::parse(plain);
  return value.kind() == Kind::word ? std::nullopt : std::optional(value);
}

std::optional<double> us_per_unit(std::string_view unit) {
  // "miliseconds" is common in T4 files.
  static const std::map<std::string_view, double> prefixes = {{"n", 1e-3},   {"nano", 1e-3}, {"u", 1},   {"µ", 1},
                                                              {"μ", 1},      {"micro", 1},   {"m", 1e3}, {"milli", 1e3},
                                                              {"mili", 1e3}, {"", 1e6}};
  for (const std::string_view second : {"seconds", "second", "secs", "sec", "s"}) {
    const auto prefix =
        unit.ends_with(second) ? prefixes.find(unit.substr(0, unit.size() - second.size())) : prefixes.end();
    if (prefix != prefixes.end()) return prefix->second;
  }
  return std::nullopt;
}

}  // namespace foretune
