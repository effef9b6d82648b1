#include <algorithm>
#include <map>

#include "collector/search/planner.hpp"
#include "model/gaussian_process.hpp"
#include "predictor/base/parallel.hpp"

namespace foretune {
namespace {

constexpr std::size_t random_start = 16;
// A round chooses at least this many in all. For a problem that has many measurements, it chooses one for this many.
constexpr std::size_t min_step = 3;
constexpr std::size_t measured_per_step = 32;
// One in this many is a neighbour of the best so far.
constexpr std::size_t steps_per_neighbour = 3;
// Timings have far more outliers than a Gaussian, so it pays to look further afield than the variance says. The steps
// to a neighbour make up for that.
constexpr double far_boldness = 1.6;
constexpr double near_boldness = 0.6;
// The process chooses from a pool, which is drawn anew whenever the measurements have grown by a half.
constexpr std::size_t drawn_in_pool = 2048;
constexpr std::size_t mutants_in_pool = 1024;
constexpr std::size_t parents_of_pool = 8;

class Climb {
 public:
  Climb(const Spec& spec, std::uint64_t seed) : process_(spec.parameters), random_(seed) {}

  std::vector<Configuration> next(const Findings& findings, Visit& visit, std::size_t count) {
    const Subject& subject = *visit.subject;
    for (const auto& [configuration, measurement] : subject.measured) {
      if (observed_.insert(point_of(configuration)).second)
        process_.observe(point_of(configuration), Findings::time_of(measurement));
    }
    const std::vector<Configuration> leaders = findings.fastest(subject, parents_of_pool);
    const auto untried = [&](const std::vector<Configuration>& some) {
      std::vector<std::size_t> points;
      std::set<std::size_t> seen;
      for (const Configuration& configuration : some) {
        if (findings.is_untried(subject, configuration) && seen.insert(point_of(configuration)).second)
          points.push_back(point_of(configuration));
      }
      return points;
    };
    const bool is_start = subject.measured.size() < random_start || leaders.empty();
    if (is_start || 2 * subject.measured.size() >= 3 * pooled_at_ || untried(pool_).size() < count) {
      pool_ = visit.choices->draw(drawn_in_pool, random_);
      if (const auto fallback = visit.choices->fallback()) pool_.insert(pool_.begin(), *fallback);
      std::ranges::move(visit.choices->mutants(leaders, mutants_in_pool, random_), std::back_inserter(pool_));
      if (untried(pool_).empty() && visit.choices->listed()) pool_ = *visit.choices->listed();
      pooled_at_ = is_start ? 0 : subject.measured.size();
    }
    std::vector<std::size_t> chosen;
    if (is_start) {
      chosen = untried(pool_);
      chosen.resize(std::min(chosen.size(), count));
      return configurations_of(chosen);
    }

    std::vector<Configuration> near;
    const std::size_t wanted_near = (steps_ % steps_per_neighbour + count) / steps_per_neighbour;
    steps_ += count;
    for (std::size_t i = 0; i < leaders.size() && untried(near).size() <= wanted_near; ++i)
      std::ranges::move(visit.choices->neighbours(leaders[i], random_), std::back_inserter(near));
    chosen = process_.most_promising(untried(near), wanted_near, near_boldness);
    // What leads on another problem is likely to do well here.
    for (const Subject& other : findings.subjects) {
      for (Configuration& leader : findings.fastest(other, parents_of_pool)) {
        if (&other != &subject && visit.choices->allows(leader)) near.push_back(std::move(leader));
      }
    }
    near.insert(near.end(), pool_.begin(), pool_.end());
    std::vector<std::size_t> others = untried(near);
    std::erase_if(others, [&](std::size_t point) { return std::ranges::count(chosen, point) > 0; });
    std::ranges::copy(process_.most_promising(others, count - chosen.size(), far_boldness), std::back_inserter(chosen));
    return configurations_of(chosen);
  }

