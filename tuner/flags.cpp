#include "tuner/flags.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <variant>

#include "predictor/base/text.hpp"

namespace foretune::tuner {
namespace {

constexpr double max_duration_ms = 1e12;

std::string key_of(const Flag& flag) {
  std::string key = lowercase(flag.name().substr(flag.label.find_first_not_of('-')));
  std::ranges::replace(key, '-', '_');
  return key;
}

std::vector<std::string> words_in(const Document& value) {
  std::vector<std::string> words;
  for (const Document& item : value.is(Document::Type::array) ? value.items() : Document::Array{value})
    words.push_back(item.value().text());
  return words;
}

void read_value(const Document& value, const Flag& /*flag*/, bool& place) { place = value.boolean(); }
void read_value(const Document& value, const Flag& /*flag*/, double& place) { place = value.real(); }

void read_value(const Document& value, const Flag& flag, std::string& place) {
  place = flag.form.find(',') == std::string::npos ? value.text() : join(words_in(value), ",");
}

void read_value(const Document& value, const Flag& /*flag*/, std::vector<std::string>& place) {
  place = words_in(value);
}

void read_value(const Document& value, const Flag& flag, Duration& place) {
  place =
      parse_duration(value.is(Document::Type::text) ? value.text() : fmt::format("{:f}", value.real()), key_of(flag));
}

void read_value(const Document& value, const Flag& /*flag*/, Problems& place) {
  for (const Document& item : value.is(Document::Type::array) ? value.items() : Document::Array{value})
    item.is(Document::Type::text) ? void(place.file = item.text()) : place.records.push_back(item.record());
}

// A document has no integer from 2^63 up, so a seed that large is written as text.
template <std::integral T>
void read_value(const Document& value, const Flag& /*flag*/, T& place) {
  const std::string text = value.value().text();
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), place);
  if (error != std::errc() || end != text.data() + text.size())
    throw InputError(concat("expected a whole number", std::is_signed_v<T> ? "" : " from 0 up", ", not ", quote(text)));
}

template <typename T>
void read_value(const Document& value, const Flag& flag, std::optional<T>& place) {
  read_value(value, flag, place.emplace());
}

Document written(const auto& value) { return value; }
Document written(std::size_t value) { return std::to_string(value); }
Document written(Duration value) { return value.count() > 0 ? concat(value.count(), "ms") : Document(); }
Document written(const std::vector<std::string>& value) { return Document::array(value); }

Document written(const Problems& value) {
  Document list = Document::array(value.records);
  list.push_back(value.file);
  return list;
}

}  // namespace

std::vector<std::string> Flag::choices() const {
  const std::vector<std::string_view> words = split(form, '|');
  return {words.begin(), words.size() > 1 ? words.end() : words.begin()};
}

Flags operator+(Flags first, const Flags& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

void read_flags(const Flags& flags, const Document& values) {
  std::vector<std::string> keys(flags.size());
  std::ranges::transform(flags, keys.begin(), key_of);
  for (const Document::Member& given : values.members()) {
    const auto known = std::ranges::find(keys, given.name);
    if (known == keys.end()) throw InputError(unknown_name("option", given.name, keys));
    if (given.value.is(Document::Type::null)) continue;
    const Flag& flag = flags[known - keys.begin()];
    try {
      std::visit([&](auto* place) { read_value(given.value, flag, *place); }, flag.place);
    } catch (const InputError& error) {
      throw InputError(concat(given.name, ": ", error.what()));
    }
  }
}

Document write_flags(const Flags& flags) {
  Document values = Document::table();
  for (const Flag& flag : flags)
    values.set(key_of(flag), std::visit([](const auto* place) { return written(*place); }, flag.place));
  return values;
}

void check_flags(const Flags& flags) {
  for (const Flag& flag : flags) {
    const auto* const* word = std::get_if<std::string*>(&flag.place);
    if (word == nullptr) continue;
    const std::vector<std::string> choices = flag.choices();
    if ((*word)->empty() && flag.is_required()) throw InputError(key_of(flag) + " is required");
    if (!(*word)->empty() && !choices.empty() && std::ranges::count(choices, **word) == 0)
      throw InputError(unknown_name(key_of(flag), **word, choices));
  }
}

Duration parse_duration(std::string_view text, std::string_view flag) {
  static const std::map<std::string, double> unit_ms = {{"ms", 1},  {"", 1e3},    {"s", 1e3},
                                                        {"m", 6e4}, {"min", 6e4}, {"h", 3.6e6}};
  constexpr std::string_view digits = "0123456789.";
  double total_ms = 0;
  for (std::string_view rest = trim(text); !rest.empty();) {
    const std::size_t unit_start = std::min(rest.find_first_not_of(digits), rest.size());
    const std::size_t end = std::min(rest.find_first_of(digits, unit_start), rest.size());
    const auto number = parse_real(rest.substr(0, unit_start));
    const auto unit = unit_ms.find(lowercase(trim(rest.substr(unit_start, end - unit_start))));
    total_ms = number && unit != unit_ms.end() ? total_ms + *number * unit->second : std::nan("");
    rest.remove_prefix(end);
  }
  if (!(total_ms >= 1 && total_ms < max_duration_ms))
    throw InputError(fmt::format("{} is {}; give a time such as 90s, 5m or 1h", flag, quote(text)));
  return Duration(std::llround(total_ms));
}

std::string duration_text(double seconds) {
  const std::int64_t whole = std::llround(seconds);
  if (seconds < 10) return fmt::format("{:.1f} s", seconds);
  if (whole < 120) return fmt::format("{} s", whole);
  return whole < 3600 ? fmt::format("{} min {} s", whole / 60, whole % 60)
                      : fmt::format("{} h {} min", whole / 3600, whole / 60 % 60);
}

}  // namespace foretune::tuner
