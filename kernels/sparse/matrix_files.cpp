// Matrix Market, as NIST's "The Matrix Market Exchange Formats" defines it, and DLMC's .smtx.
#include <algorithm>
#include <cmath>

#include "foretune/error.hpp"
#include "kernels/sparse/number_lines.hpp"
#include "kernels/sparse/pattern.hpp"
#include "predictor/base/files.hpp"
#include "predictor/base/text.hpp"
#include "predictor/toml/unicode.hpp"

namespace foretune {
namespace {

constexpr std::uint64_t max_matrix_file_bytes = std::uint64_t{1} << 30;
constexpr std::size_t banner_reach = 4096;

struct Banner {
  bool is_vector = false;
  bool is_array = false;
  bool has_values = true;
  /// What the mirror image of an entry is multiplied by; 0 if there is none.
  float mirror = 0;
};

Banner read_banner(std::string line, const std::string& origin) {
  std::replace_if(
      line.begin(), line.end(), [](char c) { return std::string_view("\t,;\"").find(c) != std::string_view::npos; },
      ' ');
  std::vector<std::string_view> words = split(line, ' ');
  std::erase(words, "");
  const auto position = [&](std::size_t index, std::string_view what, const std::vector<std::string>& known) {
    const std::string_view word = index < words.size() ? words[index] : index == 4 ? "general" : "";
    if (word == "complex") throw InputError(origin + ": complex values are not supported");
    const auto match = std::find(known.begin(), known.end(), word);
    if (match == known.end()) throw InputError(concat(origin, ": the banner has an ", unknown_name(what, word, known)));
    return static_cast<std::size_t>(match - known.begin());
  };
  constexpr std::array<float, 4> mirrors = {0, 1, -1, 1};
  return {position(1, "object", {"matrix", "vector"}) == 1, position(2, "format", {"coordinate", "array"}) == 1,
          position(3, "field", {"pattern", "real", "integer", "double", "unsigned-integer"}) != 0,
          mirrors[position(4, "symmetry", {"general", "symmetric", "skew-symmetric", "hermitian"})]};
}

// An array lists its columns in turn: those of a symmetric one from the diagonal down, of a skew one from below it.
class ArrayPlaces {
 public:
  ArrayPlaces(std::int64_t rows, float mirror) : rows_(rows), mirror_(mirror), row_(top()) {}

  std::int64_t count(std::int64_t cols) const {
    return mirror_ == 0 ? rows_ * cols : rows_ * (rows_ + (mirror_ > 0 ? 1 : -1)) / 2;
  }

  MatrixEntry next() {
    const MatrixEntry place{row_, column_, 1};
    if (++row_ == rows_) {
      ++column_;
      row_ = top();
    }
    return place;
  }

 private:
  std::int32_t top() const { return mirror_ == 0 ? 0 : column_ + (mirror_ < 0 ? 1 : 0); }

