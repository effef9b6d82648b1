#include "datasets/text/compression.hpp"
#include "kernels/sparse/pattern.hpp"
#include "tests/support/command.hpp"

namespace foretune::testing {
namespace {

const std::string banner = "%%MatrixMarket matrix coordinate real general\n";

std::string matrix_complaint(const std::string& text) {
  return refusal([&] { SparseMatrix::parse(text, "a.mtx"); });
}

}  // namespace

TEST_CASE("a matrix reads the same however it was saved") {
  const SparseMatrix expected{2, 3, {0, 2, 3}, {0, 2, 1}, {1.5, -2, 4}};
  for (const std::string& text :
       {banner + "2 3 3\n1 1 1.5\n1 3 -2\n2 2 4\n",
        "\xEF\xBB\xBF" + banner + "% note\r\n\r\n2 3 3\r\n2 2 4\r\n 1\t3\t-2e0 \r\n1.0 1 +1.5",
        banner + "2;3;3\n1;1;1,5\n1;3;-2\n2;2;4\n", banner + "2,3,3\n1,1,1.5\n\"1\",\"3\",\"-2\"\n2, 2, 4\n",
        "My matrix\n" + banner + "2 3 4\n1 1 1\n1 3 -2\n2 2 4\n1 1 0.5\n",
        std::string("%%matrixmarket MATRIX Array Real General\n2 3\n1.5\n0\n0\n4\n-2\n0\n")}) {
    INFO(text);
    CHECK(SparseMatrix::parse(text, "a.mtx") == expected);
  }
  CHECK(transposed(expected) == SparseMatrix{3, 2, {0, 1, 2, 3}, {0, 1, 0}, {1.5, 4, -2}});
  CHECK(SparseMatrix::parse("2, 3, 3\n0 2 3\n0 2 1\n", "a.smtx") ==
        SparseMatrix{2, 3, {0, 2, 3}, {0, 2, 1}, {1, 1, 1}});
  CHECK(SparseMatrix::parse(replaced(banner, "general", "skew-symmetric") + "2 2 1\n2 1 5\n", "a.mtx").values ==
        std::vector<float>{-5, 5});
}

TEST_CASE("a bad matrix is refused with the line and the cause") {
  CHECK_THAT(matrix_complaint(banner + "2 2 1\n3 1 1\n"), contains("a.mtx:3") && contains("row"));
  CHECK_THAT(matrix_complaint(banner + "2 2 2\n1 1 1\n"), contains("after 1 of its 2"));
  CHECK_THAT(matrix_complaint(banner + "2 2 1\n1 1 1\n2 2 1\n"), contains("a.mtx:4") && contains("more than"));
  CHECK_THAT(matrix_complaint(banner + "2 2 1\n1 1 x\n"), contains("not a number"));
  CHECK_THAT(matrix_complaint(banner + "9 9 1000000000000\n1 1 1\n"), contains("number of entries"));
  CHECK_THAT(matrix_complaint(banner + "99999999 99999999 999999999\n1 1 1\n"), contains("ends after"));
  CHECK_THAT(matrix_complaint(banner + "99999999 9 1\n1 1 1\n"), contains("empty rows"));
  CHECK_THAT(matrix_complaint(replaced(banner, "real", "complex")), contains("complex"));
  CHECK_THAT(matrix_complaint(replaced(banner, "general", "genral")), contains("'general'"));
  CHECK_THAT(matrix_complaint("2, 3, 3\n0 4 3\n0 2 1\n"), contains("a.mtx:2"));
  CHECK_THAT(matrix_complaint("2, 3, 999999999\n0 2 3\n0 2 1\n"), contains("a.mtx:3"));
}

TEST_CASE("public Matrix Market files are read, or refused as complex") {
  int read = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(outside_file("matrix_market"))) {
    const std::string file = entry.path();
    if (file.find(".mtx") == std::string::npos) continue;
    INFO(file);
    const std::string text = read_input(file);
    if (lowercase(text.substr(0, 80)).find("complex") != std::string::npos) {
      CHECK_THAT(matrix_complaint(text), contains("complex values"));
      continue;
    }
    const SparseMatrix matrix = SparseMatrix::parse(text, file);
    check_matrix(matrix);
    ++read;
    const std::string spelt_out = file.substr(0, file.size() - 4) + "_general.mtx";
    if (std::filesystem::exists(spelt_out)) CHECK(matrix == SparseMatrix::read(spelt_out));
  }
  CHECK(read > 40);
}

TEST_CASE("a made-up pattern has exactly the entries and the longest row that were asked for") {
  Random random(1);
  for (int trial = 0; trial < 300; ++trial) {
    const std::int64_t rows = random.between(1, 50);
    const std::int64_t max = random.between(0, 40);
    const RowLengths wanted{rows, random.between(max, rows * max), random.uniform(0, 30), max};
    const auto offsets = random_offsets(wanted, true, random);
    const auto columns = random_columns(offsets, 40, random.pick({1.0, 2.0}), random);
    REQUIRE(row_lengths(offsets).total == wanted.total);
    REQUIRE(row_lengths(offsets).max == max);
    REQUIRE(refusal([&] { check_pattern(rows, 40, offsets, columns); }).empty());
  }
}

TEST_CASE("predict takes a user's matrix, alone or from a list") {
  const Folder folder;
  const std::string file = folder.write("data/a.mtx.zst", compress_zstd(banner + "300 3 3\n1 1 1\n1 3 1\n2 2 1\n"));
  const Words predict = {"predict", "csr_spmm", "--device", "h200"};
  const std::string described =
      run(predict + Words{"n=8", "rows=300", "cols=3", "nnz=3", "row_deviation=0.1", "row_max=2"}).out;
  CHECK_THAT(described, contains("nnz=3"));
  CHECK(run(predict + Words{"matrix=" + file, "n=8"}).out == described);
  CHECK(run(predict + Words{"--problems", folder.write("list.csv", "Matrix,n\ndata/a.mtx.zst,8\n")}).out == described);
  CHECK_THAT(complaint_of(predict + Words{"matrix=nowhere.mtx", "n=8"}), contains("nowhere.mtx"));
}

}  // namespace foretune::testing
