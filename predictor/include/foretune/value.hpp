#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace foretune {

enum class Kind : std::uint8_t { integer, real, word };

/// The value of a problem field or of a parameter.
class Value {
 public:
  Value() = default;
  template <std::integral T>
  Value(T integer) : value_(static_cast<std::int64_t>(integer)) {}
  template <std::floating_point T>
  Value(T real) : value_(static_cast<double>(real)) {}
  Value(std::string word) : value_(std::move(word)) {}
  Value(const char* word) : value_(std::string(word)) {}

  /// Reads text as an integer if it is one, else as a real, else as a word.
  static Value parse(std::string_view text);

  Kind kind() const { return static_cast<Kind>(value_.index()); }
  /// Each of these throws InputError for a value of another kind, except that an integer is a real too.
  std::int64_t integer() const;
  double real() const;
  const std::string& word() const;
  /// Text that `parse` reads back as the same number.
  std::string text() const;

  friend bool operator==(const Value&, const Value&) = default;
  friend bool operator<(const Value& a, const Value& b) { return a.value_ < b.value_; }

 private:
  std::variant<std::int64_t, double, std::string> value_;
};

struct NamedValue {
  std::string name;
  Value value;
  friend bool operator==(const NamedValue&, const NamedValue&) = default;
};

/// A problem or a configuration, spelled out by name.
using Record = std::vector<NamedValue>;

/// One named value passed to `predict()`. It borrows its strings, and is cheap enough to build before every launch.
class Field {
 public:
  template <std::integral T>
  Field(std::string_view name, T integer) : Field(name, Kind::integer, static_cast<std::uint64_t>(integer), {}) {}
  template <std::floating_point T>
  Field(std::string_view name, T real)
      : Field(name, Kind::real, std::bit_cast<std::uint64_t>(static_cast<double>(real)), {}) {}
  Field(std::string_view name, std::string_view word) : Field(name, Kind::word, digest(word), word) {}
  explicit Field(const NamedValue& named);

  std::string_view name() const { return name_; }
  Value value() const;
  /// Two words that identify the field in the prediction cache.
  std::uint64_t name_key() const { return name_key_; }
  std::uint64_t value_key() const { return value_key_; }

 private:
  Field(std::string_view name, Kind kind, std::uint64_t value_key, std::string_view word)
      : name_key_(digest(name) + static_cast<std::uint64_t>(kind)),
        value_key_(value_key),
        name_(name),
        word_(word),
        kind_(kind) {}

  // Inline, so that the digest of a literal name is computed by the compiler.
  [[gnu::always_inline]] static std::uint64_t digest(std::string_view text) {
    std::uint64_t state = text.size();
    const auto absorb = [&state](const char* bytes, std::size_t count) {
      std::uint64_t chunk = 0;
      std::memcpy(&chunk, bytes, count);
      state = (std::rotl(state, 29) * 0x9E3779B97F4A7C15U ^ chunk) * 0xD6E8FEB86659FD93U;
    };
    std::size_t done = 0;
    for (; done + 8 <= text.size(); done += 8) absorb(text.data() + done, 8);
    if (done < text.size()) absorb(text.data() + done, text.size() - done);
    return state;
  }

  std::uint64_t name_key_;
  std::uint64_t value_key_;
  std::string_view name_;
  std::string_view word_;
  Kind kind_;
};

}  // namespace foretune
