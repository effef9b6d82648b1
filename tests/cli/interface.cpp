// The command line and JSON that outside scripts rely on.
#include "tests/support/command.hpp"
#include "tests/support/toy.hpp"

namespace foretune::testing {
namespace {

const Words resnet_layer = {"predict", "conv2d", "n=8", "c=256", "h=14", "w=14", "k=256", "r=3", "s=3"};

}  // namespace

TEST_CASE("kernels lists the built-in kernels, with the devices that have models") {
  const Document listed = json_of({"kernels"});
  std::set<std::string> names;
  for (const Document& kernel : listed["kernels"].items()) {
    if (!kernel["devices"].items().empty()) names.insert(kernel["name"].text());
  }
  CHECK(names == std::set<std::string>{"block_sparse", "causal_conv1d", "conv1d", "conv2d", "csr_spmm", "few_hot",
                                       "softmax_topn", "sparse24_conv2d", "sparse24_gemm", "sparse_conv3d",
                                       "sparse_conv3d_weights", "sparse_dnn"});
}

TEST_CASE("predict prints the configuration, its launches and the alternatives") {
  const Document line = json_of(resnet_layer + Words{"--top", "3", "--device", "h200"});
  CHECK_FALSE(line["config"].members().empty());
  CHECK(line["launch"]["grid"].items().size() == 3);
  CHECK(line["launch"]["block"].items()[0].integer() % 32 == 0);
  CHECK(line["launch"]["shared_bytes"].integer() >= 0);
  CHECK(line["launches"].items().front().encode() == line["launch"].encode());
  CHECK(line["workspace_bytes"].integer() >= 0);
  CHECK(line["source"].text() == "predicted");
  CHECK(line["alternatives"].items().size() == 2);
}

TEST_CASE("predict answers a list in its order, with no database and no writable home") {
  const Folder folder;
  const std::string model = folder.write("m.ftm", encode_model(*untrained_model(toy_spec())));
  const std::string list = folder.write("list.csv", "rows,cols\n8000,9\n8,9\n8000,9\n");
  const Words command = {"predict", "row_sum", "--model", model, "--problems", list, "--pin", "ROWS_PER_BLOCK=8"};
  std::vector<std::int64_t> grids;
  for (const Document& line : json_lines_of(command)) grids.push_back(line["launch"]["grid"].items()[0].integer());
  CHECK(grids == std::vector<std::int64_t>{1000, 1, 1000});
  CHECK(Running(Words{"env", "-i", "HOME=/proc"} + foretune_with(command)).wait().status == 0);
}

TEST_CASE("a device with no model of its own is told which model answers") {
  const Finished result = run(resnet_layer + Words{"--device", "l4"});
  CHECK(result.status == 0);
  CHECK_THAT(result.err, contains("NVIDIA L4") && contains("stand-in-56-99k"));
}

TEST_CASE("bad input ends with status 2, the cause and the nearest right name") {
  const Folder folder;
  const std::vector<std::pair<Words, std::string>> cases = {
      {{}, "predict"},
      {{"predcit"}, "'predict'"},
      {{"predict", "conv2"}, "'conv2d'"},
      {resnet_layer + Words{"--devise", "h200"}, "--device"},
      {resnet_layer + Words{"--device", "h2000"}, "h200"},
      {resnet_layer + Words{"strid_h=2"}, "stride_h"},
      {resnet_layer + Words{"dilation_h=9"}, "the filter must fit"},
      {resnet_layer + Words{"groups=3"}, "groups must divide"},
      {resnet_layer + Words{"--model", folder.write("bad.ftm", "nonsense")}, "bad.ftm"},
      {{"predict", "conv2d", "n=9999", "c=9999", "h=999", "w=999", "k=8", "r=1", "s=1"}, "2^31"},
      {{"predict", folder.write("bad.toml", "name = 3 3")}, "bad.toml:1"},
      {{"compare", "conv2d", "--db", folder.write("bad.db", std::string(999, 'x'))}, "bad.db"},
      {{"compare", "conv2d", "--db", folder / "missing.db"}, "missing.db"},
      {{"collect", "conv2d", "--db", folder / "a.db", "--budget", "soon"}, "--budget"},
      {{"collect", "conv2d", "--db", folder / "a.db", "--shard", "5/3"}, "--shard"}};
  for (const auto& [arguments, cause] : cases) CHECK_THAT(complaint_of(arguments), contains(cause));
  CHECK_FALSE(std::filesystem::exists(folder / "missing.db"));
}

TEST_CASE("with no GPU, commands that need one say so and leave no file") {
  const Folder folder;
  for (const Words& arguments : {Words{"collect", "conv2d", "--db", folder / "a.db"}, Words{"bench", "conv2d"},
                                 Words{"compare", "conv2d", "--live"}}) {
    const Finished result = Running(Words{"env", "CUDA_VISIBLE_DEVICES="} + foretune_with(arguments)).wait();
    CHECK(result.status == 2);
    CHECK_THAT(result.err, contains("GPU"));
  }
  CHECK_FALSE(std::filesystem::exists(folder / "a.db"));
}

}  // namespace foretune::testing
