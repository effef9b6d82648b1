#include "predictor/toml/unicode.hpp"

#include <rapidjson/encodedstream.h>
#include <rapidjson/memorystream.h>

#include <utility>

namespace foretune {
namespace {

// Takes RapidJSON's output, and turns CR and CRLF into LF.
struct UnixText {
  using Ch = char;
  void Put(char c) {  // NOLINT(readability-identifier-naming)
    if (c != '\n' || last != '\r') text += c == '\r' ? '\n' : c;
    last = c;
  }
  std::string text;
  char last = 0;
};

}  // namespace

std::string to_utf8(std::string_view bytes) {
  rapidjson::MemoryStream memory(bytes.data(), bytes.size());
  rapidjson::AutoUTFInputStream<unsigned, rapidjson::MemoryStream> in(memory);
  UnixText out;
  out.text.reserve(bytes.size());
  while (in.Peek() != 0 || memory.Tell() < bytes.size()) {
    const auto [first, after_first] = std::pair(in.Peek(), memory);
    unsigned code = 0;
    if (!rapidjson::AutoUTF<unsigned>::Decode(in, &code)) {
      // A byte that starts no UTF-8 character stands for itself, as in Latin-1. The stream reads one unit ahead.
      code = in.GetType() == rapidjson::kUTF8 ? first & 0xFF : 0xFFFD;
      memory = after_first;
      in.Take();
    }
    rapidjson::UTF8<>::Encode(out, code);
  }
  return std::move(out.text);
}

}  // namespace foretune
