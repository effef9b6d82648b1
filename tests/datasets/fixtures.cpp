// tests/fixtures has a folder for each format version. Its files are never changed, and must always open.
#include "datasets/store/schema.hpp"
#include "datasets/store/store.hpp"
#include "foretune/runner.hpp"
#include "kernels/kernel.hpp"
#include "tests/support/command.hpp"
#include "tests/support/toy.hpp"

namespace foretune::testing {
namespace {

// Copies of one version's files, since opening a database may write beside it.
struct Fixtures {
  std::string operator()(const std::string& name) const {
    return folder.write(name, contents_of(source_file(concat("tests/fixtures/", version, '/', name))));
  }

  std::int64_t version;
  const Folder& folder;
};

}  // namespace

TEST_CASE("databases and archives of every format version open whole") {
  for (std::int64_t version = 1; version <= database_format_version; ++version) {
    INFO("version " << version);
    const Folder folder;
    const Fixtures fixture{version, folder};
    const std::string expected = contents_of(fixture("row_sum.csv"));
    json_of({"export", "row_sum", "--db", fixture("row_sum.db"), "--format", "csv", "--out", folder / "now.csv"});
    CHECK((contents_of(folder / "now.csv") == expected));
    CHECK(json_of({"merge", fixture("row_sum.ftd"), "--db", folder / "row_sum.db"})["already_present"].integer() ==
          std::ranges::count(expected, '\n') - 1);
  }
}

TEST_CASE("model files of every format version give the answers that they gave") {
  for (std::int64_t version = 1; version <= model_format_version; ++version) {
    INFO("version " << version);
    const Folder folder;
    const Fixtures fixture{version, folder};
    const std::string spec = fixture("row_sum.toml");
    fixture("row_sum.cu");
    const std::vector<Document> lines = json_lines_of(
        {"predict", spec, "--model", fixture("row_sum.ftm"), "--device", "h200", "--problems", fixture("answers.csv")});
    std::string answers = "rows,cols,THREADS,ROWS_PER_BLOCK,VECTOR\n";
    const std::string then = contents_of(folder / "answers.csv");
    for (std::size_t i = 0; i < lines.size(); ++i) {
      const auto cells = split(split(then, '\n').at(i + 1), ',');
      answers += concat(cells[0], ',', cells[1]);
      for (const NamedValue& parameter : lines[i]["config"].record()) answers += ',' + parameter.value.text();
      answers += '\n';
    }
    CHECK(answers == then);
  }
}

TEST_CASE("the first release's conv2d model and measurements still predict, train and can be given to use_model") {
  const Folder folder;
  const std::string model = source_file("tests/fixtures/1/conv2d.ftm");
  const std::string db = source_file("tests/fixtures/1/conv2d.ftd");
  const auto predicted_by = [](const std::string& file) {
    return json_of({"predict", "conv2d", "--model", file, "--device", "h100", "n=8", "c=256", "h=14", "w=14", "k=256",
                    "r=3", "s=3", "pad_h=1", "pad_w=1"})["config"];
  };
  const Document answer = predicted_by(model);
  CHECK(answer["SCHEDULE"].text() == "warpgroup");
  CHECK(answer["TILE_M"].integer() == 64);
  CHECK(json_of({"latency", "conv2d", "--model", model})["agreement"].real() > 0.99);

  json_of({"train", "conv2d", "--db", db, "--from", model, "--out", folder / "tuned.ftm", "--set", "steps=5", "--set",
           "imagined=1"});
  CHECK(predicted_by(folder / "tuned.ftm")["SCHEDULE"].text() == "warpgroup");

  Runner runner(Kernel::builtin("conv2d"), {});
  CHECK_NOTHROW(runner.use_model(model));
  CHECK_THAT(refusal([&] { runner.use_model(source_file("tests/fixtures/1/row_sum.ftm")); }), contains("row_sum"));
}

}  // namespace foretune::testing
