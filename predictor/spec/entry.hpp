// A value of a spec with its place in the file, so that every complaint can say where.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "foretune/error.hpp"
#include "predictor/spec/spec.hpp"

namespace foretune {

class Entry {
 public:
  Entry(const Document& value, Spec& spec, std::string path = {}, std::string name = {})
      : value_(&value), spec_(&spec), path_(std::move(path)), name_(std::move(name)) {}

  /// The entry's key in its table.
  const std::string& name() const { return name_; }
  bool is(Document::Type type) const { return value_->is(type); }
  [[noreturn]] void fail(std::string_view cause) const;

  /// Refuses a table with any other key. The format's own keys match in any letter case.
  void allow_keys(std::initializer_list<std::string_view> keys) const;
  std::optional<Entry> find(std::string_view key) const;
  Entry operator[](std::string_view key) const;
  std::vector<Entry> members() const;
  /// The members of the table under `key`, if there is one.
  std::vector<Entry> members(std::string_view key) const;
  /// A list's items; anything else counts as a list of one.
  std::vector<Entry> items() const;

  Value value() const;
  std::string text() const;
  std::string text(std::string_view key) const;
  bool flag(std::string_view key) const;
  /// The position of the entry's text among `words`.
  std::size_t one_of(std::initializer_list<std::string_view> words) const;

  /// A number, or a string with an expression.
  Node expression() const;
  Node expression(Kind kind) const;
  Node expression(std::string_view key, Node otherwise) const;
  /// A list of integer expressions.
  std::vector<Node> expressions(std::size_t min_count, std::size_t max_count) const;

 private:
  template <typename Read>
  auto located(Read read) const;

  const Document* value_;
  Spec* spec_;
  std::string path_;
  std::string name_;
};

}  // namespace foretune
