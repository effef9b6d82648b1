#include "predictor/base/unicode.hpp"

#include <bit>
#include <cstdint>

namespace foretune {
namespace {

void append_code_point(std::string& text, std::uint32_t code) {
  if (code < 0x80) {
    text += static_cast<char>(code);
    return;
  }
  const int continuations = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text += static_cast<char>((0xFF80U >> continuations) | (code >> (6 * continuations)));
  for (int i = continuations - 1; i >= 0; --i) text += static_cast<char>(0x80 | ((code >> (6 * i)) & 0x3F));
}

std::string from_utf16(std::string_view bytes, bool big_endian) {
  const auto unit = [&](std::size_t at) -> std::uint32_t {
    const auto first = static_cast<std::uint8_t>(bytes[at]);
    const auto second = static_cast<std::uint8_t>(bytes[at + 1]);
    return big_endian ? first << 8 | second : second << 8 | first;
  };
  std::string text;
  for (std::size_t at = 0; at + 1 < bytes.size(); at += 2) {
    std::uint32_t code = unit(at);
    if (code >> 10 == 0x36 && at + 3 < bytes.size() && unit(at + 2) >> 10 == 0x37) {
      at += 2;
      code = 0x10000 + ((code & 0x3FF) << 10 | (unit(at) & 0x3FF));
    }
    append_code_point(text, code >> 11 == 0x1B ? 0xFFFD : code);
  }
  return text;
}

bool is_utf8(std::string_view bytes) {
  int expected = 0;
  for (const char byte : bytes) {
    const int ones = std::countl_one(static_cast<std::uint8_t>(byte));
    if ((ones == 1) != (expected > 0) || ones > 4) return false;
    expected = ones == 1 ? expected - 1 : ones == 0 ? 0 : ones - 1;
  }
  return expected == 0;
}

std::string decode(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF"))
    return from_utf16(bytes.substr(2), bytes[0] == '\xFE');
  // Without a mark, UTF-16 shows by the zero half of its first character.
  if (bytes.size() >= 2 && (bytes[0] == 0) != (bytes[1] == 0)) return from_utf16(bytes, bytes[0] == 0);
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.remove_prefix(3);
  if (is_utf8(bytes)) return std::string(bytes);
  std::string text;
  for (const char byte : bytes) append_code_point(text, static_cast<std::uint8_t>(byte));
  return text;
}

}  // namespace

std::string to_utf8(std::string_view bytes) {
  std::string text = decode(bytes);
  std::size_t length = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\r' && text[i + 1] == '\n') continue;
    text[length++] = text[i] == '\r' ? '\n' : text[i];
  }
  text.resize(length);
  return text;
}

}  // namespace foretune
