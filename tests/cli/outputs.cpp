// The files that commands and applications write for other programs and for people.
#include <cstdlib>

#include "foretune/gpu.hpp"
#include "tests/support/command.hpp"
#include "tests/support/toy.hpp"

namespace foretune::testing {

TEST_CASE("an application's problems are logged as a list that the commands read") {
  const Folder folder;
  ::setenv("FORETUNE_LOG_PROBLEMS", (folder / "asked.txt").c_str(), 1);
  for (int process = 0; process < 2; ++process) {
    const Predictor toy(untrained_model(toy_spec()), {});
    for (const int rows : {5, 7, 5}) toy.predict({{"rows", rows}, {"cols", 64}});
    builtin_predictor("conv1d").predict({{"batch", 2}, {"channels", 3}, {"length", 99}, {"taps", 4}});
  }
  const std::string log = contents_of(folder / "asked.txt");
  CHECK(json_lines_of({"predict", toy_spec_file(), "--device", "h100", "--problems", folder / "asked.txt"}).size() ==
        2);
  CHECK(json_lines_of({"predict", "conv1d", "--problems", folder / "asked.txt"}).size() == 1);
  CHECK(contents_of(folder / "asked.txt") == log);
  ::setenv("FORETUNE_LOG_PROBLEMS", "/nowhere/asked.txt", 1);
  CHECK_THAT(refusal([] { builtin_predictor("conv1d"); }), contains("FORETUNE_LOG_PROBLEMS"));
  ::unsetenv("FORETUNE_LOG_PROBLEMS");
}

TEST_CASE("a header lists the configurations that a program must instantiate") {
  const Folder folder;
  const std::string model = folder.write("m.ftm", encode_model(*untrained_model(toy_spec())));
  const auto header = [&](const Words& more) {
    json_of(Words{"export", "row_sum", "--model", model, "--format", "header", "--out", folder / "a.h"} + more);
    return contents_of(folder / "a.h");
  };
  CHECK_THAT(header({}),
             contains("X(THREADS, ROWS_PER_BLOCK, VECTOR)") && contains("#define ROW_SUM_CONFIGURATIONS(X)"));
  CHECK(std::ranges::count(header({}), '\\') == 72);
  const Choice choice = Predictor::load(model).predict({{"rows", 9}, {"cols", 9}});
  CHECK(header({"--device", "h100", "--problems", folder.write("list", "rows=9 cols=9")})
            .ends_with(concat("(X) \\\n  X(", choice["THREADS"], ", ", choice["ROWS_PER_BLOCK"], ", 1)\n")));
}

TEST_CASE("a report is one page with every section, and the figures that compare gives") {
  const Folder folder;
  json_of({"report", "conv1d", "--out", folder / "a.html"});
  const std::string page = contents_of(folder / "a.html");
  for (const char* section : {"Against exhaustive search", "What wins where", "The worst predictions",
                              "Which parameters matter", "Failed candidates", "Search time saved"})
    CHECK_THAT(page, contains(section));
  for (const char* outside : {"src=", "href=", "url(", "nan", "<script"}) CHECK_THAT(page, !contains(outside));
  const double share = json_of({"compare", "conv1d"})["best_fixed"]["geomean"].real();
  CHECK_THAT(page, contains(concat("<td>0.", std::llround(1e4 * share), "</td>")));
}

TEST_CASE("names from a user's table stay text in a report") {
  const Folder folder;
  std::string table = "size,mode,time\n";
  for (int size = 1; size <= 40; ++size)
    table += concat(size, ",<script>alert(1)</script>,", size, '\n', size, ",a&b,20\n", size, ",broken,\n");
  json_of({"import", folder.write("t.csv", table), "--db", folder / "a.db", "--device", "<img src=x>", "--problem",
           "size", "--parameters", "mode", "--time", "time"});
  json_of({"train", "t", "--db", folder / "a.db", "--out", folder / "m.ftm", "--set", "steps=10"});
  json_of({"report", "--db", folder / "a.db", "--model", folder / "m.ftm", "--out", folder / "a.html"});
  CHECK_THAT(contents_of(folder / "a.html"),
             !contains("<script") && !contains("<img") && contains("&#60;script") && contains("40 failed"));
  CHECK_THAT(complaint_of({"export", "t", "--model", folder / "m.ftm", "--format", "header", "--out", folder / "a.h"}),
             contains("identifier"));
}

}  // namespace foretune::testing
