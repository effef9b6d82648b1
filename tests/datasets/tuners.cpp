// The formats of other tuners and profilers, as their makers now write them.
#include "datasets/exchange/vllm.hpp"
#include "datasets/problem_list.hpp"
#include "datasets/text/json.hpp"
#include "kernels/kernel.hpp"
#include "tests/support/tables.hpp"

namespace foretune::testing {
namespace {

Words everything_in(const std::string& database) {
  return select_from(Store::read(database),
                     "kernel || ' ' || device || ' ' || fields || parameters || ' ' || "
                     "iif(outcome = 'ok', printf('%.6g', time_us), outcome)");
}

std::string cache_of(const std::vector<std::pair<int, int>>& tried, const std::string& objective = "time") {
  Words entries;
  for (const auto& [x, y] : tried)
    entries.push_back(
        concat('"', x, ',', y, R"(": {"x": )", x, R"(, "y": )", y, R"(, "time": )", x, R"(, "GFLOP/J": )", 2 * y, '}'));
  return concat(
      R"({"kernel_name": "add", "tune_params_keys": ["x", "y"], "tune_params": {"x": [1, 2, 3, 4], "y": [1, 2, 3, 4]},)",
      R"("objective": ")", objective, R"(", "cache": {)", join(entries, ","), "}}");
}

std::string vllm_table(int block_n, int stages = 2) {
  return concat(R"({"16": {"BLOCK_SIZE_M": 128, "BLOCK_SIZE_N": )", block_n,
                R"(, "BLOCK_SIZE_K": 128, "GROUP_SIZE_M": 1, "num_warps": 4, "num_stages": )", stages, "}}");
}

}  // namespace

TEST_CASE("nvbench's CSV needs no flags, even with several benchmarks and GPUs") {
  const Folder folder;
  const std::string file =
      folder.write("n.csv",
                   "Benchmark,Device,Device Name,T,Items (pow2),Items,BlockSize,Skipped,Samples,CPU Time "
                   "(sec),Noise,GPU Time (sec),Noise,Rows,Unroll\n"
                   "copy,0,NVIDIA L4,F32,2^10,1024,64,No,9,9e-05,0.1,2e-05,0.1,,\n"
                   "copy,0,NVIDIA L4,F32,2^10,1024,128,Yes,,,,,,,\n"
                   "copy,1,Tesla T4,F32,2^10,1024,64,No,9,9e-05,0.1,3e-05,0.1,,\n"
                   "scan,0,NVIDIA L4,,,,,No,9,9e-05,0.1,4e-05,0.1,5,1\n"
                   "scan,0,NVIDIA L4,,,,,No,8,9e-05,0.1,5e-05,0.1,5,2\n"
                   "scan,0,NVIDIA L4,,,,,No,8,9e-05,0.1,6e-05,0.1,6,2\n");
  CHECK(json_of({"import", file, "--db", folder / "a.db"})["format"].text() == "nvbench");
  CHECK(everything_in(folder / "a.db") == Words{R"(copy NVIDIA L4 {"Items":1024,"T":"F32"}{"BlockSize":128} failed)",
                                                R"(copy NVIDIA L4 {"Items":1024,"T":"F32"}{"BlockSize":64} 20)",
                                                R"(copy Tesla T4 {"Items":1024,"T":"F32"}{"BlockSize":64} 30)",
                                                R"(scan NVIDIA L4 {"Rows":5}{"Unroll":1} 40)",
                                                R"(scan NVIDIA L4 {"Rows":5}{"Unroll":2} 50)",
                                                R"(scan NVIDIA L4 {"Rows":6}{"Unroll":2} 60)"});
  json_of({"import", file, "--db", folder / "b.db", "--kernel", "scan", "--parameters", "Rows"});
  CHECK(rows_in(folder / "b.db").front() == R"({"Unroll":1} {"Rows":5} ok 40)");
  CHECK_THAT(complaint_of({"import", file, "--db", folder / "c.db", "--kernel", "mine"}), contains("copy, scan"));
}

TEST_CASE("the CUTLASS profiler's CSV needs no flags, even after the rest of its output") {
  const Folder folder;
  const std::string file =
      folder.write("p.txt", std::string(300, '\n') +
                                "CSV Results:\n\n"
                                "Problem,Provider,OperationKind,Operation,Disposition,Status,m,A,split_k_slices,cta_m,"
                                "min_cc,Bytes,Flops,Runtime,GB/s,GFLOPs\n"
                                "1,CUTLASS,gemm,a_nn,incorrect,success,64,f16:column,1,128,80,9,9,0.001,5,5\n"
                                "1,CUTLASS,gemm,b_nn,passed,success,64,f16:column,1,64,80,9,9,0.02,5,5\n"
                                "1,cuBLAS,gemm,b_nn,passed,success,64,f16:column,1,64,80,9,9,0.002,5,5\n"
                                "1,CUTLASS,gemm,b_tn,not_verified,success,64,f16:row,1,64,80,9,9,0.03,5,5\n"
                                "2,CUTLASS,gemm,b_tn,not_run,invalid_problem,64,f16:row,2,64,80,9,9,0,,\n");
  CHECK(rows_left_for(json_of({"import", file, "--db", folder / "a.db"}), "provider") == 1);
  CHECK(rows_in(folder / "a.db") ==
        Words{R"({"A":"f16:column","m":64} {"Operation":"a_nn","split_k_slices":1} wrong_result 0)",
              R"({"A":"f16:column","m":64} {"Operation":"b_nn","split_k_slices":1} ok 20)",
              R"({"A":"f16:row","m":64} {"Operation":"b_tn","split_k_slices":1} ok 30)",
              R"({"A":"f16:row","m":64} {"Operation":"b_tn","split_k_slices":2} failed 0)"});
  CHECK(completeness_in(folder / "a.db") == "11");
  CHECK(Store::read(folder / "a.db").kernel_names() == Words{"cutlass_gemm"});
}

TEST_CASE("KTT's T4 gives its unit, its device and its failures") {
  const auto [metadata, name, unit] = GENERATE(table<std::string, std::string, std::string>(
      {{R"("timeunit": "nanoseconds", )", "time", ""}, {"", "KernelDuration", "Nanoseconds"}}));
  const auto result = [name = name, unit = unit](int width, int correctness) {
    return concat(R"({"configuration": {"WIDTH": ")", width, R"("}, "test": false, "correctness": )", correctness,
                  R"(, "times": {"runtimes": [2500]}, "objectives": [")", name, R"("], "measurements": [{"name": ")",
                  name, R"(", "value": 2500, "unit": ")", unit, R"("}]})");
  };
  const Folder folder;
  const std::string text = concat(R"({"metadata": {)", metadata, R"("device": "Tesla T4"}, "results": [)", result(8, 0),
                                  ',', result(16, 1), "]}");
  json_of({"import", folder.write("k.json", text), "--db", folder / "a.db"});
  CHECK(everything_in(folder / "a.db") ==
        Words{R"(k Tesla T4 {}{"WIDTH":16} 2.5)", R"(k Tesla T4 {}{"WIDTH":8} wrong_result)"});
  CHECK(select_from(Store::read(folder / "a.db"), "max(is_test)") == Words{"0"});
}