 private:
  std::size_t point_of(const Configuration& configuration) {
    const auto [entry, is_new] = points_.try_emplace(configuration);
    if (is_new) {
      entry->second = process_.add(configuration);
      by_point_.push_back(&entry->first);
    }
    return entry->second;
  }

  std::vector<Configuration> configurations_of(const std::vector<std::size_t>& points) const {
    std::vector<Configuration> configurations;
    configurations.reserve(points.size());
    for (const std::size_t point : points) configurations.push_back(*by_point_[point]);
    return configurations;
  }

  GaussianProcess process_;
  Random random_;
  std::map<Configuration, std::size_t> points_;
  std::vector<const Configuration*> by_point_;
  std::set<std::size_t> observed_;
  std::vector<Configuration> pool_;
  std::size_t pooled_at_ = 0;
  std::size_t steps_ = 0;
};

class DepthPlanner final : public SearchPlanner {
 public:
  DepthPlanner(const Backend& backend, const Findings& findings, std::uint64_t seed)
      : backend_(backend), findings_(findings) {
    Random random(seed);
    for (const Subject& subject : findings.subjects)
      climbs_.try_emplace(&subject, *backend.kernel().spec, random.next() + subject.measured.size());
  }

  std::size_t subjects_for(const RoundSize& /*size*/, const Choices& /*example*/) const override {
    return findings_.subjects.size();
  }

  void plan(std::vector<Visit>& visits, const RoundSize& size) override {
    const auto part_of = [&](std::size_t all) { return (all + visits.size() - 1) / visits.size(); };
    std::vector<std::vector<Configuration>> own(visits.size());
    in_parallel(visits.size(), [&](std::size_t i) {
      const std::size_t known = visits[i].subject->measured.size();
      const std::size_t step = known < random_start ? random_start - known : known / measured_per_step;
      const std::size_t count =
          std::max(std::min(step, part_of(size.pairs)), part_of(std::max(min_step, backend_.compile_width())));
      own[i] = climbs_.at(visits[i].subject).next(findings_, visits[i], count);
    });
    for (std::size_t i = 0; i < visits.size(); ++i) {
      Visit& visit = visits[i];
      for (const Configuration& configuration : own[i])
        visit.wishes.push_back({configuration, visit.choices->missing_binaries(configuration, backend_)});
    }
    if (backend_.compile_width() > 0) share_binaries(visits);
    for (Visit& visit : visits) visit.count = visit.wishes.size();
  }

 private:
  // Measuring costs far less than compiling, so each problem also tries what is compiled for the others.
  void share_binaries(std::vector<Visit>& visits) const {
    std::set<Configuration> wanted;
    std::set<BinaryKey> coming;
    for (const Visit& visit : visits) {
      for (const Visit::Wish& wish : visit.wishes) {
        wanted.insert(wish.configuration);
        coming.insert(wish.missing.begin(), wish.missing.end());
      }
    }
    for (Visit& visit : visits) {
      for (const Configuration& configuration : wanted) {
        if (!findings_.is_untried(*visit.subject, configuration) || !visit.choices->allows(configuration) ||
            std::ranges::count(visit.wishes, configuration, &Visit::Wish::configuration) > 0)
          continue;
        std::vector<BinaryKey> missing = visit.choices->missing_binaries(configuration, backend_);
        if (std::ranges::all_of(missing, [&](BinaryKey key) { return coming.contains(key); }))
          visit.wishes.push_back({configuration, std::move(missing)});
      }
    }
  }

  const Backend& backend_;
  const Findings& findings_;
  std::map<const Subject*, Climb> climbs_;
};

}  // namespace

std::unique_ptr<SearchPlanner> depth_planner(const Backend& backend, const Findings& findings, std::uint64_t seed) {
  return std::make_unique<DepthPlanner>(backend, findings, seed);
}

}  // namespace foretune
