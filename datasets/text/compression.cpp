#include "datasets/text/compression.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <zlib.h>
#include <zstd.h>

#include <array>
#include <memory>

#include "foretune/error.hpp"
#include "predictor/base/bytes.hpp"
#include "predictor/base/files.hpp"
#include "predictor/base/text.hpp"
#include "predictor/toml/unicode.hpp"

namespace foretune {
namespace {

constexpr int archive_level = 19;

using Reader = std::unique_ptr<archive, decltype(&archive_read_free)>;

Reader reader_of(std::string_view bytes, std::initializer_list<int (*)(archive*)> supported) {
  Reader reader(archive_read_new(), archive_read_free);
  for (const auto support : supported) support(reader.get());
  if (archive_read_open_memory(reader.get(), bytes.data(), bytes.size()) != ARCHIVE_OK) reader.reset();
  return reader;
}

InputError damaged(const std::string& origin) {
  return InputError(origin + ": the compressed data or the archive is damaged or cut short");
}

// Null at the end.
archive_entry* next_entry(const Reader& reader, const std::string& origin) {
  archive_entry* entry = nullptr;
  const int result = reader ? archive_read_next_header(reader.get(), &entry) : ARCHIVE_FATAL;
  if (result < ARCHIVE_WARN || result == ARCHIVE_RETRY) throw damaged(origin);
  return result == ARCHIVE_EOF ? nullptr : entry;
}

// Returns the entry's size, and appends it to `contents` if there are any.
std::uint64_t read_entry(const Reader& reader, const std::string& origin, std::uint64_t max_bytes,
                         std::string* contents) {
  std::array<char, 1 << 16> buffer{};
  std::uint64_t size = 0;
  while (const la_ssize_t count = archive_read_data(reader.get(), buffer.data(), buffer.size())) {
    if (count < 0) throw damaged(origin);
    size += count;
    if (size > max_bytes)
      throw InputError(
          concat(origin, ": expands past the limit of ", with_commas(static_cast<std::int64_t>(max_bytes)), " bytes"));
    if (contents != nullptr) contents->append(buffer.data(), count);
  }
  return size;
}

// libarchive does not compare gzip's checksum. A file ends with that of its last member, and the member's length.
bool has_gzip_checksum(std::string_view file, std::string_view expanded) {
  ByteReader trailer(file.substr(file.size() - 8));
  const auto checksum = trailer.fixed<std::uint32_t>();
  const auto length = trailer.fixed<std::uint32_t>();
  if (length > expanded.size()) return false;
  if (length != static_cast<std::uint32_t>(expanded.size())) expanded.remove_prefix(expanded.size() - length);
  return crc32_z(0, reinterpret_cast<const Bytef*>(expanded.data()), expanded.size()) == checksum;
}

}  // namespace

std::string decompress(std::string bytes, const std::string& origin, std::uint64_t max_bytes) {
  const auto open = [&] {
    Reader reader = reader_of(
        bytes, {archive_read_support_filter_gzip, archive_read_support_filter_bzip2, archive_read_support_filter_xz,
                archive_read_support_filter_zstd, archive_read_support_format_raw, archive_read_support_format_empty});
    if (next_entry(reader, origin) == nullptr) reader.reset();
    return reader;
  };
  const Reader first = open();
  if (!first) return {};
  const int filters = archive_filter_count(first.get());
  if (filters == 1) return bytes;
  // Measured first, so that a small file which expands enormously is refused in little memory.
  std::string expanded;
  expanded.reserve(read_entry(first, origin, max_bytes, nullptr));
  read_entry(open(), origin, max_bytes, &expanded);
  if (filters == 2 && archive_filter_code(first.get(), 0) == ARCHIVE_FILTER_GZIP && !has_gzip_checksum(bytes, expanded))
    throw damaged(origin);
  return expanded;
}

bool is_tar(std::string_view bytes) {
  const Reader reader = reader_of(bytes, {archive_read_support_format_tar});
  return reader && !bytes.starts_with('\0');
}

std::vector<TarEntry> tar_entries(std::string_view bytes, const std::string& origin) {
  const Reader reader = reader_of(bytes, {archive_read_support_format_tar});
  std::vector<TarEntry> entries;
  std::uint64_t room = std::max<std::uint64_t>(max_input_bytes, bytes.size());
  while (archive_entry* entry = next_entry(reader, origin)) {
    if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_pathname(entry) == nullptr) continue;
    entries.push_back({archive_entry_pathname(entry), {}});
    room -= read_entry(reader, origin, room, &entries.back().contents);
  }
  return entries;
}

std::string compress_zstd(std::string_view bytes) {
  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, archive_level);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  std::string compressed(ZSTD_compressBound(bytes.size()), '\0');
  const std::size_t size =
      ZSTD_compress2(context.get(), compressed.data(), compressed.size(), bytes.data(), bytes.size());
  if (ZSTD_isError(size) != 0) throw Error(concat("compressing failed: ", ZSTD_getErrorName(size)));
  compressed.resize(size);
  return compressed;
}

std::string read_input(const std::filesystem::path& path, std::uint64_t max_bytes) {
  return decompress(read_file(path, max_bytes), path.string(), max_bytes);
}

std::string read_text(const std::filesystem::path& path) { return to_utf8(read_input(path)); }

}  // namespace foretune
