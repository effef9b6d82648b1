#include "tuner/retuning.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <limits>

#include "datasets/split.hpp"
#include "predictor/base/random.hpp"
#include "predictor/decoder.hpp"

namespace foretune::tuner {
namespace {

using Clock = std::chrono::steady_clock;

// Complete sweeps show what the new device does to whole families of configurations, and verify those that are new.
// The rest of the budget goes to a few contenders on each of many problems.
constexpr double part_for_sweeps = 0.15;
constexpr int contender_rounds = 3;
// On a GPU, complete sweeps of other problems tell how good the result is.
constexpr double part_for_examination = 0.15;

constexpr std::size_t widest_beam = 100;
constexpr std::size_t min_contenders = 3;
constexpr std::size_t max_contenders = 20;
// Contenders are drawn in proportion to share^(1 / t), where t is this multiple of the problem's expected loss.
constexpr double adventure = 2;
// A model that does this well on what was just measured is good enough to choose the next measurements.
constexpr double good_enough = 0.97;
// Fewer than these say too little to be worth a training between rounds.
constexpr std::size_t min_problems_to_learn = 20;

double exponential(Random& random) { return -std::log(std::clamp(random.uniform(), 1e-12, 1 - 1e-12)); }

class Planning {
 public:
  Planning(const Target& target, const std::string& from, const Backend& backend)
      : spec_(*backend.kernel().spec),
        evaluator_(spec_, backend.identity().device),
        decoder_(target.earlier_model(from, backend.identity().device), backend.identity().device) {}

  // The tasks, least sure first, each with its contenders. One that the model cannot answer comes first, with none.
  std::vector<CollectTask> by_doubt(std::vector<CollectTask> tasks, Random& random) {
    std::vector<std::pair<double, std::size_t>> order;
    for (CollectTask& task : tasks) {
      // The problems of which it is least sure are often mere noise, and must not take the whole budget.
      const double loss = plan(task, random) + 1e-4;
      order.emplace_back(exponential(random) / std::sqrt(loss), order.size());
    }
    std::ranges::sort(order);
    std::vector<CollectTask> sorted;
    sorted.reserve(order.size());
    for (const auto& [key, index] : order) sorted.push_back(std::move(tasks[index]));
    return sorted;
  }

 private:
  // Returns the loss that the model expects.
  double plan(CollectTask& task, Random& random) {
    const Model& model = decoder_.model();
    SearchSettings search = model.search;
    search.beam = widest_beam;
    search.margin = std::numeric_limits<float>::infinity();
    std::vector<Decoder::Scored> ranked;
    task.only.clear();
    try {
      ranked = decoder_.rank(bind_problem(*model.spec, to_record(spec_, task.problem.problem)), {}, search);
    } catch (const InputError&) {
      return 1;
    }
    if (ranked.empty()) return 1;
    const double loss = 1 - ranked.front().expected_share.value_or(std::exp(ranked.front().score));
    const double temperature = model.search.use_scorer ? adventure * loss : 1;
    for (Decoder::Scored& each : ranked) each.score -= static_cast<float>(temperature * std::log(exponential(random)));
    std::ranges::stable_sort(ranked.begin() + 1, ranked.end(), std::greater<>(), &Decoder::Scored::score);
    evaluator_.set_problem(task.problem.problem);
    for (const Decoder::Scored& each : ranked) {
      const auto configuration = evaluator_.bind(to_record(*model.spec, each.configuration));
      if (configuration && task.only.size() < std::clamp(ranked.size() / 5, min_contenders, max_contenders))
        task.only.push_back(*configuration);
    }
    return loss;
  }

  const Spec& spec_;
  Evaluator evaluator_;
  Decoder decoder_;
};

}  // namespace

std::optional<CompareOptions> retune(const Target& target, const Collecting& collecting, const CollectOptions& options,
                                     TrainOptions training, bool examines) {
  Backend& backend = *collecting.backend;
  training.device = backend.identity().device.name;
  training.learn.holdout = training.learn.holdout.value_or(default_holdout);
  std::vector<CollectTask> pool;
  std::vector<CollectTask> kept_out;
  for (const CollectTask& task : collecting.tasks) {
    const double position = split_position(group_hash(*backend.kernel().spec, task.problem.problem, training.device));
    (task.is_test || position < *training.learn.holdout ? kept_out : pool).push_back({task.problem});
  }
  const Recording* recording = backend.recording();
  const double examination = examines && recording == nullptr && !kept_out.empty() ? part_for_examination : 0;

  Store store = Store::write(options.db);
  Collector collector(backend, store, target.monitor);
  std::size_t measurements = 0;
  // A sweep that has begun is finished, so what one round overspends is taken from the next.
  std::chrono::duration<double> allowed{};
  const auto measure = [&](const std::vector<CollectTask>& tasks, double part) {
    const auto start = Clock::now();
    CollectLimits limits;
    if (options.budget.count() > 0) {
      allowed += part * options.budget;
      limits.deadline = start + std::chrono::duration_cast<Clock::duration>(allowed);
    }
    if (options.measurements)
      limits.pairs = static_cast<std::size_t>(part * static_cast<double>(*options.measurements));
    CollectReport report = collector.run(tasks, limits);
    allowed -= Clock::now() - start;
    measurements += report.pairs;
    return report;
  };

  Random random(options.seed);
  std::size_t problems = 0;
  pool = Planning(target, training.learn.from, backend).by_doubt(std::move(pool), random);
  for (int round = 0; round <= contender_rounds; ++round) {
    std::vector<CollectTask> tasks = pool;
    for (CollectTask& task : tasks) task.is_complete = round == 0 || task.only.empty();
    const CollectReport report =
        measure(tasks, (1 - examination) * (round == 0 ? part_for_sweeps : (1 - part_for_sweeps) / contender_rounds));
    const std::size_t visited = report.sweeps_done + report.sweeps_unavailable;
    pool.erase(pool.begin(), pool.begin() + static_cast<std::ptrdiff_t>(std::min(visited, pool.size())));
    problems += report.sweeps_done;
    const double share =
        std::exp(report.first_log_shares / static_cast<double>(std::max<std::size_t>(report.sweeps_done, 1)));
    if (report.sweeps_done > 0) {
      target.monitor.note(fmt::format(
          "measured {} configurations of {} problems in {}, where the model's choice reached {:.3f} of the best",
          report.pairs, report.sweeps_done, duration_text(report.seconds), share));
    }
    const bool is_last = round == contender_rounds || pool.empty();
    if (!is_last && (share >= good_enough || problems < min_problems_to_learn)) continue;
    training.learn.from = train(training, target.monitor).model;
    if (is_last) break;
    pool = Planning(target, training.learn.from, backend).by_doubt(std::move(pool), random);
  }
  const bool is_examined = examination > 0 && measure(kept_out, examination).sweeps_done > 0;
  target.monitor.note(fmt::format("{} measurements in all; wrote {}", measurements, training.out));
  if (!is_examined && recording == nullptr) return std::nullopt;
  return CompareOptions{options.kernel, is_examined ? options.db : recording->file, training.out, training.device};
}

}  // namespace foretune::tuner
