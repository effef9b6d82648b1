#include "collector/ledger.hpp"
#include "collector/sampling.hpp"
#include "predictor/space/enumerate.hpp"
#include "tests/support/toy.hpp"

namespace foretune::testing {

std::string ToyRecording::write(const std::string& database) const {
  const Kernel kernel = Kernel::read(spec_file);
  const Device gpu = Device::named(device);
  Store store = Store::write(database);
  store.database().transaction([&] {
    Ledger ledger(store, store.add_series({0, 0, 0, kernel.spec, kernel.source_hash(), gpu, "cold", "cupti"}));
    const Id toolchain = store.add_toolchain({"none", "none"});
    Evaluator evaluator(*kernel.spec, gpu);
    std::size_t written = 0;
    for (const ListedProblem& listed : sample_problems(kernel, gpu, problems, 1)) {
      const bool is_test = written++ < tests;
      evaluator.set_problem(listed.problem);
      for (std::int64_t pass = 0; pass <= (is_test ? 1 : 0); ++pass) {
        const Id sweep = store.add_sweep(ledger.series().id, ledger.problem_id(listed, is_test), pass).id;
        for (const Configuration& configuration : valid_configurations(evaluator)) {
          evaluator.set_configuration(configuration);
          store.add_measurement(sweep, {ledger.configuration_id(configuration), toolchain, measure(evaluator)});
        }
        store.mark_complete(sweep);
      }
    }
  });
  return database;
}

std::vector<std::string> results_in(const std::string& database) {
  std::vector<std::string> rows;
  Store::read(database).database().query(
      "SELECT printf('%s %s %s %s %d %d %s %s %.6g', kernel, device, revision, fields, is_test, pass, parameters, "
      "outcome,"
      " time_us) AS line FROM results ORDER BY line",
      {}, [&](const Row& row) { rows.emplace_back(row.text(0)); });
  return rows;
}

}  // namespace foretune::testing
