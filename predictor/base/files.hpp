#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

namespace foretune {

/// Owns a POSIX file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_;
};

/// Throws InputError if the file cannot be read or holds more than `max_bytes`.
std::string read_file(const std::filesystem::path& path, std::uint64_t max_bytes);
/// Up to `count` first bytes; empty if the file cannot be read.
std::string read_start(const std::filesystem::path& path, std::size_t count);

/// Writes beside `path` and renames, so that a reader sees the old file or the new one and never a part.
void publish_file(const std::filesystem::path& path, std::string_view bytes);

/// The text of the last system call's error.
std::string system_error_text();

}  // namespace foretune