TEST_CASE("a T4 result with an unknown invalidity is a failure, and import says so") {
  const Folder folder;
  const std::string text = R"({"metadata": {"device": "Tesla T4", "timeunit": "ms"}, "results": [
      {"configuration": {"W": 1}, "invalidity": " correct ", "times": {"runtimes": [2]}},
      {"configuration": {"W": 2}, "invalidity": "broken", "times": {"runtimes": [1]}}]})";
  CHECK_THAT(run({"import", folder.write("k.json", text), "--db", folder / "a.db"}).err, contains("'broken'"));
  CHECK(everything_in(folder / "a.db") == Words{R"(k Tesla T4 {}{"W":1} 2000)", R"(k Tesla T4 {}{"W":2} failed)"});
}

TEST_CASE("numbers that a Kernel Tuner cache holds as text are numbers") {
  const Folder folder;
  const std::string text = R"({"device_name": "Tesla T4", "problem_size": ["64"], "tune_params_keys": ["W", "TAG"],
      "cache": {"16,007": {"W": "16", "TAG": "007", "time": "2.0"}}})";
  json_of({"import", folder.write("k.json", text), "--db", folder / "a.db"});
  CHECK(everything_in(folder / "a.db") == Words{R"(k Tesla T4 {"size_x":64}{"TAG":"007","W":16} 2000)"});
}

TEST_CASE("two spellings of a number in a Kernel Tuner cache are two configurations") {
  const Folder folder;
  const std::string text = R"({"device_name": "Tesla T4", "tune_params_keys": ["V"], "cache": {
      "1.1": {"V": "1.1", "time": 1}, "1.10": {"V": "1.10", "time": 2},
      "1": {"V": "1", "time": 3}, "1.0": {"V": "1.0", "time": 4}}})";
  json_of({"import", folder.write("k.json", text), "--db", folder / "a.db"});
  CHECK(select_from(Store::read(folder / "a.db"), "json_extract(parameters, '$.V') || ' ' || printf('%g', time_us)") ==
        Words{"1 3000", "1.0 4000", "1.1 1000", "1.10 2000"});
}

