// A stable 64-bit hash. Model files and databases store its results, so it must never change.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace foretune {

static_assert(std::endian::native == std::endian::little, "file formats and hashes assume a little-endian host");

/// A bijection in which every input bit reaches every output bit (the constants of SplitMix64).
constexpr std::uint64_t scramble(std::uint64_t x) {
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9U;
  x = (x ^ (x >> 27)) * 0x94D049BB133111EBU;
  return x ^ (x >> 31);
}

class Hash {
 public:
  Hash& add(std::uint64_t word) {
    state_ = scramble(state_ + 0x9E3779B97F4A7C15U) ^ word;
    return *this;
  }
  Hash& add(std::string_view bytes) {
    add(bytes.size());
    for (std::size_t done = 0; done < bytes.size(); done += 8) {
      std::uint64_t word = 0;
      std::memcpy(&word, bytes.data() + done, std::min<std::size_t>(8, bytes.size() - done));
      add(word);
    }
    return *this;
  }

  std::uint64_t value() const { return scramble(state_); }
  std::string hex() const {
    std::string text(16, '0');
    for (std::size_t i = 0; i < text.size(); ++i) text[i] = "0123456789abcdef"[(value() >> (60 - 4 * i)) & 15];
    return text;
  }

 private:
  std::uint64_t state_ = 0;
};

}  // namespace foretune
