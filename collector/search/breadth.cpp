#include <algorithm>
#include <cmath>
#include <map>

#include "collector/search/planner.hpp"
#include "model/surrogate.hpp"
#include "predictor/base/bytes.hpp"
#include "predictor/base/parallel.hpp"

namespace foretune {
namespace {

// Fewer are not worth a problem's inputs and reference, unless there are so few to choose from.
constexpr std::size_t usual_contenders = 24;
constexpr std::size_t min_contenders = 4;
constexpr std::size_t choices_per_contender = 8;
// The first rounds take the usual number even then, which shows what a new device does to whole families of them.
constexpr std::size_t wide_rounds = 4;
// Further problems would cost more training than they are worth.
constexpr std::size_t max_problems_per_round = 200;
// Where the choices are too many to list, a round offers all its problems this many of each kind: random ones, mutants
// of the winners, and those that have run.
constexpr std::size_t offers_of_each_kind = 1024;
constexpr std::size_t offering_problems = 16;
// Beyond these, a wish counts only if its configuration has run before, and so probably needs no compiling.
constexpr std::size_t spare_wishes = 192;
// A candidate's score is drawn with this many times its uncertainty, and this much more, as the deviation.
constexpr double adventure = 1.5;
constexpr double min_deviation = 0.02;

class BreadthPlanner final : public SearchPlanner {
 public:
  BreadthPlanner(const Backend& backend, const Findings& findings, const Model* earlier, std::uint64_t seed)
      : backend_(backend), findings_(findings), earlier_(earlier), random_(seed) {}

  std::size_t subjects_for(const RoundSize& size, const Choices& example) const override {
    const bool is_short = example.listed() && backend_.compile_width() == 0 && rounds_ >= wide_rounds;
    const std::size_t contenders =
        is_short ? std::clamp(example.listed()->size() / choices_per_contender, min_contenders, usual_contenders)
                 : usual_contenders;
    const std::size_t most = max_problems_per_round * usual_contenders / contenders;
    return std::clamp<std::size_t>(size.pairs / contenders, 1, most);
  }

  void plan(std::vector<Visit>& visits, const RoundSize& size) override {
    ++rounds_;
    std::set<Configuration> have_run;
    for (const Subject& subject : findings_.subjects) {
      for (const auto& [configuration, measurement] : subject.measured) {
        if (measurement.outcome == Outcome::ok) have_run.insert(configuration);
      }
    }
    const std::vector<Configuration> offers = offers_for(visits, have_run);
    if (size.may_learn) learn(visits);
    const std::uint64_t round = random_.next();
    in_parallel(visits.size(), [&](std::size_t i) {
      Visit& visit = visits[i];
      visit.count = (size.pairs + visits.size() - 1) / visits.size();
      // An earlier model may be wrong about a whole family of configurations, so it does not choose alone.
      const bool is_blind = !surrogate_ || (have_run.empty() && i % 2 == 1);
      const std::size_t open_wishes = visit.count + spare_wishes;
      for (Configuration& configuration : ranked(visit, offers, is_blind, round, Random(round + i))) {
        if (visit.wishes.size() == 2 * open_wishes) break;
        if (visit.wishes.size() >= open_wishes && !have_run.contains(configuration)) continue;
        std::vector<BinaryKey> missing = visit.choices->missing_binaries(configuration, backend_);
        visit.wishes.push_back({std::move(configuration), std::move(missing)});
      }
    });
  }

 private:
  // The same for every problem, so that their votes for binaries can agree.
  std::vector<Configuration> offers_for(std::vector<Visit>& visits, const std::set<Configuration>& have_run) {
    if (std::ranges::all_of(visits, [](const Visit& visit) { return visit.choices->listed().has_value(); })) return {};
    std::vector<Configuration> winners;
    for (const Subject& subject : findings_.subjects)
      std::ranges::move(findings_.fastest(subject, 1), std::back_inserter(winners));
    std::vector<Configuration> known(have_run.begin(), have_run.end());
    random_.shuffle(known);
    known.resize(std::min(known.size(), offers_of_each_kind));
    std::set<Configuration> offers(known.begin(), known.end());
    offers.insert(winners.begin(), winners.end());
    const std::size_t offering = std::min(visits.size(), offering_problems);
    for (std::size_t i = 0; i < offering; ++i) {
      Choices& choices = *visits[i].choices;
      for (const auto& some : {choices.draw(offers_of_each_kind / offering, random_),
                               choices.mutants(winners, offers_of_each_kind / offering, random_)})
        offers.insert(some.begin(), some.end());
    }
    return {offers.begin(), offers.end()};
  }

