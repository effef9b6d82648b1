#include "datasets/text/compression.hpp"

#include <bzlib.h>
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

#include <array>
#include <memory>
#include <span>

#include "foretune/error.hpp"
#include "predictor/base/files.hpp"
#include "predictor/base/text.hpp"
#include "predictor/base/unicode.hpp"

namespace foretune {
namespace {

constexpr int archive_level = 19;
constexpr std::uint64_t max_xz_memory = 256 << 20;

enum class Progress : std::uint8_t { more, end, damaged };

// Each decoder reads one stream. A step shortens `in` and `out` by what it used.
template <typename Stream, typename Call>
auto step_c_stream(Stream& stream, std::span<char>& in, std::span<char>& out, Call call) {
  stream.next_in = reinterpret_cast<decltype(stream.next_in)>(in.data());
  stream.avail_in = static_cast<decltype(stream.avail_in)>(in.size());
  stream.next_out = reinterpret_cast<decltype(stream.next_out)>(out.data());
  stream.avail_out = static_cast<decltype(stream.avail_out)>(out.size());
  const auto result = call();
  in = in.last(stream.avail_in);
  out = out.last(stream.avail_out);
  return result;
}

struct Gzip {
  Gzip() { inflateInit2(&stream, MAX_WBITS + 16); }
  ~Gzip() { inflateEnd(&stream); }
  Progress step(std::span<char>& in, std::span<char>& out) {
    const int result = step_c_stream(stream, in, out, [&] { return inflate(&stream, Z_NO_FLUSH); });
    return result == Z_STREAM_END ? Progress::end : result == Z_OK ? Progress::more : Progress::damaged;
  }
  z_stream stream{};
};

struct Bzip2 {
  Bzip2() { BZ2_bzDecompressInit(&stream, 0, 0); }
  ~Bzip2() { BZ2_bzDecompressEnd(&stream); }
  Progress step(std::span<char>& in, std::span<char>& out) {
    const int result = step_c_stream(stream, in, out, [&] { return BZ2_bzDecompress(&stream); });
    return result == BZ_STREAM_END ? Progress::end : result == BZ_OK ? Progress::more : Progress::damaged;
  }
  bz_stream stream{};
};

struct Xz {
  Xz() {
    if (lzma_stream_decoder(&stream, max_xz_memory, 0) != LZMA_OK) throw std::bad_alloc();
  }
  ~Xz() { lzma_end(&stream); }
  Progress step(std::span<char>& in, std::span<char>& out) {
    const lzma_ret result = step_c_stream(stream, in, out, [&] { return lzma_code(&stream, LZMA_RUN); });
    return result == LZMA_STREAM_END ? Progress::end : result == LZMA_OK ? Progress::more : Progress::damaged;
  }
  lzma_stream stream{};
};

struct Zstd {
  Progress step(std::span<char>& in, std::span<char>& out) const {
    ZSTD_inBuffer from{in.data(), in.size(), 0};
    ZSTD_outBuffer to{out.data(), out.size(), 0};
    const std::size_t result = ZSTD_decompressStream(context.get(), &to, &from);
    in = in.subspan(from.pos);
    out = out.subspan(to.pos);
    return ZSTD_isError(result) != 0 ? Progress::damaged : result == 0 ? Progress::end : Progress::more;
  }
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context{ZSTD_createDCtx(), ZSTD_freeDCtx};
};

// Calls `take` with each piece of output. Files may hold several streams in a row.
template <typename Decoder, typename Take>
void decode(std::span<char> in, const std::string& origin, Take take) {
  std::array<char, 1 << 16> buffer{};
  while (!in.empty()) {
    Decoder decoder;
    for (Progress progress = Progress::more; progress == Progress::more;) {
      const std::size_t before = in.size();
      std::span<char> out = buffer;
      progress = decoder.step(in, out);
      const bool stuck = progress == Progress::more && in.size() == before && out.size() == buffer.size();
      if (progress == Progress::damaged || stuck)
        throw InputError(origin + ": the compressed data is damaged or cut short");
      take(std::string_view(buffer.data(), buffer.size() - out.size()));
    }
  }
}

template <typename Decoder>
std::string expand(std::string& bytes, const std::string& origin, std::uint64_t max_bytes) {
  // Measured first, so that a small file which expands enormously is refused in little memory.
  std::uint64_t size = 0;
  decode<Decoder>(bytes, origin, [&](std::string_view piece) {
    size += piece.size();
    if (size > max_bytes)
      throw InputError(
          concat(origin, ": expands past the limit of ", with_commas(static_cast<std::int64_t>(max_bytes)), " bytes"));
  });
  std::string expanded;
  expanded.reserve(size);
  decode<Decoder>(bytes, origin, [&](std::string_view piece) { expanded += piece; });
  return expanded;
}

}  // namespace

std::string decompress(std::string bytes, const std::string& origin, std::uint64_t max_bytes) {
  if (bytes.starts_with("\x1F\x8B")) return expand<Gzip>(bytes, origin, max_bytes);
  if (bytes.starts_with("BZh") && bytes.size() > 10 && bytes.compare(4, 6, "1AY&SY") == 0)
    return expand<Bzip2>(bytes, origin, max_bytes);
  if (bytes.starts_with("\xFD\x37zXZ")) return expand<Xz>(bytes, origin, max_bytes);
  if (bytes.starts_with("\x28\xB5\x2F\xFD")) return expand<Zstd>(bytes, origin, max_bytes);
  return bytes;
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
