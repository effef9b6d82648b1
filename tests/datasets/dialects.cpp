// Random tables in random dialects, with columns that distract. Each is read exactly, or refused with its cause.
#include <fmt/core.h>

#include "datasets/exchange/formats.hpp"
#include "datasets/exchange/storing.hpp"
#include "predictor/base/random.hpp"
#include "tests/support/tables.hpp"

namespace foretune::testing {
namespace {

struct RandomColumn {
  std::string name;
  Words cells = {};
};

class RandomTable {
 public:
  explicit RandomTable(std::uint64_t seed) : random_(seed) {
    const auto [name, us_per_unit] = one_of<std::pair<std::string, double>>(
        {{"time_us", 1}, {"Time (ms)", 1e3}, {"latency [ns]", 1e-3}, {"runtime/s", 1e6}});
    const Words blocks = one_of<Words>({{"8", "64", "256"},
                                        {"16,16", "32,8", "64,4"},
                                        {"128,128", "64,128"},
                                        {"row major", "a \"b\"", "µ;|"},
                                        {"007", "7"}});
    const bool has_status = random_.chance(0.4);
    const int decimals = static_cast<int>(random_.between(0, 4));
    columns_ = {{one_of<std::string>({"n", "N", " n "})}, {"block"}, {name}};
    if (has_status) columns_.push_back({one_of<std::string>({"status", "Outcome"})});
    for (std::int64_t n = random_.between(1, 900), left = random_.between(1, 5); left > 0; --left, n = 3 * n + 1) {
      for (const std::string& block : blocks) {
        const std::string time = fmt::format("{:.{}f}", random_.log_uniform(1, 5000), decimals);
        const bool fails = random_.chance(0.15);
        columns_[0].cells.push_back(concat(n));
        columns_[1].cells.push_back(block);
        columns_[2].cells.push_back(fails && !has_status ? one_of<std::string>({"", "nan", "OOM"}) : spelled(time));
        if (has_status) columns_[3].cells.push_back(fails ? "FAILED" : "Success");
        expected.push_back(
            concat(n, ' ', block, ' ', fails ? "0" : fmt::format("{:.7g}", std::stod(time) * us_per_unit)));
      }
    }
    std::ranges::sort(expected);
    add_distractions();
  }

  std::string text() {
    const std::string end = one_of<std::string>({"\n", "\r\n", "\r"});
    std::string all = one_of<std::string>({"", "", "\xEF\xBB\xBF", "Results, second try" + end, "{\"run\": 1}" + end});
    all += line([](const RandomColumn& column) { return column.name; }) + end;
    for (std::size_t row = 0; row < expected.size(); ++row) {
      if (random_.chance(0.05)) all += one_of<std::string>({"", "# the \"cold run"}) + end;
      all += line([&](const RandomColumn& column) { return column.cells[row]; }) + end;
    }
    return all;
  }

  /// "n block time_us", with a time of 0 for a failure.
  Words expected;

 private:
  template <typename T>
  T one_of(const std::vector<T>& choices) {
    return choices[random_.index(choices.size())];
  }

  std::string spelled(std::string number) const {
    std::ranges::replace(number, '.', decimal_mark_);
    return number;
  }

  void add_distractions() {
    const std::vector<RandomColumn> all = {{"grid", {"16,16", "128,128", "3,1"}},
                                           {"GB/s", {spelled("812.5"), spelled("1.375")}},
                                           {"compile_ms", {"900", spelled("12.25")}},
                                           {"version", {"1.2.3", "12.100"}},
                                           {"note", {"", "total cost", "5\" wide", "it's", "two\nlines"}},
                                           {"bytes", {"4,096", "1_048_576"}}};
    for (const RandomColumn& each : all) {
      if (random_.chance(0.5)) continue;
      columns_.push_back({each.name});
      while (columns_.back().cells.size() < expected.size()) columns_.back().cells.push_back(one_of(each.cells));
    }
    for (std::size_t i = columns_.size(); i > 1; --i) std::swap(columns_[i - 1], columns_[random_.index(i)]);
  }

  template <typename Cell>
  std::string line(Cell cell_of) const {
    Words cells;
    for (const RandomColumn& column : columns_) {
      const std::string cell = cell_of(column);
      std::string quoted = "\"";
      for (const char c : cell) quoted.append(c == '"' ? 2 : 1, c);
      const bool is_plain =
          cell.find_first_of(concat("\"\n", delimiter_)) == std::string::npos && (!cell.empty() || delimiter_ != ' ');
      cells.push_back(is_plain && !quotes_all_ ? cell : quoted + '"');
    }
    return join(cells, concat(delimiter_));
  }

  Random random_;
  char delimiter_ = one_of<char>({',', ',', ';', '\t', '|', ' '});
  char decimal_mark_ = one_of<char>({'.', '.', ','});
  bool quotes_all_ = random_.chance(0.2);
  std::vector<RandomColumn> columns_;
};

}  // namespace

TEST_CASE("a random table in any dialect is read exactly, or refused with its cause") {
  constexpr int tables = 1500;
  const Folder folder;
  int refused = 0;
  for (int seed = 0; seed < tables; ++seed) {
    RandomTable table(seed);
    const std::string text = table.text();
    INFO("seed " << seed << '\n' << text);
    Imported imported{{.problem = {"n"}, .parameters = {"block"}}};
    Store store = Store::in_memory();
    const std::string cause = refusal([&] {
      import_path(folder.write("t.csv", text), imported);
      store_imported(imported, store);
    });
    if (!cause.empty()) {
      // Only a time such as 2,912 is ambiguous in these tables.
      REQUIRE_THAT(cause, contains("t.csv:") && contains("could be"));
      ++refused;
      continue;
    }
    Words rows;
    store.database().query(
        "SELECT json_extract(fields, '$.n'), json_extract(parameters, '$.block'), time_us FROM results", {},
        [&](const Row& row) { rows.push_back(fmt::format("{} {} {:.7g}", row.text(0), row.text(1), row.real(2))); });
    std::ranges::sort(rows);
    REQUIRE(rows == table.expected);
  }
  CHECK(refused < tables / 10);
}

}  // namespace foretune::testing
