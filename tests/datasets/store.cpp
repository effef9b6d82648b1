#include "datasets/split.hpp"
#include "datasets/store/archive.hpp"
#include "datasets/store/merge.hpp"
#include "predictor/toml/read_spec.hpp"
#include "tests/support/toy.hpp"

namespace foretune::testing {
namespace {

Table table_in(const std::string& database, const std::shared_ptr<const Spec>& spec = toy_spec()) {
  const Store store = Store::read(database);
  return load_table(store, select_series(store, "row_sum", {}), spec);
}

}  // namespace

TEST_CASE("times that are zero, negative or not a number never win") {
  const Folder folder;
  const auto measure = [](const Evaluator& evaluator) {
    const std::int64_t threads = evaluator.integer(evaluator.spec().scope.at("THREADS"));
    return Measurement{Outcome::ok, threads == 32    ? 0
                                    : threads == 64  ? -1
                                    : threads == 128 ? std::nan("")
                                                     : toy_time_us(evaluator)};
  };
  const Table table = table_in(ToyRecording{.measure = measure}.write(folder / "a.db"));
  REQUIRE(table.sweeps.size() == 20);
  for (const Sweep& sweep : table.sweeps) CHECK(table.configurations[sweep.winner][0] >= 3);
}

TEST_CASE("an archive keeps every measurement, to within 0.05%") {
  const Folder folder;
  const Store store = Store::read(ToyRecording{.tests = 3}.write(folder / "a.db"));
  const std::string bytes = make_archive(store, store.series("row_sum"));
  const Table before = table_in(folder / "a.db");
  const Table after = table_in(folder.write("a.ftd", bytes));
  REQUIRE(after.outcomes == before.outcomes);
  for (std::size_t i = 0; i < before.sweeps.size(); ++i) {
    CHECK(after.sweeps[i].is_test == before.sweeps[i].is_test);
    CHECK(after.sweeps[i].remeasured.size() == before.sweeps[i].remeasured.size());
    for (const Timing& timing : before.sweeps[i].timings)
      REQUIRE(time_of(after.sweeps[i].timings, timing.configuration).value() == Approx(timing.time_us).epsilon(5e-4));
  }
  CHECK_THAT(refusal([&] { Store::read(folder.write("cut.ftd", bytes.substr(0, bytes.size() / 2))); }),
             contains("cut.ftd"));
}

TEST_CASE("merging twice changes nothing, and devices never mix") {
  const Folder folder;
  const Store from = Store::read(ToyRecording{.device = "h200"}.write(folder / "h200.db"));
  Store into = Store::write(ToyRecording{}.write(folder / "all.db"));
  const std::size_t each = results_in(folder / "all.db").size();
  CHECK(merge(from, into).added == each);
  const auto merged = results_in(folder / "all.db");
  CHECK(merge(from, into).added == 0);
  CHECK(results_in(folder / "all.db") == merged);
  CHECK(merged.size() == 2 * each);
  CHECK(table_in(folder / "all.db").devices.size() == 2);
}

TEST_CASE("a file that is not foretune's database, or is a newer one, is refused and left as it was") {
  const Folder folder;
  Database(folder / "other.db", Database::Access::write).run_script("CREATE TABLE mine (x)");
  Database(ToyRecording{}.write(folder / "newer.db"), Database::Access::write).run_script("PRAGMA user_version = 99");
  folder.write("text.db", std::string(4000, 'x'));
  for (const auto& [name, cause] : std::map<std::string, std::string>{
           {"other.db", "not one of foretune's"}, {"newer.db", "newer foretune"}, {"text.db", "not a database"}}) {
    const std::string file = folder / name;
    const std::string before = contents_of(file);
    CHECK_THAT(refusal([&] { Store::read(file); }), contains(name) && contains(cause));
    CHECK_THAT(refusal([&] { Store::write(file); }), contains(name) && contains(cause));
    CHECK(contents_of(file) == before);
  }
}

TEST_CASE("problems that differ only in batch size fall on the same side of a split") {
  const Folder folder;
  const Table table = table_in(ToyRecording{.problems = 200, .tests = 20}.write(folder / "a.db"));
  const std::vector<std::size_t> chosen = training_sweeps(table, 0.3);
  std::map<Value, std::set<bool>> sides;
  for (std::size_t i = 0; i < table.sweeps.size(); ++i) {
    const bool is_trained = std::count(chosen.begin(), chosen.end(), i) > 0;
    CHECK_FALSE((is_trained && table.sweeps[i].is_test));
    sides[table.sweeps[i].problem.values[1]].insert(is_trained);
  }
  REQUIRE(sides.size() < 190);
  for (const auto& entry : sides) CHECK(entry.second.size() == 1);
  CHECK(chosen.size() > 60);
  CHECK(chosen.size() < training_sweeps(table, 0).size());
}

TEST_CASE("measurements hold for a changed spec only where it launches them alike") {
  const Folder folder;
  const std::string database = ToyRecording{}.write(folder / "a.db");
  const auto with = [&](const std::string& from, const std::string& to) {
    return table_in(database, parse_spec(replaced(contents_of(toy_spec_file()), from, to), "row_sum.toml"));
  };
  const std::size_t all = table_in(database).outcomes.at(Outcome::ok);
  const Table reworded = with("ROWS_PER_BLOCK * THREADS / 8", "THREADS / 8 * ROWS_PER_BLOCK");
  CHECK(reworded.outcomes.at(Outcome::ok) == all);
  CHECK(reworded.sweeps.front().is_complete);
  const Table changed = with("ROWS_PER_BLOCK * THREADS / 8", "max(ROWS_PER_BLOCK, 2) * THREADS / 8");
  CHECK(changed.outcomes.at(Outcome::ok) == all / 4 * 3);
  CHECK_FALSE(changed.sweeps.front().is_complete);
  const Table widened = with("[1, 2, 4, 8]", "[1, 2, 4, 8, 16]");
  CHECK(widened.outcomes.at(Outcome::ok) == all);
  CHECK_FALSE(widened.sweeps.front().is_complete);
}

}  // namespace foretune::testing
