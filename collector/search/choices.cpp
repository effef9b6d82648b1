#include "collector/search/choices.hpp"

#include <algorithm>

#include "predictor/space/enumerate.hpp"

namespace foretune {
namespace {

constexpr std::size_t max_listed = 2048;
constexpr std::size_t max_neighbours = 256;
constexpr std::size_t tries_per_mutant = 4;

}  // namespace

Choices::Choices(const Spec& spec, const Device& device, const Problem& problem, std::optional<RecordedSweep> recorded)
    : evaluator_(spec, device) {
  evaluator_.set_problem(problem);
  is_whole_ = !recorded || recorded->is_complete;
  listed_ = recorded ? std::move(recorded->configurations) : few_valid_configurations(evaluator_, max_listed);
}

std::optional<std::size_t> Choices::complete_size() const {
  return listed_ && is_whole_ ? std::optional(listed_->size()) : std::nullopt;
}

bool Choices::allows(const Configuration& configuration) {
  if (listed_) return std::ranges::binary_search(*listed_, configuration);
  evaluator_.set_configuration(configuration);
  return evaluator_.broken_rule() == nullptr;
}

std::optional<Configuration> Choices::fallback() {
  const std::optional<Configuration> configuration = default_configuration(evaluator_);
  return configuration && allows(*configuration) ? configuration : std::nullopt;
}

std::vector<Configuration> Choices::draw(std::size_t count, Random& random) {
  std::vector<Configuration> found;
  if (listed_ && listed_->size() <= count) {
    found = *listed_;
    random.shuffle(found);
    return found;
  }
  for (std::size_t i = 0; i < count; ++i) {
    listed_ ? found.push_back((*listed_)[random.index(listed_->size())]) : add_nearest({}, random, found);
  }
  return found;
}

void Choices::add_nearest(const Configuration& wanted, Random& random, std::vector<Configuration>& found) {
  std::optional<Configuration> nearest = draw_configuration(evaluator_, random, wanted);
  if (nearest && (!listed_ || allows(*nearest))) found.push_back(std::move(*nearest));
}

std::vector<Configuration> Choices::mutants(const std::vector<Configuration>& parents, std::size_t count,
                                            Random& random) {
  const std::vector<Parameter>& parameters = evaluator_.spec().parameters;
  std::vector<std::size_t> free;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (parameters[i].values.size() > 1) free.push_back(i);
  }
  std::vector<Configuration> found;
  if (parents.empty() || free.empty()) return found;
  for (std::size_t tries = 0; found.size() < count && tries < tries_per_mutant * count; ++tries) {
    Configuration wanted = parents[random.index(parents.size())];
    const Configuration& other = parents[random.index(parents.size())];
    for (std::int64_t changes = random.between(2, 4); changes > 0; --changes) {
      const std::size_t i = free[random.index(free.size())];
      wanted[i] = other[i] != wanted[i] && random.chance(0.5)
                      ? other[i]
                      : static_cast<std::uint16_t>(random.index(parameters[i].values.size()));
    }
    add_nearest(wanted, random, found);
  }
  return found;
}

std::vector<Configuration> Choices::neighbours(const Configuration& centre, Random& random) {
  std::vector<std::pair<std::size_t, std::uint16_t>> changes;
  for (std::size_t i = 0; i < centre.size(); ++i) {
    for (std::size_t value = 0; centre[i] != absent && value < evaluator_.spec().parameters[i].values.size(); ++value) {
      if (value != centre[i]) changes.emplace_back(i, value);
    }
  }
  random.shuffle(changes);
  changes.resize(std::min(changes.size(), max_neighbours));
  std::vector<Configuration> found;
  for (const auto& [i, value] : changes) {
    Configuration wanted = centre;
    wanted[i] = value;
    add_nearest(wanted, random, found);
  }
  return found;
}

std::vector<BinaryKey> Choices::missing_binaries(const Configuration& configuration, const Backend& backend) {
  if (backend.compile_width() == 0) return {};
  evaluator_.set_configuration(configuration);
  return backend.missing_binaries(evaluator_);
}

}  // namespace foretune
