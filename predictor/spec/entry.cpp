#include "predictor/spec/entry.hpp"

#include <algorithm>
#include <cmath>

#include "predictor/base/text.hpp"

namespace foretune {

template <typename Read>
auto Entry::located(Read read) const {
  try {
    return read();
  } catch (const InputError& error) {
    fail(error.what());
  }
}

void Entry::fail(std::string_view cause) const {
  throw InputError(concat(spec_->origin, value_->line() > 0 ? concat(':', value_->line()) : "", ": ", path_,
                          path_.empty() ? "" : ": ", cause));
}

void Entry::allow_keys(std::initializer_list<std::string_view> keys) const {
  std::vector<std::string> seen;
  for (const Entry& member : members()) {
    const std::string key = lowercase(member.name());
    if (std::find(keys.begin(), keys.end(), key) == keys.end()) {
      member.fail(unknown_name("key", member.name(), std::vector<std::string>(keys.begin(), keys.end())));
    }
    if (std::find(seen.begin(), seen.end(), key) != seen.end()) member.fail("the key is given twice");
    seen.push_back(key);
  }
}

std::optional<Entry> Entry::find(std::string_view key) const {
  for (Entry& member : members()) {
    if (lowercase(member.name()) == key) return std::move(member);
  }
  return std::nullopt;
}

Entry Entry::operator[](std::string_view key) const {
  if (auto member = find(key)) return *member;
  fail(concat(quote(key), " is missing"));
}

std::vector<Entry> Entry::members() const {
  std::vector<Entry> entries;
  for (const auto& [name, value] : *located([&] { return &value_->members(); })) {
    entries.emplace_back(value, *spec_,
                         concat(path_, path_.empty() ? "" : ".", is_identifier(name) ? name : quote(name)), name);
  }
  return entries;
}

std::vector<Entry> Entry::members(std::string_view key) const {
  const auto table = find(key);
  return table ? table->members() : std::vector<Entry>{};
}

std::vector<Entry> Entry::items() const {
  if (!is(Document::Type::array)) return {*this};
  std::vector<Entry> entries;
  for (const Document& item : value_->items())
    entries.emplace_back(item, *spec_, concat(path_, '[', entries.size(), ']'));
  return entries;
}

Value Entry::value() const {
  Value value = located([&] { return value_->value(); });
  if (value.kind() == Kind::real && !std::isfinite(value.real())) fail("the number must be finite");
  if (value.kind() == Kind::integer && value.integer() == poison) fail("the number is too small");
  return value;
}

std::string Entry::text() const {
  return located([&] { return value_->text(); });
}

std::string Entry::text(std::string_view key) const {
  const auto member = find(key);
  return member ? member->text() : "";
}

bool Entry::flag(std::string_view key) const {
  const auto member = find(key);
  return member && member->located([&] { return member->value_->boolean(); });
}

std::size_t Entry::one_of(std::initializer_list<std::string_view> words) const {
  const auto* const match = std::find(words.begin(), words.end(), lowercase(trim(text())));
  if (match == words.end()) fail(unknown_name("value", text(), std::vector<std::string>(words.begin(), words.end())));
  return static_cast<std::size_t>(match - words.begin());
}

Node Entry::expression() const {
  if (!is(Document::Type::text)) return spec_->program.constant(value());
  return located([&] { return parse_expression(value_->text(), spec_->scope, spec_->program); });
}

Node Entry::expression(Kind kind) const {
  Program& program = spec_->program;
  const Node node = expression();
  if (program[node].kind == kind) return node;
  if (kind == Kind::real && program[node].kind == Kind::integer) return program.apply(Op::to_real, kind, node);
  if (kind == Kind::integer && is(Document::Type::real) && value_->real() == std::floor(value_->real())) {
    return program.apply(Op::floor, kind, node);
  }
  fail(kind == Kind::word      ? "expected a word"
       : kind == Kind::integer ? "expected an integer or a condition; floor() and ceil() turn a real into an integer"
                               : "expected a number");
}

Node Entry::expression(std::string_view key, Node otherwise) const {
  const auto member = find(key);
  return member ? member->expression(spec_->program[otherwise].kind) : otherwise;
}

std::vector<Node> Entry::expressions(std::size_t min_count, std::size_t max_count) const {
  std::vector<Node> nodes;
  for (const Entry& item : items()) nodes.push_back(item.expression(Kind::integer));
  if (nodes.size() < min_count || nodes.size() > max_count) {
    fail(concat("expected ", min_count, min_count == max_count ? "" : concat(" to ", max_count), " items, found ",
                nodes.size()));
  }
  return nodes;
}

}  // namespace foretune
