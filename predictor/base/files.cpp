#include "predictor/base/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <random>
#include <system_error>

#include "foretune/error.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) return false;
    bytes.remove_prefix(static_cast<std::size_t>(written));
  }
  return true;
}

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) ::close(number_);
}

std::string system_error_text() { return std::generic_category().message(errno); }

std::string read_file(const std::filesystem::path& path, std::uint64_t max_bytes) {
  const auto unreadable = [&] { return InputError(concat("cannot read ", path.string(), ": ", system_error_text())); };
  const auto check_size = [&](std::uint64_t size) {
    if (size <= max_bytes) return;
    throw InputError(concat(path.string(), ": larger than the limit of ",
                            with_commas(static_cast<std::int64_t>(max_bytes)), " bytes for this kind of file"));
  };
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status {};
  if (!file || ::fstat(file.get(), &status) != 0) throw unreadable();
  check_size(static_cast<std::uint64_t>(status.st_size));

  std::string bytes;
  bytes.reserve(static_cast<std::size_t>(status.st_size));
  std::array<char, 1 << 16> chunk{};
  for (;;) {
    const ssize_t count = ::read(file.get(), chunk.data(), chunk.size());
    if (count == 0) return bytes;
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw unreadable();
    bytes.append(chunk.data(), static_cast<std::size_t>(count));
    check_size(bytes.size());  // a pipe has no size to check beforehand
  }
}

std::string read_start(const std::filesystem::path& path, std::size_t count) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  std::string bytes(count, '\0');
  const ssize_t got = file ? ::pread(file.get(), bytes.data(), count, 0) : 0;
  bytes.resize(got > 0 ? static_cast<std::size_t>(got) : 0);
  return bytes;
}

void publish_file(const std::filesystem::path& path, std::string_view bytes) {
  const auto failure = [&] { return concat("cannot write ", path.string(), ": ", system_error_text()); };
  std::error_code ignored;
  if (std::filesystem::is_other(path, ignored)) {  // a pipe or a device must not be replaced
    const Descriptor stream(::open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (!stream || !write_all(stream.get(), bytes)) throw Error(failure());
    return;
  }
  const std::filesystem::path resolved = std::filesystem::canonical(path, ignored);
  const std::filesystem::path& target = resolved.empty() ? path : resolved;
  const std::string partial = concat(target.string(), ".partial-", std::random_device{}());
  const Descriptor file(::open(partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file) throw InputError(failure());
  if (write_all(file.get(), bytes) && ::fsync(file.get()) == 0 && ::rename(partial.c_str(), target.c_str()) == 0)
    return;
  const bool is_folder = errno == EISDIR;
  const std::string message = failure();
  ::unlink(partial.c_str());
  if (is_folder) throw InputError(message);
  throw Error(message);
}

}  // namespace foretune
