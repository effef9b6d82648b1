#include "model/fit_ranker.hpp"
#include "predictor/base/files.hpp"
#include "tests/support/testing.hpp"

namespace foretune::testing {
namespace {

// The best of eight tiles is the one whose number is the sweep's size.
FeatureTable tile_table() {
  FeatureTable table{{"size", "tile"}, std::vector<std::size_t>(8, 8), std::vector<std::size_t>(8, 1), {}};
  for (int size = 0; size < 8; ++size) {
    for (int tile = 0; tile < 8; ++tile) {
      table.rows.insert(table.rows.end(), {static_cast<float>(size), static_cast<float>(tile),
                                           -0.2F * static_cast<float>(std::abs(size - tile))});
    }
  }
  return table;
}

}  // namespace

TEST_CASE("a ranker learns features of the caller's own, and survives its file") {
  const Folder folder;
  const std::string bytes = encode_ranker(fit_ranker(tile_table(), {.teachers = 2}, [](double, double) {}));
  publish_file(folder / "a.ftr", bytes);
  const Ranker ranker = read_ranker(folder / "a.ftr");
  const auto best_for = [&](float size) {
    const std::vector<float> scores = ranker.score(std::vector<float>{size, 1, size, 4, size, 7});
    return std::ranges::max_element(scores) - scores.begin();
  };
  CHECK(best_for(1.2F) == 0);
  CHECK(best_for(4) == 1);
  CHECK(best_for(1e9F) == 2);
  CHECK_THROWS_AS(ranker.score(std::vector<float>{1, 2, 3}), InputError);
  publish_file(folder / "a.ftr", bytes.substr(0, bytes.size() - 1));
  CHECK_THROWS_AS(read_ranker(folder / "a.ftr"), InputError);
}

TEST_CASE("a table of features that does not match its sweeps is refused") {
  FeatureTable table = tile_table();
  table.rows.pop_back();
  CHECK_THROWS_AS(fit_ranker(table, {}, [](double, double) {}), InputError);
}

}  // namespace foretune::testing