TEST_CASE("a Kernel Tuner cache is exhaustive only if it covers its space, and has its own objective") {
  const auto completeness = [](const std::vector<std::pair<int, int>>& tried) {
    const Folder folder;
    json_of({"import", folder.write("c.json", cache_of(tried)), "--db", folder / "a.db"});
    return completeness_in(folder / "a.db");
  };
  std::vector<std::pair<int, int>> restricted;
  for (int i = 0; i < 16; ++i) {
    if (i / 4 >= i % 4) restricted.emplace_back(i / 4 + 1, i % 4 + 1);
  }
  CHECK(completeness(restricted) == "1");
  CHECK(completeness({{1, 1}, {1, 2}}) == "0");
  CHECK(completeness({{1, 1}, {2, 2}, {3, 3}, {4, 4}}) == "0");
  std::swap(restricted[0], restricted[8]);
  CHECK(completeness(restricted) == "0");

  const Folder folder;
  json_of({"import", folder.write("c.json", cache_of({{1, 1}, {3, 2}}, "GFLOP/J")), "--db", folder / "a.db"});
  CHECK(rows_in(folder / "a.db") == Words{R"({} {"x":1,"y":1} ok 0.5)", R"({} {"x":3,"y":2} ok 0.25)"});
  json_of({"import", folder / "c.json", "--db", folder / "b.db", "--time", "time"});
  CHECK(rows_in(folder / "b.db").back() == R"({} {"x":3,"y":2} ok 3000)");
  CHECK_THAT(complaint_of({"import", folder.write("d.json", cache_of({{1, 1}}, "x")), "--db", folder / "c.db"}),
             contains("--maximise"));
}

TEST_CASE("MIOpen's current text database, its find databases and a user's database in WAL mode are read") {
  const Folder folder;
  const std::string key = "2x16x9x9x1x3x3x1x32x4x1x1x0x2x2x0x1x1x0x0x1xNHWCxFP16xF";
  const std::string fields =
      R"({"c":16,"dilation_h":1,"dilation_w":1,"direction":"F","dtype":"FP16","fh":3,"fw":3,"groups":1,"h":9,"k":32,)"
      R"("layout":"NHWC","n":4,"oh":5,"ow":5,"pad_h":1,"pad_w":1,"stride_h":2,"stride_w":2,"w":9})";
  json_of({"import", folder.write("gfx9.db.txt", key + "=One:4,fwd;Two:Instance<64, 2>+4\n"), "--db", folder / "a.db"});
  CHECK(everything_in(folder / "a.db") == Words{"One gfx9 " + fields + R"({"p1":4,"p2":"fwd"} winner)",
                                                "Two gfx9 " + fields + R"({"p1":"Instance<64, 2>+4"} winner)"});

  const std::string records =
      GENERATE("One:0.25,0,miopenConvolutionFwdAlgoDirect;Two:0.5,64,miopenConvolutionFwdAlgoGEMM",
               "miopenConvolutionFwdAlgoDirect:One,0.25,0,miopenConvolutionFwdAlgoDirect,not "
               "used;miopenConvolutionFwdAlgoGEMM:Two,0.5,64,rocBlas,<unused>");
  json_of({"import",
           folder.write("gfx9.HIP.fdb.txt", "16-9-9-3x3-32-5-5-4-1x1-2x2-1x1-0-NHWC-NHWC-NHWC-FP16-F=" + records),
           "--db", folder / "b.db"});
  CHECK(rows_in(folder / "b.db") ==
        Words{fields + R"( {"solver":"One"} ok 250)", fields + R"( {"solver":"Two"} ok 500)"});

  const Words command = {"import", folder / "gfx9.udb", "--db", folder / "c.db"};
  {
    Database user(folder / "gfx9.udb", Database::Access::write);
    user.run_script(
        "PRAGMA journal_mode = WAL; CREATE TABLE perf_db AS SELECT 1 id, 1 config, 'One' solver, '4,fwd' params;"
        "CREATE TABLE config AS SELECT 1 id, 'NHWC' layout, 'FP16' data_type, 'F' direction, 2 spatial_dim, 16 "
        "in_channels,"
        " 9 in_h, 9 in_w, 1 in_d, 3 fil_h, 3 fil_w, 1 fil_d, 32 out_channels, 4 batchsize, 1 pad_h, 1 pad_w, 0 pad_d,"
        " 2 conv_stride_h, 2 conv_stride_w, 0 conv_stride_d, 1 dilation_h, 1 dilation_w, 0 dilation_d, 0 bias, 1 "
        "group_count");
    CHECK(json_of(command)["added"].integer() == 1);  // the records are still in the log
  }
  CHECK(json_of(command)["taken"].integer() == 1);
  CHECK(everything_in(folder / "c.db") == Words{everything_in(folder / "a.db").front()});
}

