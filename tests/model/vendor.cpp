// The vendor's library as one more candidate, from a sweep to a model's decision.
#include <cmath>

#include "datasets/store/vendor_times.hpp"
#include "predictor/appraiser.hpp"
#include "tests/support/command.hpp"
#include "tests/support/toy.hpp"

namespace foretune::testing {
namespace {

// A library that takes half of the best configuration's time for long rows, and twice that time for the others.
void add_toy_vendor(const std::string& database) {
  Store store = Store::write(database);
  const Series series = store.series("row_sum").front();
  const auto problems = store.problems(series.kernel_id);
  store.database().transaction([&] {
    for (const StoredSweep& sweep : store.sweeps(series.id)) {
      double best_us = HUGE_VAL;
      for (const StoredMeasurement& row : store.measurements(sweep.id))
        best_us = std::min(best_us, row.measurement.time_us);
      const Record& fields = problems.at(sweep.problem_id).fields;
      const bool is_long = fields[index_named(fields, "cols").value()].value.integer() > 1000;
      add_vendor_time(store, series.id, sweep.problem_id, {"toy", best_us * (is_long ? 0.5 : 2)});
    }
  });
}

std::size_t vendor_time_count(const std::string& database) {
  const Store store = Store::read(database);
  return vendor_times(store, store.series("row_sum").front()).size();
}

}  // namespace

TEST_CASE("a sweep times the vendor's library, also where an earlier one did not, and every copy keeps that") {
  const Folder folder;
  const std::string recorded = ToyRecording{.tests = 2}.write(folder / "recorded.db");
  const auto collect = [&](const std::string& name) {
    json_of({"collect", toy_spec_file(), "--db", folder / name, "--replay", recorded});
    return vendor_time_count(folder / name);
  };
  CHECK(collect("earlier.db") == 0);
  add_toy_vendor(recorded);
  CHECK(collect("new.db") == 20);
  CHECK(collect("earlier.db") == 20);

  json_of({"export", toy_spec_file(), "--db", folder / "new.db", "--format", "archive", "--out", folder / "a.ftd"});
  CHECK(vendor_time_count(folder / "a.ftd") == 20);

  Store store = Store::write(recorded);
  Series edited = store.series("row_sum").front();
  edited.source_hash = "edited";
  CHECK(vendor_times(store, store.add_series(edited)).size() == 20);
  edited.device = Device::named("h200");
  CHECK(vendor_times(store, store.add_series(edited)).empty());
}

TEST_CASE("a model leaves to the vendor's library the problems that it wins") {
  const Folder folder;
  const std::string database = ToyRecording{.problems = 200}.write(folder / "a.db");
  const auto train = [&] {
    json_of({"train", toy_spec_file(), "--db", database, "--out", folder / "m.ftm", "--set", "steps=200"});
    return json_of({"compare", toy_spec_file(), "--db", database, "--model", folder / "m.ftm"});
  };
  const auto expected = [&](std::int64_t cols) {
    const Predictor predictor = Predictor::load(folder / "m.ftm");
    const Record problem = {{"rows", 512}, {"cols", cols}};
    return Appraiser(predictor).rivalry(bind_problem(*predictor.model().spec, problem), predictor.predict(problem));
  };
  CHECK(train().find("vendor") == nullptr);
  CHECK(!expected(100));

  add_toy_vendor(database);
  const Document vendor = train()["vendor"];
  CHECK(vendor["always_own"]["worst"].real() < 0.51);
  CHECK(vendor["picked"]["p5"].real() >= 1);
  CHECK(vendor["picked"]["geomean"].real() > 0.97 * vendor["faster"]["geomean"].real());
  CHECK(expected(100)->vendor_us / expected(100)->own_us == Approx(2).epsilon(0.15));
  CHECK(expected(4000)->vendor_us / expected(4000)->own_us == Approx(0.5).epsilon(0.15));

  const auto damaged = read_model(folder / "m.ftm");
  damaged->vendor.log_ratio.features.back() = 1000;
  CHECK_THAT(refusal([&] { decode_model(encode_model(*damaged), "m.ftm"); }), contains("do not match the features"));
}

}  // namespace foretune::testing