  std::int64_t rows_;
  float mirror_;
  std::int32_t column_ = 0;
  std::int32_t row_;
};

float as_float(double value) {
  return std::abs(value) > 3.4028235e38 ? std::copysign(HUGE_VALF, value < 0 ? -1.0F : 1.0F)
                                        : static_cast<float>(value);
}

NumberLines first_line_of(std::string_view text, const std::string& origin) {
  NumberLines lines(text, origin);
  if (!lines.first()) lines.fail("the file holds no matrix");
  return lines;
}

SparseMatrix parse_market(const Banner& banner, NumberLines lines) {
  const std::size_t dimensions = banner.is_vector ? 1 : 2;
  const std::int64_t rows = lines.integer(0, "the number of rows", 0, max_matrix_side);
  const std::int64_t cols = banner.is_vector ? 1 : lines.integer(1, "the number of columns", 0, max_matrix_side);
  if (banner.mirror != 0 && rows != cols) lines.fail("a symmetric matrix must be square");
  ArrayPlaces places(rows, banner.mirror);
  const std::int64_t count =
      banner.is_array ? places.count(cols) : lines.integer(dimensions, "the number of entries", 0, max_matrix_entries);

  std::vector<MatrixEntry> entries;
  for (std::int64_t read = 0; read < count; ++read) {
    if (!lines.next()) lines.fail(concat("the file ends after ", read, " of its ", count, " entries"));
    MatrixEntry entry{0, 0, 1};
    if (banner.is_array) {
      entry = places.next();
    } else {
      entry.row = static_cast<std::int32_t>(lines.integer(0, "the row", 1, rows) - 1);
      if (!banner.is_vector) entry.column = static_cast<std::int32_t>(lines.integer(1, "the column", 1, cols) - 1);
    }
    if (banner.is_array && lines.size() > 1) lines.fail("expected one value; write it with a decimal point");
    if (banner.has_values) entry.value = as_float(lines.real(banner.is_array ? 0 : dimensions, "the value"));
    if (banner.is_array && entry.value == 0) continue;
    entries.push_back(entry);
    if (banner.mirror != 0 && entry.row != entry.column)
      entries.push_back({entry.column, entry.row, banner.mirror * entry.value});
  }
  if (lines.next()) lines.fail(concat("there are more than the ", count, " entries that the header gives"));
  return matrix_from_entries(rows, cols, std::move(entries));
}

SparseMatrix parse_smtx(NumberLines lines) {
  if (lines.size() != 3) lines.fail("expected a %%MatrixMarket banner, or the 'rows, cols, nnz' of a .smtx file");
  SparseMatrix matrix{lines.integer(0, "the number of rows", 0, max_matrix_side),
                      lines.integer(1, "the number of columns", 0, max_matrix_side)};
  const std::int64_t count = lines.integer(2, "the number of entries", 0, max_matrix_entries);
  const auto read_line = [&](const char* what, std::int64_t size, std::int64_t max) {
    if (size > 0) lines.next();
    if (size > 0 && lines.size() != static_cast<std::size_t>(size))
      lines.fail(concat("expected ", what, ' ', with_commas(size), " times, not ", lines.size(),
                        ", as the first line of a .smtx file says"));
    std::vector<std::int32_t> numbers(size);
    for (std::size_t i = 0; i < numbers.size(); ++i)
      numbers[i] = static_cast<std::int32_t>(lines.integer(i, what, 0, max));
    return numbers;
  };
  matrix.offsets = read_line("an offset", matrix.rows + 1, count);
  matrix.columns = read_line("a column", count, matrix.cols - 1);
  matrix.values.assign(matrix.columns.size(), 1);
  try {
    check_matrix(matrix);
  } catch (const InputError& error) {
    lines.fail(error.what());
  }
  return matrix;
}

}  // namespace

std::optional<std::string> find_market_banner(std::string_view text) {
  const std::string start = lowercase(text.substr(0, banner_reach));
  const std::size_t at = start.find("%matrixmarket");
  if (at == std::string::npos) return std::nullopt;
  return start.substr(at, start.find('\n', at) - at);
}

std::optional<SparseMatrix> parse_matrix_market(std::string_view text, const std::string& origin) {
  const std::optional<std::string> line = find_market_banner(text);
  if (!line) return std::nullopt;
  const Banner banner = read_banner(*line, origin);
  return parse_market(banner, first_line_of(text, origin));
}

SparseMatrix SparseMatrix::parse(std::string_view text, const std::string& origin) {
  const std::string decoded = to_utf8(text);
  std::optional<SparseMatrix> matrix = parse_matrix_market(decoded, origin);
  return matrix ? std::move(*matrix) : parse_smtx(first_line_of(decoded, origin));
}

SparseMatrix SparseMatrix::read(const std::filesystem::path& file) {
  return parse(read_file(file, max_matrix_file_bytes), file);
}

}  // namespace foretune
