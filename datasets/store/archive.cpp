#include "datasets/store/archive.hpp"

#include <array>
#include <cmath>

#include "datasets/store/merge.hpp"
#include "datasets/store/schema.hpp"
#include "datasets/text/compression.hpp"
#include "predictor/base/bytes.hpp"
#include "predictor/base/files.hpp"

namespace foretune {
namespace {

constexpr std::string_view magic = "FTDATA\r\n";
constexpr double steps_per_e_fold = 1024;

// Each column of the measurements is stored apart, because like values compress best together.
enum Column : std::uint8_t { sweep, configuration, toolchain, outcome, log_time, repeats, detail, column_count };

// Sweep, configuration and time are stored as differences from the row before. Damaged data may wrap around.
std::int64_t advance(std::int64_t& last, std::int64_t step) {
  return last = static_cast<std::int64_t>(static_cast<std::uint64_t>(last) + static_cast<std::uint64_t>(step));
}

void unpack(ByteReader& in, Database& database) {
  std::vector<ByteReader> columns;
  columns.reserve(column_count);
  for (int i = 0; i < column_count; ++i) columns.emplace_back(in.counted());
  std::array<std::int64_t, column_count> last{};
  const auto next = [&](Column column) { return columns[column].signed_varint(); };
  const auto sum = [&](Column column) { return advance(last[column], next(column)); };
  const std::string insert = "INSERT INTO measurements VALUES (?, ?, ?, ?, ?, ?, ?)";
  while (!columns[sweep].done()) {
    const std::int64_t outcome_id = next(outcome);
    const bool is_timed = outcome_id == static_cast<std::int64_t>(Outcome::ok);
    const std::string_view text = columns[detail].counted();
    database.run(insert, {sum(sweep), sum(configuration), next(toolchain), outcome_id,
                          is_timed ? Cell(std::exp(static_cast<double>(sum(log_time)) / steps_per_e_fold)) : Cell(),
                          next(repeats), text.empty() ? Cell() : Cell(std::string(text))});
  }
}

}  // namespace

bool is_archive(const std::filesystem::path& path) { return read_start(path, magic.size()) == magic; }

Database read_archive(const std::filesystem::path& path) {
  const std::string bytes = decompress(read_file(path, max_input_bytes).substr(magic.size()), path.string());
  ByteReader in(bytes);
  const auto damaged = [&](const InputError& error) {
    return InputError(path.string() + ": the archive is damaged: " + error.what());
  };
  std::string_view image;
  try {
    image = in.counted();
  } catch (const InputError& error) {
    throw damaged(error);
  }
  Database database(image, path.string());
  prepare_schema(database, Database::Access::read);
  try {
    database.transaction([&] { unpack(in, database); });
  } catch (const InputError& error) {
    throw damaged(error);
  }
  return database;
}

std::string make_archive(const Store& store, const std::vector<Series>& series) {
  Store copy = Store::in_memory();
  drop_second_copies(copy.database());
  merge(store, series, copy);
  std::array<ByteWriter, column_count> columns;
  std::array<std::int64_t, column_count> last{};
  const auto difference = [&](Column column, std::int64_t value) {
    columns[column].signed_varint(value - std::exchange(last[column], value));
  };
  copy.database().query("SELECT * FROM measurements ORDER BY sweep_id, configuration_id", {}, [&](const Row& row) {
    for (const Column column : {sweep, configuration}) difference(column, row.integer(column));
    for (const Column column : {toolchain, outcome, repeats}) columns[column].signed_varint(row.integer(column));
    if (!row.is_null(log_time)) difference(log_time, std::llround(std::log(row.real(log_time)) * steps_per_e_fold));
    columns[detail].counted(row.text(detail));
  });
  copy.database().run_script("DELETE FROM measurements; VACUUM");
  ByteWriter out;
  out.counted(copy.database().image());
  for (const ByteWriter& column : columns) out.counted(column.bytes());
  return std::string(magic) + compress_zstd(out.bytes());
}

}  // namespace foretune
