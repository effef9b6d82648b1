#include "predictor/base/random.hpp"
#include "tests/support/tables.hpp"

namespace foretune::testing {

TEST_CASE("in a sparse table, the model chooses among the few configurations that a problem has") {
  Random random(1);
  std::string text = "n,a,b,c,d,time_us\n";
  for (int n = 1; n <= 2000; ++n) {
    for (int row = 0; row < 3; ++row) {
      std::int64_t time_us = 0;
      text += concat(n);
      for (int parameter = 0; parameter < 4; ++parameter) {
        const std::int64_t value = random.between(1, 16);
        text += concat(',', value);
        time_us += value;
      }
      text += concat(',', time_us, '\n');
    }
  }
  const Folder folder;
  publish_file(folder / "t.csv", text);
  json_of({"import", folder / "t.csv", "--db", folder / "a.db", "--device", "h100", "--problem", "n", "--parameters",
           "a,b,c,d"});
  json_of({"train", "t", "--db", folder / "a.db", "--out", folder / "m.ftm"});
  const Document scores = json_of({"compare", "t", "--db", folder / "a.db", "--model", folder / "m.ftm"});
  CHECK(scores["failed_choices"].integer() == 0);
  CHECK(scores["model"]["geomean"].real() > 0.97);
}

}  // namespace foretune::testing
