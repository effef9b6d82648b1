// What the columns of other people's tables mean is never guessed.
#include "datasets/exchange/meanings.hpp"

#include "tests/support/tables.hpp"

namespace foretune::testing {

TEST_CASE("a name says whether it is a time, a rate or a cost") {
  const auto all_are = [](Measure measure, const Words& names) {
    for (const std::string& name : names) {
      INFO(name);
      CHECK(meaning_of(name).measure == measure);
    }
  };
  all_are(Measure::time,
          {"time", "Time/s", "kernelTime", "ms/iter", "GPU Time (sec)", "us_per_call", "mean [µs]", "TotalDuration"});
  all_are(Measure::rate,
          {"GB/s", "gb_s", "GiB/s", "TFLOPS", "GFLOP/s", "tokens_per_sec", "elem/ms", "speedup", "GFLOPS/W"});
  all_are(Measure::cost, {"energy_j", "nvml_power", "cycles"});
  all_are(Measure::side_time, {"compile_time", "stddev_us", "timeout_s"});
  all_are(Measure::unknown, {"s", "block", "feedback", ""});
}

TEST_CASE("the objective comes from an unambiguous name or a flag, and is else asked for") {
  const Tables tables;
  CHECK(tables.read("n,block,compile_ms,MB/s,kernel_ns\n1,8,900,3,7000\n1,9,1,5,4000\n") == "8 7; 9 4");
  CHECK(tables.report["tables"].items()[0]["objective"]["column"].text() == "kernel_ns");
  const std::string vague = "n,block,elapsed,MB/s\n1,8,0.07,3\n1,9,0.04,5\n";
  CHECK(tables.read(vague, {"--unit", "ms"}) == "8 70; 9 40");
  CHECK(tables.read(vague, {"--time", "none"}) == "8 winner");
  const auto complaint = [&](const std::string& text, const Words& more = {}) {
    return complaint_of(tables.command(text, more, "refused.db"));
  };
  CHECK_THAT(complaint(vague), contains("--time 'elapsed' --unit") && contains("--time 'MB/s'"));
  CHECK_THAT(complaint(vague, {"--time", "elapsed"}), contains("--unit"));
  CHECK_THAT(complaint(vague, {"--time", "elapsed", "--maximise"}), contains("slowest"));
  CHECK_THAT(complaint(vague, {"--time", "MB/s", "--unit", "s"}), contains("not a time"));
  CHECK_THAT(complaint("n,block,cpu_ms,gpu_ms\n1,8,1,2\n"), contains("'cpu_ms'") && contains("'gpu_ms'"));
  CHECK_THAT(complaint("n,block,time_ms\n1,8,1\n", {"--unit", "us"}), contains("in ms"));
  CHECK_THAT(complaint("n,block,score\n1,8,1\n", {"--time", "score"}), contains("--maximise"));
  CHECK_FALSE(std::filesystem::exists(tables.folder / "refused.db"));
  const Finished said = run(tables.command("n,block,time\n1,8,3\n1,9,4\n", {"--device", "l4"}, "b.db"));
  CHECK_THAT(said.out, contains("'time' in us") && contains("less is better") && contains("NVIDIA L4"));
  CHECK_THAT(said.err, contains("names no unit"));
}

TEST_CASE("a rate or an energy is learned, compared and exported under its own name") {
  const auto [name, flag, is_maximised] = GENERATE(table<std::string, std::string, bool>(
      {{"TB/s", "--json", true}, {"energy_j", "--json", false}, {"hits", "--maximise", true}}));
  const Tables tables;
  const Folder& folder = tables.folder;
  std::string text = "n,block," + name + '\n';
  for (int n = 1; n <= 40; ++n) text += concat(n, ",8,", n + 0.7, '\n', n, ",9,", 3 * n + 0.7, '\n');
  json_of(tables.command(text, flag == "--json" ? Words{"--time", name} : Words{"--time", name, flag}));
  json_of({"train", "t", "--db", folder / "a.db", "--out", folder / "m.ftm", "--set", "steps=60"});
  const Document scores = json_of({"compare", "t", "--db", folder / "a.db", "--model", folder / "m.ftm"});
  CHECK(scores["objective"]["name"].text() == name);
  const Document& first = scores["cases"].items().front();
  CHECK(first["config"]["block"].integer() == (is_maximised ? 9 : 8));
  CHECK(first["best"].real() == Approx((is_maximised ? 3 : 1) * first["problem"]["n"].real() + 0.7));
  CHECK(first["best_us"].is(Document::Type::null));
  for (const std::string format : {"csv", "t4"}) {
    json_of({"export", "t", "--db", folder / "a.db", "--format", format, "--out", folder / format});
    CHECK_THAT(contents_of(folder / format), contains(name) && contains("21.7,") && !contains("time_us"));
    json_of({"import", folder / format, "--db", folder / (format + ".db")});
    const std::string all = "timer || fields || parameters || time_us";
    CHECK(select_from(Store::read(folder / (format + ".db")), all) == select_from(Store::read(folder / "a.db"), all));
  }
  CHECK_THAT(complaint_of(tables.command("n,block,time_us\n1,8,2\n1,9,3\n")), contains("cannot be mixed"));
}

TEST_CASE("a column's own cells decide its type") {
  const Tables tables;
  CHECK(tables.read("n,block,grid,time_us\n1,8,\"4,4\",7.125\n1,9,\"2,8\",6\n") == "8 7.125; 9 6");
  CHECK(tables.read("n;block;time_us\n1;256,128;2,5\n1;32,256;3\n") == "256,128 2.5; 32,256 3");
  CHECK(tables.read("n,block,time_us\n1,\"96,192\",2\n1,96_192,3\n1,96 192,4\n") == "96 192 4; 96,192 2; 96_192 3");
  CHECK(tables.read("n,block,time_us\n1,512,2\n1,\"2,048\",3\n") == "2048 3; 512 2");
  CHECK(tables.read("n;block;time_us\n1;0,5;2\n1;1,5;3\n") == "0.5 2; 1.5 3");
  CHECK_THAT(complaint_of(tables.command("n;block;grid;time_us\n1;8;4,4;7.125\n")), contains("could be"));

  tables.read("n,block,time_us\n5,8,1\n5,9,2\n6,8,1\n6,9,2\nn/a,8,3\n");
  CHECK(rows_left_for(tables.report, "not a number") == 1);
  CHECK(Store::read(tables.folder / "a.db").series("t").front().spec->fields[0].kind == Kind::integer);
}

TEST_CASE("words keep their spelling through an export and an import") {
  const Tables tables;
  const std::string block = GENERATE("007", "'1e3", "'-x", "\"'1,024\"", "'''=a");
  const std::string first = tables.read("n,block,time_us\n1," + block + ",2\n1,'010,3\n");
  CHECK_THAT(first, contains("010 3"));
  json_of({"export", "t", "--db", tables.folder / "a.db", "--format", "csv", "--out", tables.folder / "out.csv"});
  json_of({"import", tables.folder / "out.csv", "--db", tables.folder / "b.db"});
  CHECK(rows_in(tables.folder / "b.db") == rows_in(tables.folder / "a.db"));
}

TEST_CASE("every row is taken or counted") {
  const Tables tables;
  CHECK(tables.read("note,n,block,time_us\n\"3 inch,1,7,1\n\"a\",1,8,2\n#2 try,1,9,3\nTotal,2,15,3\n") == "7 1; 8 2");
  CHECK(rows_left_for(tables.report, "commented") == 1);
  CHECK(rows_left_for(tables.report, "sums up") == 1);
  CHECK(tables.read("block,n,time_us\nsum,1,2\nmean,1,3\n") == "mean 3; sum 2");
  CHECK(tables.read("n block time_us\n1 8 2\n1 9 3\n1 4\n") == "8 2; 9 3");
  CHECK(rows_left_for(tables.report, "too few") == 1);
  CHECK_THAT(complaint_of(tables.command("note,n,block,time_us\n\"a,1,7,1\nb\",1,8,2\n")),
             contains("t.csv:2") && contains("quote"));
  CHECK_THAT(complaint_of(tables.command("n,block,time_us\n1,7,1\nblock,n,time_us\n8,1,2\n")),
             contains("second header"));
}

TEST_CASE("a run that failed never wins") {
  const Tables tables;
  CHECK(tables.read("n,block,time_us,Status\n1,1,1,Mismatch\n1,2,1,CUDA error\n1,3,9,Passed\n1,4,1,odd\n") ==
        "1 wrong_result; 2 failed; 3 9");
  CHECK(rows_left_for(tables.report, "unknown outcome") == 1);
  CHECK(tables.read("n,block,time_us,is_correct,exit_code\n1,1,1,False,0\n1,2,1,True,139\n1,3,9,True,0\n") ==
        "1 wrong_result; 2 failed; 3 9");
  CHECK(tables.read("n,block,time_us,error,status\n1,1,1,0.003,new\n1,2,2,1e-5,old\n") == "1 1; 2 2");
  CHECK_THAT(complaint_of(tables.command("n,block,time_us,status\n1,1,1,0\n1,2,2,1\n")), contains("exit_code"));
}

TEST_CASE("the rows of two GPUs are never averaged, and the names of one are one") {
  const Tables tables;
  const Folder& folder = tables.folder;
  const std::string two = "device,GPU,n,block,time_us\n0,t4,1,8,9\n0,NVIDIA L4,1,8,2\n0,l4,1,9,3\n0,Tesla T4,1,9,7\n";
  CHECK(tables.read(two) == "8 2; 8 9; 9 3; 9 7");
  CHECK(tables.report["tables"].items().size() == 2);
  CHECK(tables.read(two, {"--device", "L4"}) == "8 2; 9 3");
  CHECK(rows_left_for(tables.report, "another GPU") == 2);
  CHECK_THAT(complaint_of(tables.command(two, {"--device", "h200"})), contains("Tesla T4"));
  for (const char* name : {"My Card", "my_card"})
    json_of(tables.command("n,block,time_us\n1,8,2\n1,9,3\n", {"--device", name}, "b.db"));
  CHECK(Store::read(folder / "b.db").series("t").size() == 1);

  const Words both = tables.command("device,n,block,time_us\n0,1,8,2\n", {"--kernel", "t"}, "c.db");
  const Words other = {"import", folder.write("u.csv", "device,n,block,time_us\n0,1,8,4\n")};
  const Words command = other + Words(both.begin() + 1, both.end());
  CHECK_THAT(complaint_of(command), contains("u.csv") && contains("--device"));
  json_of(command + Words{"--device", "l4"});
  CHECK(rows_in(folder / "c.db") == Words{R"({"n":1} {"block":8} ok 3)"});
}

TEST_CASE("a sweep is complete only while it covers the table's configurations") {
  const Tables tables;
  const Folder& folder = tables.folder;
  tables.read("n,block,time_us\n10,8,5\n10,9,1\n20,8,10\n20,9,2\n30,8,15\n");
  CHECK(completeness_in(folder / "a.db") == "110");
  json_of({"train", "t", "--db", folder / "a.db", "--out", folder / "m.ftm", "--holdout", "0", "--set", "steps=100"});
  const Document answer = json_of({"predict", "t", "--model", folder / "m.ftm", "n=30"});
  CHECK(answer["source"].text() == "predicted");
  CHECK(answer["config"]["block"].integer() == 9);
  for (const std::string format : {"csv", "t4"}) {
    json_of({"export", "t", "--db", folder / "a.db", "--format", format, "--out", folder / format});
    json_of({"import", folder / format, "--db", folder / (format + ".db")});
    CHECK(completeness_in(folder / (format + ".db")) == "110");
  }
  json_of(tables.command("n,block,time_us\n30,9,3\n"));
  CHECK(completeness_in(folder / "a.db") == "111");
  json_of(tables.command("n,block,time_us\n20,7,\n"));
  CHECK(completeness_in(folder / "a.db") == "010");
}

TEST_CASE("a problem with spaces in its words is logged and read back, and its header is valid C") {
  const Folder folder;
  const std::string table = folder.write(
      "t.csv", "n,order,block,time_us\n1,by row #1,8,1\n1,by row #1,9,2\n1,007,8,2\n1,007,9,1\n1,by col,8,1\n");
  json_of({"import", table, "--db", folder / "a.db", "--kernel", "2d sum", "--problem", "n,order", "--parameters",
           "block"});
  json_of(
      {"train", "2d sum", "--db", folder / "a.db", "--out", folder / "m.ftm", "--holdout", "0", "--set", "steps=10"});
  const Words predict = {"predict", "2d sum", "--model", folder / "m.ftm"};
  ::setenv("FORETUNE_LOG_PROBLEMS", (folder / "log").c_str(), 1);
  const Predictor program = Predictor::load(folder / "m.ftm");
  for (const char* order : {"by row #1", "007"}) program.predict({{"n", 1}, {"order", order}});
  ::unsetenv("FORETUNE_LOG_PROBLEMS");
  CHECK(json_of(predict + Words{"n=1", "order=007"})["config"]["block"].integer() == 9);
  const auto answers = json_lines_of(
      predict + Words{"--problems", folder.write("list", contents_of(folder / "log") + "order=by col n=1\n")});
  REQUIRE(answers.size() == 3);
  CHECK(answers[0]["config"]["block"].integer() == 8);
  CHECK(answers[1]["config"]["block"].integer() == 9);
  json_of({"export", "2d sum", "--model", folder / "m.ftm", "--format", "header", "--out", folder / "a.h"});
  CHECK_THAT(contents_of(folder / "a.h"), contains("#define KERNEL_2D_SUM_CONFIGURATIONS(X)"));
}

}  // namespace foretune::testing
