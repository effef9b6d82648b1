#include <algorithm>

#include "datasets/exchange/formats.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

template <typename Declarations>
void put_in_order(Record& record, const Declarations& declared) {
  std::ranges::stable_sort(
      record, {}, [&](const NamedValue& each) { return index_named(declared, each.name).value_or(declared.size()); });
}

}  // namespace

void for_each_row(const Store& store, std::span<const Series> series,
                  const std::function<void(const ExportedRow&)>& visit) {
  store.database().snapshot([&] {
    for (const Series& each : series) {
      auto problems = store.problems(each.kernel_id);
      auto configurations = store.configurations(each.kernel_id);
      for (auto& [id, configuration] : configurations) put_in_order(configuration, each.spec->parameters);
      for (const StoredSweep& sweep : store.sweeps(each.id)) {
        if (sweep.pass != 0) continue;
        StoredProblem& problem = problems[sweep.problem_id];
        for (const ProblemField& field : each.spec->fields) {
          if (field.default_value && !index_named(problem.fields, field.name) && each.source_hash.empty())
            problem.fields.push_back({field.name, *field.default_value});
        }
        put_in_order(problem.fields, each.spec->fields);
        for (const StoredMeasurement& row : store.measurements(sweep.id))
          visit({each, problem.fields, problem.is_test, sweep.is_complete, configurations[row.configuration_id],
                 row.measurement});
      }
    }
  });
}

}  // namespace foretune
