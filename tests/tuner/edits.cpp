// What an edit of a spec does to its model and measurements, and what no command may write over.
#include <filesystem>
#include <tuple>

#include "kernels/kernel.hpp"
#include "tests/support/command.hpp"
#include "tests/support/toy.hpp"

namespace foretune::testing {
namespace {

// row_sum with a macro, a flag and a template argument that follow from the spec.
struct Editable {
  Editable() {
    folder.write("row_sum.cu",
                 "static_assert(UNROLL > 0);\n" + contents_of(source_file("tests/kernels/specs/row_sum.cu")));
    ToyRecording{.spec_file = spec, .problems = 5}.write(database);
    json_of({"train", spec, "--db", database, "--out", model, "--set", "steps=2"});
  }

  Folder folder;
  std::string text =
      "flags = [\"--fmad=true\"]\n" + contents_of(toy_spec_file()) +
      "function = \"row_sum<DEPTH>\"\n[derived]\nDEPTH = \"2 * VECTOR\"\n[defines]\nUNROLL = 4\nUNREAD = 1\n";
  std::string spec = folder.write("row_sum.toml", text);
  std::string database = folder / "a.db";
  std::string model = folder / "row_sum.ftm";
};

}  // namespace

TEST_CASE("an edit of what reaches the compiler outdates the model and the measurements, and no other edit does") {
  const Editable kernel;
  const std::vector<std::tuple<std::string, std::string, bool>> edits = {
      {"UNROLL = 4", "UNROLL = 8", true},          {"UNROLL = 4", "", true},
      {"--fmad=true", "--fmad=false", true},       {"\"--fmad=true\"", "\"--fmad=true\", \"--use_fast_math\"", true},
      {"2 * VECTOR", "4 * VECTOR", true},          {"UNROLL = 4", "UNROLL = \"2 + 2\"", false},
      {"UNREAD = 1", "UNREAD = 2\nNEW = 3", false}};
  for (const auto& [from, to, is_stale] : edits) {
    INFO(from << " became " << to);
    kernel.folder.write("row_sum.toml", replaced(kernel.text, from, to));
    const Finished predicted = run({"predict", kernel.spec, "rows=4", "cols=64"});
    CHECK(predicted.status == (is_stale ? 2 : 0));
    CHECK((predicted.err.find("compiled or launched differently") != std::string::npos) == is_stale);
    const Finished trained =
        run({"train", kernel.spec, "--db", kernel.database, "--out", kernel.folder / "b.ftm", "--set", "steps=1"});
    CHECK(trained.status == (is_stale ? 2 : 0));
  }
}

TEST_CASE("no command writes over a spec, a source, a list, a model or measurements") {
  const Editable kernel;
  const std::string archive = kernel.folder / "a.ftd";
  json_of({"export", kernel.spec, "--db", kernel.database, "--format", "archive", "--out", archive});
  std::filesystem::create_symlink(kernel.spec, kernel.folder / "link");
  for (const std::string& file :
       {kernel.spec, kernel.folder / "link", kernel.folder / "row_sum.cu", kernel.database, archive, kernel.model}) {
    const std::string before = contents_of(file);
    std::vector<Words> commands = {{"export", "row_sum", "--format", "csv"}, {"report", kernel.spec}};
    if (file != kernel.model) commands.insert(commands.end(), {{"train", kernel.spec}, {"tune", kernel.spec}});
    for (const Words& command : commands)
      CHECK_THAT(complaint_of(command + Words{"--db", kernel.database, "--out", file}), contains("not written over"));
    CHECK(contents_of(file) == before);
  }
  const std::string list = kernel.folder.write("list.txt", "rows=4 cols=64");
  CHECK_THAT(complaint_of({"tune", kernel.spec, "--problems", list, "--out", list}), contains("not written over"));

  const Words again = {"export", kernel.spec, "--format", "archive", "--out", archive, "--db"};
  json_of(again + Words{ToyRecording{.spec_file = kernel.spec, .problems = 9}.write(kernel.folder / "more.db")});
  CHECK_THAT(complaint_of(again + Words{kernel.database}), contains("that this export lacks"));
}

TEST_CASE("a spec takes tables from the files that it extends") {
  const Folder folder;
  folder.write("parts/sizes.toml", "[parameters]\nTILE = [8, 16]\nSTAGES = [1, 2]\n");
  folder.write("parts/ring.toml", "extends = \"sizes.toml\"\n[derived]\nring_bytes = \"STAGES * stage_bytes\"\n");
  const std::string text = R"(name = "k"
    extends = ["parts/ring.toml"]
    problem.n = { min = 1, max = 9 }
    parameters.STAGES = [3, 4]
    derived = { total = "ring_bytes + n", stage_bytes = "4 * TILE" })";
  const auto spec = Kernel::read(folder.write("k.toml", text)).spec;
  Evaluator evaluator(*spec, {});
  evaluator.set_problem(bind_problem(*spec, Record{{"n", 5}}));
  REQUIRE(evaluator.bind({{"TILE", 16}, {"STAGES", 4}}));
  CHECK(evaluator.integer(spec->scope.at("total")) == 261);
  CHECK(spec->document.find("extends") == nullptr);

  const auto refused = [&](const std::string& edited) {
    return refusal([&] { Kernel::read(folder.write("k.toml", edited)); });
  };
  CHECK_THAT(refused(replaced(text, "ring.toml", "rung.toml")), contains("k.toml:2") && contains("rung.toml"));
  CHECK_THAT(refused(replaced(text, "parts/ring.toml", "k.toml")), contains("extend itself"));
  CHECK_THAT(refused(replaced(text, "stage_bytes =", "stage =")), contains("k.toml:2") && contains("ring_bytes"));
}

TEST_CASE("baselines are never learnt from test problems, or from a handful of others") {
  const Folder folder;
  const Words replay = {"collect",  "conv1d", "--db",     folder / "a.db",
                        "--device", "h200",   "--replay", source_file("datasets/shipped/conv1d/measurements.ftd")};
  const Words compare = {"compare", "conv1d", "--db", folder / "a.db"};
  for (const Words& more : {Words{"--test"}, Words{"--samples", "2"}}) {
    json_of(replay + more);
    const Document scores = json_of(compare);
    CHECK(scores["best_fixed"].is(Document::Type::null));
    CHECK(scores["nearest"].is(Document::Type::null));
  }
  json_of({"report", "conv1d", "--db", folder / "a.db", "--out", folder / "a.html"});
  json_of(replay);
  CHECK(json_of(compare)["nearest"].encode() == json_of({"compare", "conv1d", "--device", "h200"})["nearest"].encode());
}

}  // namespace foretune::testing
