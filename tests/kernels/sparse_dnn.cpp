#include "foretune/sparse_dnn.hpp"

#include <cmath>
#include <numeric>

#include "kernels/sparse/pattern.hpp"
#include "kernels/sparse_dnn/arrange.hpp"
#include "tests/support/command.hpp"
#include "tests/support/gpu.hpp"
#include "tuner/network_files.hpp"

namespace foretune::testing {
namespace {

std::string challenge_file(const std::string& name) { return outside_file("graph_challenge/" + name); }

SparseMatrix random_matrix(std::int64_t rows, std::int64_t cols, std::int64_t each, double size, std::uint64_t seed) {
  Random random(seed);
  SparseMatrix matrix{rows, cols,
                      random_offsets({rows, rows * each, static_cast<double>(each) / 3, cols}, false, random)};
  matrix.columns = random_columns(matrix.offsets, cols, 1, random);
  matrix.values = random_values(matrix.columns.size(), size, random);
  return matrix;
}

std::vector<double> in_double(const SparseLayers& layers, LayerRule rule, const SparseMatrix& input) {
  std::vector<double> now(input.rows * input.cols);
  for (std::int64_t row = 0; row < input.rows; ++row) {
    for (std::int32_t i = input.offsets[row]; i < input.offsets[row + 1]; ++i)
      now[row * input.cols + input.columns[i]] = input.values[i];
  }
  for (std::int64_t index = 0; index < layers.count; ++index) {
    const SparseMatrix layer = layers.layer(index);
    const std::int32_t* columns = layer.columns.data();
    const float* values = layer.values.data();
    std::vector<double> next(input.rows * layer.cols);
    for (std::int64_t at = 0; at < std::ssize(now); ++at) {
      const double activation = now[at];
      if (activation == 0) continue;
      double* sums = &next[at / layer.rows * layer.cols];
      for (std::int32_t i = layer.offsets[at % layer.rows], end = layer.offsets[at % layer.rows + 1]; i < end; ++i)
        sums[columns[i]] += activation * values[i];
    }
    for (double& sum : next) sum = sum == 0 ? 0 : std::clamp<double>(sum + rule.bias, 0, rule.cap);
    now = std::move(next);
  }
  return now;
}

// The root of the summed squares, over that of the expected activations.
double error_of(const Inference& result, std::vector<double> expected, std::int64_t outputs) {
  const double size = std::inner_product(expected.begin(), expected.end(), expected.begin(), 0.0);
  for (std::size_t i = 0; i < result.activations.size(); ++i)
    expected[result.categories[i / outputs] * outputs + i % outputs] -= result.activations[i];
  return std::sqrt(std::inner_product(expected.begin(), expected.end(), expected.begin(), 0.0) / size);
}

// Returns the largest error, over plain fp32's.
double check_precision(const SparseLayers& layers, LayerRule rule, const SparseMatrix& input,
                       const std::vector<NetworkOptions>& variants) {
  const std::vector<double> expected = in_double(layers, rule, input);
  const std::int64_t outputs = std::ssize(expected) / input.rows;
  const double plain = error_of(infer_on_cpu(layers, rule, input), expected, outputs);
  double worst = 0;
  for (const NetworkOptions& options : variants) {
    const double error =
        error_of(SparseNetwork(layers, rule, options).infer(input, {.keep_activations = true}), expected, outputs);
    INFO(layers.count << " layers, merged " << options.merge_columns << ": " << error / plain
                      << " times fp32's error of " << plain);
    CHECK(error <= 8 * plain);
    worst = std::max(worst, error / plain);
  }
  return worst;
}

SparseLayers random_network() {
  return SparseLayers::of({random_matrix(301, 1000, 200, 0.15, 1), random_matrix(1000, 77, 30, 0.1, 2),
                           random_matrix(77, 512, 5, 1.5, 3), random_matrix(512, 512, 150, 0.12, 4),
                           random_matrix(512, 512, 8, 0.5, 5), random_matrix(512, 90, 50, 0.1, 6)});
}

Words real_network(const Folder& folder) {
  return {"infer",
          "--layers",
          challenge_file("n1024-l1-30.mtx.tar.xz"),
          "--input",
          challenge_file("sparse-images-1024_subset.mtx.xz"),
          "--truth",
          challenge_file("neuron1024-l120-categories_subset.mtx"),
          "--out",
          folder / "rows"};
}

}  // namespace

TEST_CASE("the generator makes the challenge's 120 layers, byte for byte") {
  const std::string hashes = contents_of(challenge_file("real_layers.sha256"));
  const SparseLayers layers = SparseLayers::generate(1024, 120);
  const Folder folder;
  Words command = {"/usr/bin/env", "sha256sum"};
  for (std::int64_t index = 0; index < layers.count; ++index) {
    const SparseMatrix layer = layers.layer(index);
    Words columns(layer.cols);
    for (std::int32_t i = 0; i < layer.offsets.back(); ++i)
      columns[layer.columns[i]] +=
          concat(i / 32 + 1, '\t', layer.columns[i] + 1, layer.values[i] == 0.0625F ? "\t6.250000e-02\n" : "\n");
    command.push_back(folder.write(concat(index), join(columns, "")));
  }
  const std::string made = Running(command).wait().out;
  for (std::int64_t index = 0; index < layers.count; ++index)
    CHECK_THAT(hashes,
               contains(concat(split(made, '\n').at(index).substr(0, 64), "  neuron1024/n1024-l", index + 1, ".tsv")));
}

TEST_CASE("the plain version finds the true categories of the real inputs") {
  const Folder folder;
  const Words command = real_network(folder);  // which skips the test without the data, and so stands outside CHECK
  CHECK(json_of(command + Words{"--reference"})["survivors"].integer() == 19);
  CHECK(contents_of(folder / "rows").starts_with("287\n295\n386\n"));
  CHECK(run(real_network(folder) + Words{"--reference", "--depth", "3"}).status == 1);
}

TEST_CASE("a faulty network is refused with the file and the line") {
  const Folder folder;
  const auto complaint = [&] {
    return complaint_of({"infer", "--layers", folder / "", "--input", folder / "in.tsv", "--bias", "0", "--reference",
                         "--out", folder / "out"});
  };
  folder.write("in.tsv", "1\t1\t1\n2\t4\t1\n");
  folder.write("n4-l1.tsv", "1\t1\t0.5\n");
  folder.write("n4-l3.tsv", "1\t1\t0.5\n");
  CHECK_THAT(complaint(), contains("n4-l3.tsv: layer 2 is missing"));
  folder.write("n4-l2.tsv", "1\t1\t0.5\n5\t1\t0.5\n");
  CHECK_THAT(complaint(), contains("n4-l2.tsv:2: the row is '5'"));
  folder.write("n4-l2.tsv", "%%MatrixMarket matrix coordinate real general\n5 4 1\n1 1 1\n");
  CHECK_THAT(complaint(), contains("n4-l2.tsv:2: the matrix is 5 by 4"));
  folder.write("in.tsv", "1\t1\t1\n2\t9\t1\n");
  CHECK_THAT(complaint(), contains("in.tsv:2: the column is '9'"));
  CHECK_FALSE(std::filesystem::exists(folder / "out"));
  const SparseMatrix square = random_matrix(8, 8, 2, 1, 1);
  CHECK_THAT(refusal([&] {
               infer_on_cpu(SparseLayers::of({square, random_matrix(9, 8, 2, 1, 1)}), {}, square);
             }),
             contains("layer 2 has 9 inputs"));
}

TEST_CASE("like columns are found however the neurons are numbered") {
  Random random(3);
  std::vector<std::int32_t> names(1024);
  std::iota(names.begin(), names.end(), 0);
  random.shuffle(names);
  SparseMatrix layer = SparseLayers::generate(1024, 9).layer(8);
  for (std::int32_t& column : layer.columns) column = names[column];
  const auto arranged = [&](const NetworkOptions& options) {
    return structure_of(arrange_layers(SparseLayers::of({layer}), 0, 1, nullptr, options).front().weights);
  };
  CHECK(arranged({}).outputs == 64);
  CHECK(arranged({.merge_columns = false, .reorder = false}).dense_entries == 0);
  layer.values = random_values(layer.values.size(), 1, random);
  CHECK(arranged({}).outputs == 1024);
  CHECK(arranged({}).dense_entries > 31 * 1024);
  CHECK_FALSE(arranged({}).is_exact);
}

TEST_CASE("a network finds the true categories, with each saving and without it", "[gpu]") {
  require_gpu(80);
  const Folder folder;
  const Words command = real_network(folder);
  CHECK(json_of(command)["survivors"].integer() == 19);
  const SparseMatrix images = read_network_input(challenge_file("images-1024-60000.bits.xz"), 1024);
  const std::vector<std::int64_t> truth = read_categories(challenge_file("surrogate-l120-categories.tsv"));
  REQUIRE(truth.size() == 1832);
  const SparseLayers layers = SparseLayers::generate(1024, 120);
  CHECK((SparseNetwork(layers, {-0.3F}).infer(images).categories == truth));
  // In exact arithmetic this row sits on the rule's unstable fixed point, so the last bit of a sum decides its fate.
  constexpr std::int64_t undecided_row = 4495;
  for (const auto& [name, saving] : network_savings) {
    INFO("without " << name);
    NetworkOptions options{.merge_columns =
                               saving != &NetworkOptions::reorder && saving != &NetworkOptions::tensor_cores};
    options.*saving = false;
    std::vector<std::int64_t> found = SparseNetwork(layers, {-0.3F}, options).infer(images).categories;
    std::erase(found, undecided_row);
    CHECK((found == truth));
  }
}

TEST_CASE("activations are as precise as plain fp32's", "[gpu][figures]") {
  require_gpu(80);
  const std::vector<NetworkOptions> variants = {{}, {.merge_columns = false}};
  double worst =
      std::max(check_precision(random_network(), {-0.05F}, random_matrix(500, 301, 90, 1, 7), variants),
               check_precision(random_network(), {0.1F, 1e6F}, random_matrix(45, 301, 90, 1e5, 8), variants));
  WARN("random weights: " << worst << " times fp32's error");
  const SparseMatrix images = read_network_input(challenge_file("sparse-images-1024_subset.mtx.xz"), 1024);
  worst = 0;
  for (std::int64_t depth = 1; depth <= 12; ++depth)
    worst = std::max(worst, check_precision(SparseLayers::generate(1024, depth), {-0.3F}, images, variants));
  WARN("the challenge's first 12 layers: " << worst << " times fp32's error");
}

TEST_CASE("several GPUs and small batches give the same bits", "[gpu]") {
  SparseMatrix input = random_matrix(3001, 301, 3, 1, 7);
  for (std::size_t i = 0; i < input.values.size(); ++i) input.values[i] *= i / 20 % 2 == 0 ? 0.01F : 30;
  const std::size_t survivors = infer_on_cpu(random_network(), {-0.17F}, input).categories.size();
  REQUIRE((survivors > 1000 && survivors < 2500));
  require_gpu(80);
  const auto answer = [&](const NetworkOptions& options) {
    return SparseNetwork(random_network(), {-0.17F}, options).infer(input, {.keep_activations = true});
  };
  const Inference whole = answer({});
  CHECK(whole.categories.size() == survivors);
  for (const NetworkOptions& options : {NetworkOptions{.devices = {0, 0, 0, 0}}, NetworkOptions{.batch_rows = 777}}) {
    const Inference parts = answer(options);
    CHECK((parts.categories == whole.categories));
    CHECK((parts.activations == whole.activations));
  }
  CHECK(SparseNetwork(random_network(), {}).infer({0, 301}).categories.empty());
  CHECK(SparseNetwork(random_network(), {-100}).infer(input).categories.empty());
  CHECK_THAT(refusal([&] { answer({.devices = {0, 99}}); }), contains("no GPU 99"));
}

}  // namespace foretune::testing
