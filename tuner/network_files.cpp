#include "tuner/network_files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <filesystem>
#include <map>
#include <numeric>
#include <regex>

#include "datasets/text/compression.hpp"
#include "kernels/sparse/number_lines.hpp"
#include "kernels/sparse/pattern.hpp"
#include "predictor/base/parallel.hpp"
#include "predictor/base/text.hpp"
#include "predictor/toml/unicode.hpp"

namespace foretune {
namespace {

namespace fs = std::filesystem;

// The official input of 65,536 neurons has 5 GB.
constexpr std::uint64_t max_network_input_bytes = std::uint64_t{16} << 30;
constexpr std::int64_t image_side = 32;

// A size of 0 is whatever the file needs.
SparseMatrix parse_sized(std::string_view bytes, const std::string& origin, std::int64_t rows, std::int64_t cols) {
  const std::string text = to_utf8(bytes);
  NumberLines lines(text, origin);
  const bool has_lines = lines.first();
  if (std::optional<SparseMatrix> matrix = parse_matrix_market(text, origin)) {
    if ((rows > 0 && matrix->rows != rows) || (cols > 0 && matrix->cols != cols))
      lines.fail(
          fmt::format("the matrix is {} by {}, but the network has {} neurons", matrix->rows, matrix->cols, cols));
    return std::move(*matrix);
  }
  if (!has_lines) lines.fail("the file holds no entry");
  std::vector<MatrixEntry> entries;
  std::int64_t last_row = 0;
  std::int64_t last_column = 0;
  do {
    const std::int64_t row = lines.integer(0, "the row", 1, rows > 0 ? rows : max_matrix_side);
    const std::int64_t column = lines.integer(1, "the column", 1, cols > 0 ? cols : max_matrix_side);
    const double value = lines.real(2, "the value");
    if (!(std::abs(value) < 3.4e38)) lines.fail("the value is not finite in fp32");
    if (std::ssize(entries) == max_matrix_entries) lines.fail("there are more than 2^30 entries");
    entries.push_back(
        {static_cast<std::int32_t>(row - 1), static_cast<std::int32_t>(column - 1), static_cast<float>(value)});
    last_row = std::max(last_row, row);
    last_column = std::max(last_column, column);
  } while (lines.next());
  return matrix_from_entries(std::max(rows, last_row), std::max(cols, last_column), std::move(entries));
}

struct LayerFile {
  std::string name;
  /// What the name says, or 0.
  std::int64_t neurons;
  std::function<std::string()> bytes;
};

// By number: n1024-l7.tsv, layer_07.mtx.gz or 7.mtx is the seventh.
std::map<std::int64_t, LayerFile> layer_files(const fs::path& place) {
  static const std::regex pattern(
      R"((?:n(\d{1,8})-)?(?:l|layer[-_]?)?(\d{1,6})\.(?:tsv|mtx|csv|txt)(?:\.(?:gz|bz2|xz|zst))?)");
  std::map<std::int64_t, LayerFile> files;
  const auto add = [&](const fs::path& path, std::function<std::string()> bytes) {
    const std::string name = lowercase(path.filename().string());
    std::smatch parts;
    if (name.size() > 64 || !std::regex_match(name, parts, pattern)) return;
    const auto [entry, is_new] = files.try_emplace(
        std::stoll(parts[2]), LayerFile{path, parts[1].matched ? std::stoll(parts[1]) : 0, std::move(bytes)});
    if (!is_new)
      throw InputError(fmt::format("{} and {} are both layer {}", entry->second.name, path.string(), entry->first));
  };
  std::error_code ignored;
  if (fs::is_directory(place, ignored)) {
    for (const auto& entry : fs::directory_iterator(place))
      add(entry, [path = entry.path()] { return read_input(path); });
  } else {
    const std::string archive = read_input(place);
    if (!is_tar(archive)) throw InputError(place.string() + " is neither a folder nor a tar archive");
    const auto entries = std::make_shared<const std::vector<TarEntry>>(tar_entries(archive, place));
    for (const TarEntry& entry : *entries)
      add(place / entry.name, [entries, &entry] { return decompress(entry.contents, entry.name); });
  }
  if (files.empty())
    throw InputError(place.string() + " holds no layer; they have names such as n1024-l1.tsv or layer1.mtx");
  return files;
}

NetworkSource read_network(const fs::path& place, std::optional<std::size_t> depth) {
  std::vector<LayerFile> files;
  for (auto& [number, file] : layer_files(place)) {
    if (files.size() == depth) break;
    if (number != std::ssize(files) + 1)
      throw InputError(
          fmt::format("{}: layer {} is missing before it; layers are numbered from 1", file.name, files.size() + 1));
    files.push_back(std::move(file));
  }
  if (depth && files.size() != *depth)
    throw InputError(fmt::format("{}: layer {} is missing", place.string(), files.size() + 1));
  const auto read = [files](std::int64_t index) {
    const LayerFile& file = files.at(index);
    return parse_sized(file.bytes(), file.name, file.neurons, file.neurons);
  };
  const std::int64_t inputs = read(0).rows;
  return {{std::ssize(files), read}, inputs};
}

SparseMatrix enlarge_images(std::string_view bits, const std::string& origin, std::int64_t neurons) {
  constexpr std::int64_t image_bytes = image_side * image_side / 8;
  const auto zoom = std::llround(std::sqrt(static_cast<double>(neurons)) / image_side);
  if (zoom * zoom * image_side * image_side != neurons)
    throw InputError(fmt::format("{}: images of 32 by 32 cannot be enlarged to {} neurons", origin, neurons));
  if (bits.size() % image_bytes != 0) throw InputError(origin + ": the size is not a multiple of an image's 128 bytes");
  SparseMatrix images{std::ssize(bits) / image_bytes, neurons};
  for (std::int64_t image = 0, total = 0; image < images.rows; ++image) {
    for (const unsigned char byte : bits.substr(image * image_bytes, image_bytes))
      total += std::popcount(byte) * zoom * zoom;
    if (total > max_matrix_entries) throw InputError(origin + ": enlarged, the images have more than 2^30 entries");
    images.offsets.push_back(static_cast<std::int32_t>(total));
  }
  images.columns.resize(images.offsets.back());
  images.values.assign(images.columns.size(), 1);
  in_parallel(images.rows, [&](std::size_t image) {
    std::int32_t* next = images.columns.data() + images.offsets[image];
    for (std::int64_t line = 0; line < image_side * zoom; ++line) {
      for (std::int64_t x = 0; x < image_side; ++x) {
        if ((bits[image * image_bytes + (line / zoom * image_side + x) / 8] >> (7 - x % 8) & 1) == 0) continue;
        std::iota(next, next + zoom, (line * image_side + x) * zoom);
        next += zoom;
      }
    }
  });
  return images;
}

}  // namespace

NetworkSource find_network(const std::string& layers, const std::string& generate, std::optional<std::size_t> depth) {
  if (layers.empty() == generate.empty()) throw InputError("give either --layers or --generate");
  if (depth == 0) throw InputError("--depth must be at least 1");
  if (!layers.empty()) return read_network(layers, depth);
  const auto parts = split(generate, ',');
  const auto neurons = parse_integer(trim(parts.front()));
  const auto count = parse_integer(trim(parts.back()));
  if (parts.size() != 2 || !neurons || !count)
    throw InputError(fmt::format("--generate is {}; give NEURONS,LAYERS, such as 1024,120", quote(generate)));
  return {SparseLayers::generate(*neurons, depth ? std::min<std::int64_t>(*count, *depth) : *count), *neurons};
}

SparseMatrix read_network_input(const fs::path& file, std::int64_t neurons) {
  const std::string bytes = read_input(file, max_network_input_bytes);
  if (lowercase(file.filename().string()).find(".bits") != std::string::npos)
    return enlarge_images(bytes, file, neurons);
  return parse_sized(bytes, file, 0, neurons);
}

std::vector<std::int64_t> read_categories(const fs::path& file) {
  const std::string text = read_text(file);
  NumberLines lines(text, file);
  std::vector<std::int64_t> rows;
  bool has_line = lines.first();
  if (find_market_banner(text)) has_line = lines.next();
  for (; has_line; has_line = lines.next()) rows.push_back(lines.integer(0, "the row", 1, max_matrix_side) - 1);
  std::sort(rows.begin(), rows.end());
  rows.erase(std::unique(rows.begin(), rows.end()), rows.end());
  return rows;
}

}  // namespace foretune