  // A failure counts as the slowest that ran, which steers the search away from its kind.
  TrainingSet training_set() const {
    TrainingSet training;
    std::map<Configuration, std::uint32_t> positions;
    for (const Subject& subject : findings_.subjects) {
      std::vector<double> times;
      for (const auto& entry : subject.measured) {
        if (entry.second.outcome == Outcome::ok) times.push_back(entry.second.time_us);
      }
      if (times.empty()) continue;
      const auto [best_us, worst_us] = std::ranges::minmax(times);
      Example& example = training.examples.emplace_back(Example{subject.problem->problem, 0, {}, subject.is_complete});
      for (const auto& [configuration, measurement] : subject.measured) {
        const auto [entry, is_new] = positions.try_emplace(configuration, positions.size());
        if (is_new) training.configurations.push_back(configuration);
        const double time_us = std::min(Findings::time_of(measurement), worst_us);
        example.results.push_back({entry->second, static_cast<float>(std::log(best_us / time_us))});
      }
      example.results = best_first(std::move(example.results));
    }
    return training;
  }

  void learn(std::vector<Visit>& visits) {
    TrainingSet training = training_set();
    if (training.examples.empty() && earlier_ == nullptr) return;
    // With nothing to compare, the surrogate is the earlier model, and these only show it the spec's features.
    for (std::size_t i = 0, count = training.examples.empty() ? visits.size() : 0; i < count; ++i) {
      for (Configuration& configuration : visits[i].choices->draw(usual_contenders, random_)) {
        const auto position = static_cast<std::uint32_t>(training.examples.size());
        training.examples.push_back({visits[i].subject->problem->problem, 0, {{position, 0}}, false});
        training.configurations.push_back(std::move(configuration));
      }
    }
    if (training.examples.empty()) return;
    TrainSettings settings = Surrogate::quick_settings();
    settings.seed = random_.next();
    surrogate_.emplace(backend_.kernel().spec, backend_.identity().device, std::move(training), settings, earlier_);
  }

  // Thompson sampling. Half of a candidate's luck is the same on all problems of a round, so they try the same
  // binaries.
  std::vector<Configuration> ranked(Visit& visit, const std::vector<Configuration>& offers, bool is_blind,
                                    std::uint64_t round, Random random) const {
    Choices& choices = *visit.choices;
    std::vector<Configuration> pool;
    const auto offer = [&](const std::vector<Configuration>& some) {
      for (const Configuration& configuration : some) {
        if (findings_.is_untried(*visit.subject, configuration) && choices.allows(configuration))
          pool.push_back(configuration);
      }
    };
    offer(choices.listed() ? *choices.listed() : offers);
    if (!choices.listed() && pool.size() < visit.count) offer(choices.draw(visit.count, random));
    std::ranges::sort(pool);
    pool.erase(std::unique(pool.begin(), pool.end()), pool.end());

    std::vector<Example::Result> opinions(pool.size(), {0, 0, 1});
    if (!is_blind && !pool.empty()) opinions = surrogate_->score(visit.subject->problem->problem, pool);
    for (std::uint32_t i = 0; i < pool.size(); ++i) {
      const double shared_luck = Random(Hash().add(round).add(bytes_of(pool[i])).value()).normal();
      const double luck = (shared_luck + random.normal()) / std::numbers::sqrt2;
      const double deviation = adventure * opinions[i].uncertainty + min_deviation;
      opinions[i] = {i, static_cast<float>(opinions[i].log_share + deviation * luck)};
    }
    std::vector<Configuration> sorted;
    sorted.reserve(pool.size());
    for (const Example::Result& opinion : best_first(std::move(opinions)))
      sorted.push_back(std::move(pool[opinion.configuration]));
    return sorted;
  }

  const Backend& backend_;
  const Findings& findings_;
  const Model* earlier_;
  Random random_;
  std::size_t rounds_ = 0;
  std::optional<Surrogate> surrogate_;
};

}  // namespace

std::unique_ptr<SearchPlanner> breadth_planner(const Backend& backend, const Findings& findings, const Model* earlier,
                                               std::uint64_t seed) {
  return std::make_unique<BreadthPlanner>(backend, findings, earlier, seed);
}

}  // namespace foretune