TEST_CASE("in a MIOpenDriver log, a padding mode counts, and so does the last of a repeated flag") {
  const Folder folder;
  const std::string log =
      folder.write("log",
                   "MIOpenDriver convfp16 -n 1 -c 8 -H 9 -W 8 -k 8 -y 3 -x 7 -u 2 -v 2 -z same -F 0 -F 1\n"
                   "MIOpenDriver convfp16 -n 1 -c 8 -H 9 -W 9 -k 8 -y 3 -x 3 -p 1 --pad_mode valid -F 1 -n 2\n");
  const auto problems = read_problems(*Kernel::builtin("conv2d").spec, log, [](const std::string&) {});
  REQUIRE(problems.size() == 2);
  const auto text = [&](std::size_t i) { return describe(*Kernel::builtin("conv2d").spec, problems[i].problem); };
  CHECK_THAT(text(0), contains("pad_h=1") && contains("pad_w=2"));
  CHECK_THAT(text(1), contains("n=2") && !contains("pad"));
}

TEST_CASE("every part of the name of a vLLM or SGLang table is a field") {
  for (const std::string name : {"E=4,N=96,device_name=NVIDIA_B200_down.json",
                                 "E=4,N=96,device_name=NVIDIA_B200,dtype=int8_w8a8,per_channel_quant=True_down.json",
                                 "N=96,K=512,device_name=NVIDIA_B200,dtype=fp8_w8a8,block_shape=[128, 64].json"}) {
    CHECK(VllmName::parse(name).value().device == "NVIDIA B200");
    CHECK(VllmName::parse(name).value().file_name(true) == name);
  }
  const Folder folder;
  for (const char* version : {"triton_3_2_0", "triton_3_10_0"})
    std::filesystem::create_directories(folder / "all/" + version);
  const std::string plain = "E=4,N=96,device_name=NVIDIA_B200";
  json_of({"import", folder.write("E=2,N=96,device_name=NVIDIA_B200.json", vllm_table(16)), "--db", folder / "a.db"});
  folder.write("all/triton_3_2_0/" + plain + ".json", vllm_table(32));
  folder.write("all/triton_3_10_0/" + plain + ".json", vllm_table(64));
  folder.write("all/triton_3_2_0/" + plain + "_down.json", vllm_table(128));
  folder.write("all/N=96,K=512,device_name=NVIDIA_B200.json", vllm_table(256));
  CHECK(rows_left_for(json_of({"import", folder / "all", "--db", folder / "a.db"}), "another winner") == 1);
  CHECK(select_from(Store::read(folder / "a.db"),
                    "kernel || ' ' || coalesce(json_extract(fields, '$.down'), 0) || ' ' || json_extract(parameters, "
                    "'$.BLOCK_SIZE_N')") ==
        Words{"block_matmul 0 256", "fused_moe 0 16", "fused_moe 0 64", "fused_moe 1 128"});
}

TEST_CASE("a vLLM table has the name that its card reports, and fits that card") {
  const Folder folder;
  json_of({"import", folder.write("E=4,N=96,device_name=NVIDIA_H100.json", vllm_table(128, 3)),
           folder.write("E=8,N=96,device_name=NVIDIA_H100.json", vllm_table(256, 2)), "--db", folder / "a.db"});
  const Words layer = {"export", "fused_moe", "E=4", "N=128", "--format", "vllm", "--out", folder / ""};
  const Finished unknown = run(layer + Words{"--db", folder / "a.db", "--device", "NVIDIA Z9"});
  CHECK(unknown.status == 2);
  CHECK_THAT(unknown.err, contains("Z9") && !contains("trained"));
  json_of({"train", "fused_moe", "--db", folder / "a.db", "--out", folder / "m.ftm", "--holdout", "0", "--set",
           "steps=10"});
  const auto exported = [&](const std::string& device) {
    return json_of(layer + Words{"--model", folder / "m.ftm", "--device", device})["file"].text();
  };
  CHECK(exported("h100") == folder / "E=4,N=128,device_name=NVIDIA_H100_80GB_HBM3.json");
  CHECK(exported("NVIDIA H200 NVL") == folder / "E=4,N=128,device_name=NVIDIA_H200.json");
  for (const char* device : {"rtx4090", "NVIDIA RTX A6000"}) {
    const Document table = parse_json(contents_of(exported(device)), "the table");
    CHECK(table.members().size() == 18);
    for (const auto& [tokens, entry] : table.members()) {
      const std::int64_t stage_bytes =
          2 * entry["BLOCK_SIZE_K"].integer() * (entry["BLOCK_SIZE_M"].integer() + entry["BLOCK_SIZE_N"].integer());
      CHECK(stage_bytes * (entry["num_stages"].integer() - 1) <= 99 * 1024);
    }
  }
}

}  // namespace foretune::testing
