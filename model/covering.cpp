#include "model/covering.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "foretune/error.hpp"
#include "model/scoring.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

// A problem with no configuration counts as fifty times slower.
constexpr float uncovered_log_share = -4;
constexpr int max_swap_rounds = 20;

std::vector<std::size_t> binary_numbers(const Table& table) {
  const Spec& spec = *table.spec;
  Evaluator evaluator(spec, table.devices.front());
  std::map<std::vector<Slot>, std::size_t> numbers;
  std::vector<std::size_t> result;
  for (const Configuration& configuration : table.configurations) {
    evaluator.set_configuration(configuration);
    std::vector<Slot> key;
    const auto add = [&](Node node) {
      if (!spec.program[node].per_problem) key.push_back(evaluator.slots()[node]);
    };
    for (const Parameter& parameter : spec.parameters) {
      if (parameter.passing == Parameter::Passing::macro) add(parameter.node);
    }
    for (const NamedNode& define : spec.defines) add(define.node);
    for (const LaunchSpec& launch : spec.launches) {
      if (launch.main) add(launch.when);
    }
    result.push_back(numbers.try_emplace(key, numbers.size()).first->second);
  }
  return result;
}

class Chooser {
 public:
  Chooser(const Table& table, const Demand& demand, const std::vector<std::size_t>& numbers)
      : offers_(std::ranges::max(numbers) + 1), problems_(demand.size()) {
    for (std::size_t problem = 0; problem < demand.size(); ++problem) {
      const std::vector<Timing>& timings = demand[problem];
      const float best_us = fastest(timings).time_us;
      for (const Timing& timing : timings) {
        if (table.condemned[timing.configuration]) continue;
        std::vector<Offer>& own = offers_[numbers[timing.configuration]];
        if (own.empty() || own.back().problem != problem) own.push_back({problem, uncovered_log_share + 1});
        own.back().log_share = std::max(own.back().log_share, std::log(best_us / timing.time_us));
      }
    }
  }

  std::size_t binaries() const { return offers_.size(); }

  // The binary that adds most to `others`, if any adds something.
  std::optional<std::size_t> best_beside(const std::vector<std::size_t>& others) const {
    std::vector<float> reached(problems_, uncovered_log_share);
    for (const std::size_t binary : others) {
      for (const Offer& offer : offers_[binary])
        reached[offer.problem] = std::max(reached[offer.problem], offer.log_share);
    }
    std::optional<std::size_t> best;
    double best_gain = 0;
    for (std::size_t binary = 0; binary < offers_.size(); ++binary) {
      double gain = 0;
      for (const Offer& offer : offers_[binary]) gain += std::max(offer.log_share - reached[offer.problem], 0.0F);
      if (gain <= best_gain) continue;
      best_gain = gain;
      best = binary;
    }
    return best;
  }

 private:
  struct Offer {
    std::size_t problem;
    float log_share;
  };

  std::vector<std::vector<Offer>> offers_;
  std::size_t problems_;
};

}  // namespace

Demand measured_demand(const Table& table, const std::vector<std::size_t>& sweeps) {
  Demand demand;
  for (const std::size_t index : sweeps) demand.push_back(table.sweeps[index].timings);
  return demand;
}

Demand expected_demand(const Table& table, const Model& model, const std::vector<Record>& problems) {
  if (!model.search.use_scorer) throw InputError("a model of winners does not say what a cap on binaries costs");
  const Scoring scoring(model);
  const std::size_t device = Device::closest(table.devices.front(), model.devices);
  Evaluator evaluator(*table.spec, table.devices.front());
  Demand demand;
  for (const Record& record : problems) {
    const Problem problem = bind_problem(*model.spec, record);
    evaluator.set_problem(bind_problem(*table.spec, record));
    std::vector<Timing>& timings = demand.emplace_back();
    for (const Example::Result& result : scoring.rank(problem, device, {&model.weights, 1})) {
      const auto configuration = evaluator.bind(to_record(*model.spec, model.configurations[result.configuration]));
      if (const auto position = configuration ? table.find(*configuration) : std::nullopt)
        timings.push_back({*position, std::exp(-result.log_share)});
    }
    if (timings.empty()) throw InputError(concat("no measured configuration fits ", describe(*model.spec, problem)));
  }
  return demand;
}

Covering cover(const Table& table, const Demand& demand, std::size_t count) {
  if (!table.has_timings()) throw InputError("a table of winners does not say what a cap on binaries costs");
  if (count == 0) throw InputError("--max-binaries must be at least 1");
  const std::vector<std::size_t> numbers = binary_numbers(table);
  const Chooser chooser(table, demand, numbers);
  std::vector<std::size_t> picked;
  for (std::optional<std::size_t> next; picked.size() < count && (next = chooser.best_beside(picked));)
    picked.push_back(*next);
  // An early pick may have become redundant, so each is picked again beside the others.
  for (int round = 0; round < max_swap_rounds; ++round) {
    const std::vector<std::size_t> before = picked;
    for (const std::size_t old : before) {
      picked.erase(picked.begin());
      picked.push_back(chooser.best_beside(picked).value_or(old));
    }
    if (picked == before) break;
  }
  Covering covering{{}, picked.size(), chooser.binaries()};
  for (const std::size_t number : numbers) covering.allowed.push_back(std::ranges::count(picked, number) > 0);
  covering.share = cost_of(covering, demand).share;
  return covering;
}

CoveringCost cost_of(const Covering& covering, const Demand& demand) {
  CoveringCost cost;
  double sum = 0;
  for (std::vector<Timing> timings : demand) {
    const double best_us = fastest(timings).time_us;
    std::erase_if(timings, [&](const Timing& timing) { return !covering.allowed[timing.configuration]; });
    ++(timings.empty() ? cost.uncovered : cost.covered);
    if (!timings.empty()) sum += std::log(best_us / fastest(timings).time_us);
  }
  if (cost.covered > 0) cost.share = std::exp(sum / static_cast<double>(cost.covered));
  return cost;
}

}  // namespace foretune
