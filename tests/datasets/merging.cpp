// merge applies the checks of import, and a damaged database is noticed.
#include "datasets/exchange/formats.hpp"
#include "datasets/table.hpp"
#include "predictor/base/random.hpp"
#include "tests/support/tables.hpp"
#include "tests/support/toy.hpp"

namespace foretune::testing {

TEST_CASE("merge refuses to mix winners with times") {
  const Tables tables;
  const Folder& folder = tables.folder;
  json_of(tables.command("n,block,time_us\n1,8,2\n1,9,3\n", {}, "a.db"));
  json_of(tables.command("n,block\n5,8\n6,9\n", {}, "b.db"));
  CHECK_THAT(complaint_of({"merge", folder / "a.db", folder / "b.db", "--db", folder / "c.db"}),
             contains("cannot be mixed"));
  for (const auto& entry : std::filesystem::directory_iterator(folder / "."))
    CHECK_FALSE(entry.path().filename().string().starts_with("c.db"));
  CHECK_THAT(complaint_of({"merge", folder / "b.db", "--db", folder / "a.db"}), contains("cannot be mixed"));
  CHECK(rows_in(folder / "a.db").size() == 2);
}

TEST_CASE("merge settles a conflict in the same way in either order, and reports it") {
  const auto [first, second, result, conflicts] = GENERATE(table<std::string, std::string, std::string, int>(
      {{"n,block,time_us,outcome\n1,1,,crash\n1,2,5,ok\n1,3,4,ok\n1,4,1,ok\n",
        "n,block,time_us,outcome\n1,1,7,ok\n1,2,5,ok\n1,3,3,ok\n1,4,,wrong_result\n", "ok7.0 ok5.0 ok3.0 wrong_result",
        3},
       {"n,block\n1,2\n", "n,block\n1,1\n", "winner", 1}}));
  const Tables tables;
  const Folder& folder = tables.folder;
  json_of(tables.command(first, {"--device", "NVIDIA L4"}, "a.db"));
  json_of(tables.command(second, {"--device", "l4"}, "b.db"));
  CHECK(json_of({"merge", folder / "a.db", folder / "b.db", "--db", folder / "ab.db"})["conflicts"].integer() ==
        conflicts);
  CHECK_THAT(run({"merge", folder / "b.db", folder / "a.db", "--db", folder / "ba.db"}).err, contains("conflict"));
  CHECK(rows_in(folder / "ab.db") == rows_in(folder / "ba.db"));
  Words outcomes = select_from(Store::read(folder / "ab.db"), "parameters || outcome || coalesce(time_us, '')");
  for (std::string& each : outcomes) each.erase(0, each.find('}') + 1);
  CHECK(join(outcomes, " ") == result);
}

TEST_CASE("merge marks a sweep incomplete if another database knows more configurations") {
  const Tables tables;
  json_of(tables.command("n,block,time_us\n1,8,2\n1,9,3\n", {}, "a.db"));
  json_of(tables.command("n,block,time_us\n2,7,1\n2,8,2\n2,9,3\n", {}, "b.db"));
  json_of({"merge", tables.folder / "a.db", tables.folder / "b.db", "--db", tables.folder / "c.db"});
  CHECK(completeness_in(tables.folder / "c.db") == "01");
}

TEST_CASE("merge takes more shards than it may open at once") {
  const Folder folder;
  const std::string shard = contents_of(ToyRecording{.problems = 1}.write(folder / "one.db"));
  Words command = {"merge", "--db", folder / "all.db"};
  for (int i = 0; i < 60; ++i) command.push_back(folder.write(concat(i, ".db"), shard));
  const Words limited = {"/bin/sh", "-c", "ulimit -n 32 && exec \"$@\"", "sh"};
  CHECK(Running(limited + foretune_with(command)).wait().status == 0);
  CHECK(rows_in(folder / "all.db") == rows_in(folder / "one.db"));
}

TEST_CASE("a damaged database gives its own data or an error, and never other data") {
  const Folder folder;
  const std::string whole = contents_of(ToyRecording{.problems = 6, .tests = 1}.write(folder / "a.db"));
  const auto exported = [&](const std::string& bytes) {
    const Store store = Store::read(folder.write("b.db", bytes));
    const std::vector<Series> series = select_series(store, "row_sum", {});
    return export_csv(store, series);
  };
  const std::string expected = exported(whole);
  Random random(1);
  int refused = 0;
  for (int trial = 0; trial < 400; ++trial) {
    std::string bytes = whole;
    std::size_t at = random.index(bytes.size());
    while (bytes[at] == 0) at = random.index(bytes.size());
    if (trial % 8 == 0) {
      bytes.replace(at, 64, std::min<std::size_t>(64, bytes.size() - at), '\0');
    } else {
      bytes[at] = static_cast<char>(bytes[at] ^ 1 << random.index(8));
    }
    INFO("byte " << at);
    std::string now = expected;
    refused += refusal([&] { now = exported(bytes); }).empty() ? 0 : 1;
    CHECK((now == expected));
  }
  CHECK(refused > 200);
}

}  // namespace foretune::testing
