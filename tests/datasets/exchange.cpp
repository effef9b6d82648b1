// Other tuners' formats, in and out.
#include "datasets/text/json.hpp"
#include "tests/support/tables.hpp"
#include "tests/support/toy.hpp"

namespace foretune::testing {
namespace {

const Words table_columns = {"--kernel", "gemm", "--problem", "m,n", "--parameters", "tile,mode", "--time", "time_ms"};
const std::string table_text =
    "m,n,tile,mode,time_ms\n64,64,16,Row,0.5\n64,64,32,Row,0.25\n64,64,32,col,\n128,64,16,row,1\n128,64,32,col,0\n";

}  // namespace

TEST_CASE("a table is imported with its units and failures, and importing it twice adds nothing") {
  const Folder folder;
  const Words command = Words{"import", folder.write("a.csv", table_text), "--db", folder / "a.db"} + table_columns;
  const Document first = json_of(command);
  CHECK(first["taken"].integer() == 5);
  CHECK(first["failed_runs"].integer() == 2);
  const Words rows = rows_in(folder / "a.db");
  CHECK(rows.front() == R"({"m":128,"n":64} {"mode":"Row","tile":16} ok 1000)");
  CHECK(json_of(command)["added"].integer() == 0);
  CHECK(rows_in(folder / "a.db") == rows);
}

TEST_CASE("a table gives the same measurements however it was saved") {
  const Folder folder;
  json_of(Words{"import", folder.write("a.csv", table_text), "--db", folder / "a.db"} + table_columns);
  const std::string untidy =
      "\xEF\xBB\xBFTimings of March\r\n\r\n Mode ;note;M;N;TILE;Time_ms\r\n# warm\r\nRow;a;64,0;64;16;0,5\r\n"
      "\"Row\";b;64;64;32;0,25\r\ncol;c;64;64;32;\r\nrow;d;128;64;16;1\r\nCOL;e;128;64;32;0\r\n";
  json_of(Words{"import", folder.write("b.csv", untidy), "--db", folder / "b.db"} + table_columns);
  CHECK(rows_in(folder / "a.db") == rows_in(folder / "b.db"));
}

TEST_CASE("a spreadsheet's error is not taken for a comment, nor a time with a unit for a failure") {
  const Folder folder;
  const auto command = [&](const std::string& row) {
    return Words{"import", folder.write("a.csv", table_text + row), "--db", folder / "a.db"} + table_columns;
  };
  CHECK(rows_left_for(json_of(command("#DIV/0!,64,16,row,1\n64,#N/A,16,row,1\n")), "spreadsheet") == 2);
  for (const char* row : {"32,64,16,row,1.5 ms\n", "px,px,px,-,(ms)\n"})
    CHECK_THAT(complaint_of(command(row)), Catch::Matchers::ContainsSubstring("a.csv:7: the time is"));
}

TEST_CASE("a later table widens the values, in one database or by merging") {
  const Folder folder;
  const std::string more = folder.write("more.csv", "m,n,tile,mode,time_ms\n9.5,1,64,ROW,1\n9.5,1,8,new,2\n");
  for (const char* name : {"a.db", "b.db"})
    json_of(Words{"import", folder.write("a.csv", table_text), "--db", folder / name} + table_columns);
  json_of(Words{"import", more, "--db", folder / "a.db"} + table_columns);
  json_of(Words{"import", more, "--db", folder / "c.db"} + table_columns);
  json_of({"merge", folder / "c.db", "--db", folder / "b.db"});
  for (const char* name : {"a.db", "b.db"}) {
    const auto spec = Store::read(folder / name).series("gemm").front().spec;
    CHECK(spec->parameters[0].values == std::vector<Value>{8, 16, 32, 64});
    CHECK(spec->fields[0].kind == Kind::real);
  }
  CHECK(Store::read(folder / "a.db").series("gemm").front().spec->parameters[1].values.size() == 3);
}

TEST_CASE("a table that cannot be imported is refused with the cause, and changes nothing") {
  const Folder folder;
  const std::string table = folder.write("a.csv", table_text);
  CHECK_THAT(complaint_of({"import", table, "--db", folder / "a.db"}), contains("--parameters"));
  CHECK_THAT(complaint_of({"import", table, "--db", folder / "a.db", "--parameters", "tiel"}), contains("'tile'"));
  CHECK_THAT(complaint_of({"import", folder.write("a.json", "{\"a\": 1}"), "--db", folder / "a.db"}),
             contains("a.json"));
  CHECK_THAT(complaint_of({"import", table, "--db", folder / "a.db", "--kernel", "conv2d", "--problem", "m",
                           "--parameters", "tile"}),
             contains("--kernel"));
  CHECK_FALSE(std::filesystem::exists(folder / "a.db"));
  json_of(Words{"import", table, "--db", folder / "a.db"} + table_columns);
  const Words before = rows_in(folder / "a.db");
  CHECK_THAT(complaint_of({"import", table, "--db", folder / "a.db", "--kernel", "gemm", "--problem", "m",
                           "--parameters", "tile"}),
             contains("other fields"));
  const Document other =
      json_of(Words{"import", folder.write("b.csv", replaced(table_text, "0.25", "0.3")), "--db", folder / "a.db"} +
              table_columns);
  CHECK(rows_left_for(other, "--device") == 1);
  CHECK(rows_in(folder / "a.db") == before);
}

TEST_CASE("CSV and T4 exports are read back whole") {
  const Folder folder;
  const std::string format = GENERATE("csv", "t4");
  ToyRecording{.problems = 3}.write(folder / "a.db");
  json_of({"export", "row_sum", "--db", folder / "a.db", "--format", format, "--out", folder / "table"});
  CHECK(json_of({"import", folder / "table", "--db", folder / "b.db"})["format"].text() == format);
  CHECK(rows_in(folder / "b.db") == rows_in(folder / "a.db"));
  CHECK(Store::read(folder / "b.db").series("row_sum").front().device.short_name() == "h100");
}

TEST_CASE("names stay text in SQL and in exported CSV") {
  const Folder folder;
  const std::string name = "x'); DROP TABLE kernels;--";
  json_of({"import", folder.write("a.csv", "n,kernel,time_us\n1,=cmd|'/c calc'!A1,2\n1,\"a,\"\"b\",3\n"), "--db",
           folder / "a.db", "--kernel", name, "--problem", "n", "--parameters", "kernel"});
  json_of({"export", name, "--db", folder / "a.db", "--format", "csv", "--out", folder / "b.csv"});
  CHECK_THAT(contents_of(folder / "b.csv"), contains("\"'=cmd") && !contains(",=cmd"));
  json_of({"import", folder / "b.csv", "--db", folder / "b.db"});
  CHECK(rows_in(folder / "b.db") == rows_in(folder / "a.db"));
  CHECK(Store::read(folder / "b.db").kernel_names() == Words{name});
}

TEST_CASE("MIOpen's records become a kernel for each solver, and broken ones are counted") {
  const Folder folder;
  const std::string file =
      folder.write("gfx.cd.pdb.txt",
                   "64-7-7-1x1-32-7-7-4-0x0-1x1-1x1-0-NCHW-FP16-F=ConvAsm1x1U:2,8,4,16,1,4,4,1;Other:1,2\n"
                   "64-7-7-1x1-32-14-14-8-0x0-2x2-1x1-0-NCHW-FP32-B_g2=ConvAsm1x1U:1,8,4,16,1,4,4,2\n"
                   "64-7-7-1x1-32-7-7-2-0x0-1x1-1x1-0-NCHW-FP16-F=ConvAsm1x1U:2,8,4\n"
                   "64-7-7-1x1-32--1--1-2-0x0-1x1-1x1-0-NCHW-FP16-F=ConvAsm1x1U:2,8,4,16,1,4,4,1\n");
  const Document report = json_of({"import", file, "--db", folder / "a.db"});
  CHECK(report["taken"].integer() == 3);
  CHECK(rows_left_for(report, "too few") == 1);
  CHECK(rows_left_for(report, "negative") == 1);
  json_of({"train", "ConvAsm1x1U", "--db", folder / "a.db", "--out", folder / "m.ftm", "--holdout", "0", "--set",
           "steps=20"});
  const std::string log =
      folder.write("log.txt",
                   "MIOpen(HIP): Command [LogCmdConvolution] ./bin/MIOpenDriver conv -n 8 -c 32 -H 14 -W 14 -k 64 \\\n"
                   "  -y 1 -x 1 -u 2 -v 2 -g 2 -F 2\n./bin/MIOpenDriver pool -n 1\n");
  const Document line = json_of({"predict", "ConvAsm1x1U", "--model", folder / "m.ftm", "--problems", log});
  CHECK(line["source"].text() == "measured");
  CHECK(line["config"]["waves_k_in_group"].integer() == 2);
  CHECK(line["launch"].is(Document::Type::null));
}

TEST_CASE("a Kernel Tuner cache that was cut off anywhere gives the entries before the cut") {
  const std::string start =
      R"({"device_name": "", "kernel_name": "add", "problem_size": 9, "tune_params_keys": ["x"], "cache": {)"
      R"("1": {"x": 1, "time": 2, "GB/s": NaN}, "2": {"x": 2, "time": "RuntimeFailedConfig"})";
  const std::string ending =
      GENERATE("}}", ",", "", ",\n\"3\"", R"(, "3": {"x": 3, "time": 1.)", R"(, "3": {"x": 3, "times": [1, )");
  const Folder folder;
  json_of({"import", folder.write("cache.json", start + ending), "--db", folder / "a.db"});
  CHECK(rows_in(folder / "a.db") == Words{R"({"size_x":9} {"x":1} ok 2000)", R"({"size_x":9} {"x":2} launch_error 0)"});
  CHECK(Store::read(folder / "a.db").database().integer("SELECT is_complete FROM sweeps") == (ending == "}}" ? 1 : 0));
}

TEST_CASE("an nvbench axis with one value is kept, though it stands among an earlier benchmark's summaries") {
  const Folder folder;
  const auto run_with = [&](int rows) {
    return folder.write(concat(rows, ".csv"),
                        concat("Benchmark,Device,Device Name,Threads,Skipped,Samples,GPU Time (sec),Rows,BWUtil\n"
                               "copy,0,H100,64,No,9,1e-05,,\nscan,0,H100,64,No,9,",
                               rows, "e-06,", rows, ",0.5\n"));
  };
  json_of({"import", run_with(7), run_with(8), "--db", folder / "a.db", "--kernel", "scan"});
  CHECK(rows_in(folder / "a.db") == Words{R"({"Rows":7} {"Threads":64} ok 7)", R"({"Rows":8} {"Threads":64} ok 8)"});
}

TEST_CASE("a device with one row for each problem keeps its times if another has sweeps") {
  const Folder folder;
  const std::string table = "gpu,m,tile,time_us\nA100,1,16,5\nA100,2,32,4\nH100,1,16,1\nH100,1,32,3\n";
  json_of({"import", folder.write("t.csv", table), "--db", folder / "a.db", "--problem", "m", "--parameters", "tile"});
  CHECK(Store::read(folder / "a.db").database().integer("SELECT count(time_us) FROM results") == 4);
}

TEST_CASE("a vLLM table is predicted for a layer that nobody tuned") {
  const Folder folder;
  std::filesystem::create_directory(folder / "configs");
  const std::string entry =
      R"({"BLOCK_SIZE_M": 16, "BLOCK_SIZE_N": 64, "BLOCK_SIZE_K": 64, "GROUP_SIZE_M": 1, "num_warps": 4, "num_stages": 3})";
  for (const char* layer : {"E=8,N=512", "E=16,N=2048"}) {
    folder.write(
        concat("configs/", layer, ",device_name=NVIDIA_H200,dtype=fp8_w8a8,block_shape=[128, 128].json"),
        concat(R"({"triton_version": "3.4.0", "1": )", entry, R"(, "4096": )", replaced(entry, "16", "128"), '}'));
  }
  CHECK(json_of({"import", folder / "configs", "--db", folder / "a.db"})["taken"].integer() == 4);
  const Document written =
      json_of({"export", "fused_moe", "E=8", "N=1024", "dtype=fp8_w8a8", "block_n=128", "block_k=128", "--db",
               folder / "a.db", "--format", "vllm", "--out", folder / "new/"});
  CHECK(written["file"].text() ==
        folder / "new/E=8,N=1024,device_name=NVIDIA_H200,dtype=fp8_w8a8,block_shape=[128,128].json");
  const Document table = parse_json(contents_of(written["file"].text()), "the table");
  CHECK(table["1"]["BLOCK_SIZE_M"].integer() == 16);
  CHECK(table["4096"]["BLOCK_SIZE_M"].integer() == 128);
}

TEST_CASE("the public tables are recognised and imported") {
  const auto [file, taken, left] =
      GENERATE(table<const char*, int, int>({{"miopen/gfx906_60.cd.pdb.txt.xz", 53147, 124},
                                             {"miopen/gfx1030_36.db.bz2", 9832, 40},
                                             {"kernel_tuner/MI250X.json.gz", 4362, 0},
                                             {"kernel_tuner/A100_T4.json.gz", 4362, 0},
                                             {"kernel_tuner/unclosed_cache.json.xz", 764, 0},
                                             {"vllm/fused_moe.tar.xz", 5705, 0}}));
  const Folder folder;
  const Document report = json_of({"import", outside_file(file), "--db", folder / "a.db"});
  CHECK(report["taken"].integer() == taken);
  CHECK(report["left"].integer() == left);
}

TEST_CASE("a pasted MIOpenDriver log is a list of problems for conv2d") {
  const Finished result =
      run({"predict", "conv2d", "--problems", outside_file("shapes/miopendriver_log.txt"), "--json"});
  CHECK(result.status == 0);
  CHECK(std::ranges::count(result.out, '\n') == 314 + 283 + 291 + 3 * 348);
  CHECK_THAT(result.err, contains("96 lines that are not convolutions"));
}

}  // namespace foretune::testing
