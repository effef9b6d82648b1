#include "datasets/store/sqlite.hpp"

#include <fmt/core.h>
#include <sqlite3.h>

#include <cstring>

#include "foretune/error.hpp"

namespace foretune {
namespace {

constexpr int busy_timeout_ms = 120'000;

int bind(sqlite3_stmt* statement, int index, const Cell& cell) {
  if (const auto* integer = std::get_if<std::int64_t>(&cell)) return sqlite3_bind_int64(statement, index, *integer);
  if (const auto* real = std::get_if<double>(&cell)) return sqlite3_bind_double(statement, index, *real);
  if (const auto* text = std::get_if<std::string>(&cell))
    return sqlite3_bind_text64(statement, index, text->data(), text->size(), nullptr, SQLITE_UTF8);
  if (const auto* blob = std::get_if<Blob>(&cell))
    return sqlite3_bind_blob64(statement, index, blob->bytes.data(), blob->bytes.size(), nullptr);
  return sqlite3_bind_null(statement, index);
}

}  // namespace

int Row::size() const { return sqlite3_column_count(statement_); }
bool Row::is_null(int column) const { return sqlite3_column_type(statement_, column) == SQLITE_NULL; }
std::int64_t Row::integer(int column) const { return sqlite3_column_int64(statement_, column); }
double Row::real(int column) const { return sqlite3_column_double(statement_, column); }

std::string_view Row::text(int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return bytes == nullptr ? std::string_view()
                          : std::string_view(bytes, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column)));
}

Cell Row::cell(int column) const {
  switch (sqlite3_column_type(statement_, column)) {
    case SQLITE_INTEGER: return integer(column);
    case SQLITE_FLOAT: return real(column);
    case SQLITE_TEXT: return std::string(text(column));
    case SQLITE_BLOB: return Blob{std::string(text(column))};
    default: return {};
  }
}

void Database::Close::operator()(sqlite3* connection) const { sqlite3_close_v2(connection); }
void Database::Close::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

Database::Database(const std::filesystem::path& path, Access access, const std::string& origin)
    : origin_(origin.empty() ? path.string() : origin) {
  // Readers open for writing too where they may, because only then can SQLite undo a killed writer's transaction.
  // The absolute path keeps names such as ":memory:" and "file:x" from meaning anything but a file.
  open(std::filesystem::absolute(path),
       access == Access::foreign ? SQLITE_OPEN_READONLY
                                 : SQLITE_OPEN_READWRITE | (access == Access::write ? SQLITE_OPEN_CREATE : 0));
  if (access == Access::read) run_script("PRAGMA query_only = ON");
}

Database::Database(std::string_view image, std::string origin) : origin_(std::move(origin)) {
  open(":memory:", SQLITE_OPEN_READWRITE);
  if (image.empty()) return;
  auto* copy = static_cast<unsigned char*>(sqlite3_malloc64(image.size()));
  if (copy == nullptr) throw std::bad_alloc();
  std::memcpy(copy, image.data(), image.size());
  const auto size = static_cast<sqlite3_int64>(image.size());
  check(sqlite3_deserialize(connection_.get(), "main", copy, size, size,
                            SQLITE_DESERIALIZE_FREEONCLOSE | SQLITE_DESERIALIZE_RESIZEABLE));
}

void Database::open(const std::string& name, int flags) {
  sqlite3* connection = nullptr;
  const int result = sqlite3_open_v2(name.c_str(), &connection, flags | SQLITE_OPEN_NOMUTEX, nullptr);
  connection_.reset(connection);
  check(result);
  sqlite3_busy_timeout(connection, busy_timeout_ms);
  run_script("PRAGMA trusted_schema = OFF");
}

void Database::check(int result) const {
  if (result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE) return;
  const std::string message = fmt::format("{}: {}", origin_, sqlite3_errmsg(connection_.get()));
  for (const int inputs_fault :
       {SQLITE_CANTOPEN, SQLITE_NOTADB, SQLITE_CORRUPT, SQLITE_READONLY, SQLITE_ERROR, SQLITE_CONSTRAINT}) {
    if ((result & 0xFF) == inputs_fault) throw InputError(message);
  }
  throw Error(message);
}

std::string Database::image() const {
  sqlite3_int64 size = 0;
  const std::unique_ptr<unsigned char, decltype(&sqlite3_free)> bytes(
      sqlite3_serialize(connection_.get(), "main", &size, 0), sqlite3_free);
  if (!bytes) throw InputError(fmt::format("{}: cannot be read: {}", origin_, sqlite3_errmsg(connection_.get())));
  return {reinterpret_cast<const char*>(bytes.get()), static_cast<std::size_t>(size)};
}

void Database::run_script(const char* sql) { check(sqlite3_exec(connection_.get(), sql, nullptr, nullptr, nullptr)); }

std::int64_t Database::run(const std::string& sql, const Cells& values) {
  query(sql, values, [](const Row&) {});
  return sqlite3_changes(connection_.get());
}

void Database::query(const std::string& sql, const Cells& values, const std::function<void(const Row&)>& visit) const {
  auto& prepared = statements_[sql];
  if (!prepared) {
    sqlite3_stmt* fresh = nullptr;
    check(sqlite3_prepare_v2(connection_.get(), sql.c_str(), -1, &fresh, nullptr));
    prepared.reset(fresh);
  }
  const std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_reset)> statement(prepared.get(), sqlite3_reset);
  for (std::size_t i = 0; i < values.size(); ++i) check(bind(statement.get(), static_cast<int>(i) + 1, values[i]));
  int result = SQLITE_OK;
  while ((result = sqlite3_step(statement.get())) == SQLITE_ROW) visit(Row(statement.get()));
  check(result);
}

std::optional<std::int64_t> Database::integer(const std::string& sql, const Cells& values) const {
  std::optional<std::int64_t> result;
  query(sql, values, [&](const Row& row) {
    if (!result && !row.is_null(0)) result = row.integer(0);
  });
  return result;
}

void Database::enclose(const char* begin, const std::function<void()>& work) const {
  if (sqlite3_get_autocommit(connection_.get()) == 0) return work();
  check(sqlite3_exec(connection_.get(), begin, nullptr, nullptr, nullptr));
  try {
    work();
    check(sqlite3_exec(connection_.get(), "COMMIT", nullptr, nullptr, nullptr));
  } catch (...) {
    sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

void Database::transaction(const std::function<void()>& work) { enclose("BEGIN IMMEDIATE", work); }

void Database::snapshot(const std::function<void()>& work) const { enclose("BEGIN", work); }

}  // namespace foretune
