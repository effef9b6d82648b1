// The primitives of foretune's binary formats: varints, little-endian words and counted strings.
#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "foretune/error.hpp"

namespace foretune {

class ByteWriter {
 public:
  void varint(std::uint64_t number) {
    for (; number >= 0x80; number >>= 7) bytes_ += static_cast<char>(number | 0x80);
    bytes_ += static_cast<char>(number);
  }
  /// Zigzag-coded, so that small negative numbers stay short.
  void signed_varint(std::int64_t number) {
    varint((static_cast<std::uint64_t>(number) << 1) ^ static_cast<std::uint64_t>(number >> 63));
  }
  template <typename T>
  void fixed(T number) {
    bytes_.append(reinterpret_cast<const char*>(&number), sizeof number);
  }
  void raw(std::string_view bytes) { bytes_ += bytes; }
  void counted(std::string_view bytes) {
    varint(bytes.size());
    raw(bytes);
  }

  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

/// Throws InputError instead of reading past the end.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  std::uint64_t varint() {
    std::uint64_t number = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const auto byte = fixed<std::uint8_t>();
      number |= std::uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return number;
    }
    throw InputError("a number is malformed");
  }
  std::int64_t signed_varint() {
    const std::uint64_t coded = varint();
    return static_cast<std::int64_t>((coded >> 1) ^ (0 - (coded & 1)));
  }
  /// A varint that must be under `limit`.
  std::size_t index(std::size_t limit) {
    const std::uint64_t number = varint();
    if (number >= limit) throw InputError("an index or a count is out of range");
    return number;
  }
  /// The number of items that follow. Each takes a byte at least, so a false count allocates nothing.
  std::size_t count() { return index(rest_.size()); }
  template <typename T>
  T fixed() {
    T number;
    std::memcpy(&number, raw(sizeof number).data(), sizeof number);
    return number;
  }
  std::string_view raw(std::size_t size) {
    if (size > rest_.size()) throw InputError("the data ends too early");
    const std::string_view bytes = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return bytes;
  }
  std::string_view counted() { return raw(varint()); }
  bool done() const { return rest_.empty(); }

 private:
  std::string_view rest_;
};

template <typename T>
std::string_view bytes_of(const std::vector<T>& items) {
  static_assert(std::is_trivially_copyable_v<T>);
  return {reinterpret_cast<const char*>(items.data()), items.size() * sizeof(T)};
}

template <typename T>
std::vector<T> vector_from_bytes(std::string_view bytes) {
  if (bytes.size() % sizeof(T) != 0) throw InputError("an array is cut short");
  std::vector<T> items(bytes.size() / sizeof(T));
  if (!items.empty()) std::memcpy(items.data(), bytes.data(), bytes.size());
  return items;
}

}  // namespace foretune
