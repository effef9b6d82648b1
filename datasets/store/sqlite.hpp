// The little of SQLite that the store needs. Values are always bound, never pasted into a statement.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

struct sqlite3;
struct sqlite3_stmt;

namespace foretune {

struct Blob {
  std::string bytes;
};
using Cell = std::variant<std::monostate, std::int64_t, double, std::string, Blob>;
using Cells = std::vector<Cell>;

/// Valid during the call that it is passed to.
class Row {
 public:
  explicit Row(sqlite3_stmt* statement) : statement_(statement) {}

  int size() const;
  bool is_null(int column) const;
  std::int64_t integer(int column) const;
  double real(int column) const;
  /// Text or a blob.
  std::string_view text(int column) const;
  Cell cell(int column) const;

 private:
  sqlite3_stmt* statement_;
};

/// Throws InputError if the file is missing, damaged or not a database, and Error for any other failure.
class Database {
 public:
  /// `foreign` reads another program's database, and leaves it and its log as they are.
  enum class Access : std::uint8_t { read, write, foreign };

  /// Messages call it `origin`, if that is given.
  Database(const std::filesystem::path& path, Access access, const std::string& origin = {});
  /// In memory, starting from the bytes of a database file, if any.
  Database(std::string_view image, std::string origin);

  const std::string& origin() const { return origin_; }
  std::string image() const;

  /// Several statements, with nothing bound.
  void run_script(const char* sql);
  /// Returns the number of rows changed.
  std::int64_t run(const std::string& sql, const Cells& values = {});
  /// `visit` must not run the same statement.
  void query(const std::string& sql, const Cells& values, const std::function<void(const Row&)>& visit) const;
  /// The first column of the first row, unless it is null.
  std::optional<std::int64_t> integer(const std::string& sql, const Cells& values = {}) const;

  /// Commits what `work` does, or none of it. Waits for other writers.
  void transaction(const std::function<void()>& work);
  /// `work` sees one state of the database throughout.
  void snapshot(const std::function<void()>& work) const;

 private:
  struct Close {
    void operator()(sqlite3* connection) const;
    void operator()(sqlite3_stmt* statement) const;
  };

  void open(const std::string& name, int flags);
  void check(int result) const;
  void enclose(const char* begin, const std::function<void()>& work) const;

  std::string origin_;
  std::unique_ptr<sqlite3, Close> connection_;
  mutable std::map<std::string, std::unique_ptr<sqlite3_stmt, Close>> statements_;
};

}  // namespace foretune
