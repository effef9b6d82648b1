// A tree of values whose tables keep their order. Specs, model files, worker messages and JSON output are all
// documents, so the predictor can read a spec from a model file without a TOML parser.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "foretune/value.hpp"

namespace foretune {

class Document {
 public:
  struct Member;
  using Array = std::vector<Document>;
  using Table = std::vector<Member>;
  /// The order is that of the binary encoding's tags.
  enum class Type : std::uint8_t { null, boolean, integer, real, text, array, table };

  static constexpr int max_depth = 64;

  Document();
  Document(bool boolean);
  template <std::integral T>
  Document(T integer) : Document(Value(integer)) {}
  Document(double real);
  Document(std::string text);
  Document(std::string_view text);
  Document(const char* text);
  Document(const Value& value);
  Document(const Record& record);
  Document(Array array);
  Document(Table table);
  template <typename T>
  Document(const std::optional<T>& maybe) : Document(maybe ? Document(*maybe) : Document()) {}
  Document(const Document& other);
  Document(Document&& other) noexcept;
  Document& operator=(const Document& other);
  Document& operator=(Document&& other) noexcept;
  ~Document();

  static Document table(std::initializer_list<Member> members = {});
  template <typename Items>
  static Document array(const Items& items) {
    return Array(items.begin(), items.end());
  }

  Type type() const { return static_cast<Type>(value_.index()); }
  bool is(Type type) const { return this->type() == type; }
  /// Each of these throws InputError if the document is of another type, except that an integer is a real too.
  bool boolean() const;
  std::int64_t integer() const;
  double real() const;
  const std::string& text() const;
  const Array& items() const;
  const Table& members() const;
  /// A number or a text; true and false are 1 and 0.
  Value value() const;
  Record record() const;

  /// A table's member, or null.
  const Document* find(std::string_view name) const;
  /// A table's member. Throws InputError if it is missing.
  const Document& operator[](std::string_view name) const;
  /// Adds or replaces a table's member.
  void set(std::string_view name, Document value);
  void push_back(Document item);

  /// Where the value stood in its file; 0 if unknown. Not encoded.
  int line() const { return line_; }
  void set_line(int line) { line_ = line; }

  std::string encode() const;
  static Document decode(std::string_view bytes);

 private:
  template <typename T>
  const T& get(Type expected) const;

  std::variant<std::monostate, bool, std::int64_t, double, std::string, Array, Table> value_;
  int line_ = 0;
};

struct Document::Member {
  std::string name;
  Document value;
};

}  // namespace foretune
