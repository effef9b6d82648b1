#include "foretune/value.hpp"

#include <cmath>

#include "foretune/error.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

Field field_of(const NamedValue& named) {
  switch (named.value.kind()) {
    case Kind::integer: return {named.name, named.value.integer()};
    case Kind::real: return {named.name, named.value.real()};
    default: return {named.name, named.value.word()};
  }
}

}  // namespace

Value Value::parse(std::string_view text) {
  if (const auto integer = parse_integer(text)) return *integer;
  if (const auto real = parse_real(text); real && std::isfinite(*real)) return *real;
  return std::string(text);
}

std::int64_t Value::integer() const {
  if (const auto* integer = std::get_if<std::int64_t>(&value_)) return *integer;
  throw InputError(concat(quote(text()), " is not an integer"));
}

double Value::real() const {
  if (const auto* real = std::get_if<double>(&value_)) return *real;
  if (const auto* integer = std::get_if<std::int64_t>(&value_)) return static_cast<double>(*integer);
  throw InputError(concat(quote(text()), " is not a number"));
}

const std::string& Value::word() const {
  if (const auto* word = std::get_if<std::string>(&value_)) return *word;
  throw InputError(concat(text(), " is not a word"));
}

std::string Value::text() const {
  return std::visit([](const auto& value) { return concat(value); }, value_);
}

Field::Field(const NamedValue& named) : Field(field_of(named)) {}

Value Field::value() const {
  switch (kind_) {
    case Kind::integer: return static_cast<std::int64_t>(value_key_);
    case Kind::real: return std::bit_cast<double>(value_key_);
    default: return std::string(word_);
  }
}

}  // namespace foretune
