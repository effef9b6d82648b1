#include "model/examples.hpp"

#include <algorithm>
#include <cmath>
#include "predictor/base/random.hpp"
#include "predictor/spec/evaluator.hpp"

namespace foretune {
namespace {

constexpr std::size_t max_targets = 24;
constexpr double min_target_mass = 0.004;
// The scorer keeps the best of a problem's candidates and a random draw of the rest, which bounds memory.
constexpr std::size_t best_candidates = 128;
constexpr std::size_t other_candidates = 128;
// The best of a partial sweep is only a hint of where the optimum lies.
constexpr float partial_sweep_mass = 0.25F;

struct Target {
  const Configuration* configuration;
  float mass;
};

class ExampleMaker {
 public:
  ExampleMaker(const Model& model, std::size_t device, const TrainSettings& settings)
      : model_(model),
        settings_(settings),
        symbols_(*model.spec),
        featurizer_(*model.spec, model.encoding, model.devices[device], device),
        evaluator_(*model.spec, model.devices[device]),
        space_(model.space_for(model.devices[device])) {
    restrictions_.care = Restrictions::Care::quick;
  }

  std::optional<Example> make(const Lesson& lesson, const std::vector<Configuration>& configurations) {
    evaluator_.set_problem(lesson.problem);
    if (evaluator_.broken_rule(0) != nullptr) return std::nullopt;
    example_ = {Random(group_hash(*model_.spec, lesson.problem, "") + 1).uniform(), lesson.is_complete};
    example_.tokens.resize(model_.encoding.problem_width());
    featurizer_.problem(evaluator_.slots(), example_.tokens.data());
    tree_ = space_->tree(evaluator_, restrictions_);

    std::vector<Target> targets;
    candidates_.clear();
    Random random(problem_hash(*model_.spec, lesson.problem));
    const double other_chance =
        static_cast<double>(other_candidates) /
        static_cast<double>(std::max(lesson.results.size(), best_candidates + 1) - best_candidates);
    std::optional<float> best;
    for (std::size_t rank = 0; rank < lesson.results.size(); ++rank) {
      if (rank >= best_candidates && !random.chance(other_chance)) continue;
      const auto [position, log_share, doubt, weight] = lesson.results[rank];
      const auto leaf = leaf_of(configurations[position]);
      if (!leaf) continue;
      if (!best) best = log_share;
      const double mass = std::exp((log_share - *best) / settings_.temperature);
      if (targets.size() < max_targets && mass >= min_target_mass)
        targets.push_back({&configurations[position], static_cast<float>(mass)});
      if (model_.search.use_scorer) add_candidate(configurations[position], *leaf, log_share - *best, doubt, weight);
    }
    if (targets.empty()) return std::nullopt;
    example_.features.reserve(candidates_.size() * model_.encoding.candidate_width());
    featurizer_.candidates(evaluator_, candidates_, example_.features);

    float total = 0;
    for (const Target& target : targets) total += target.mass;
    for (Target& target : targets) target.mass *= (lesson.is_complete ? 1 : partial_sweep_mass) / total;
    add_states(targets, Tree::root, 0, {0, Network::no_symbol, 0, 0, 0});
    return std::move(example_);
  }

 private:
  std::uint32_t symbol_of(std::size_t level, std::uint16_t value) const {
    return foretune::symbol_of(*model_.spec, symbols_, level, value);
  }

  std::optional<Tree::Position> leaf_of(const Configuration& configuration) {
    Tree::Position position = Tree::root;
    for (std::size_t level = 0; level < configuration.size(); ++level) {
      tree_->branches(position, level, branches_);
      const auto branch = std::find_if(branches_.begin(), branches_.end(),
                                       [&](const Tree::Branch& each) { return each.value == configuration[level]; });
      if (branch == branches_.end()) return std::nullopt;
      position = branch->next;
    }
    return position;
  }

  void add_candidate(const Configuration& configuration, Tree::Position leaf, float log_share, float doubt,
                     float weight) {
    example_.weights.push_back(weight);
    example_.doubts.push_back(doubt);
    example_.log_shares.push_back(log_share);
    candidates_.push_back(&tree_->at(leaf));
    for (std::size_t level = 0; level < configuration.size(); ++level)
      example_.symbols.push_back(symbol_of(level, configuration[level]));
  }

  // `targets` agree on the parameters before `level`. `state` is the one that decodes the next parameter.
  void add_states(const std::vector<Target>& targets, Tree::Position position, std::size_t level,
                  Example::State state) {
    if (level == model_.spec->parameters.size()) return;
    std::vector<Tree::Branch> branches;
    tree_->branches(position, level, branches);
    if (symbol_of(level, branches.front().value) == Network::no_symbol)
      return add_states(targets, branches.front().next, level + 1, state);

    std::vector<std::vector<Target>> followers(branches.size());
    state.first_option = static_cast<std::uint32_t>(example_.options.size());
    for (std::size_t i = 0; i < branches.size(); ++i) {
      Example::Option option{symbol_of(level, branches[i].value), 0};
      for (const Target& target : targets) {
        if ((*target.configuration)[level] != branches[i].value) continue;
        followers[i].push_back(target);
        option.mass += target.mass;
      }
      example_.options.push_back(option);
    }
    state.end_option = static_cast<std::uint32_t>(example_.options.size());
    const auto index = static_cast<std::uint32_t>(example_.states.size());
    example_.states.push_back(state);
    for (std::size_t i = 0; i < branches.size(); ++i) {
      if (followers[i].empty()) continue;
      add_states(followers[i], branches[i].next, level + 1,
                 {index, symbol_of(level, branches[i].value), state.depth + 1, 0, 0});
    }
  }

  const Model& model_;
  const TrainSettings& settings_;
  Symbols symbols_;
  Featurizer featurizer_;
  Evaluator evaluator_;
  Restrictions restrictions_;
  std::unique_ptr<Space> space_;
  std::unique_ptr<Tree> tree_;
  std::vector<Tree::Branch> branches_;
  std::vector<const ListedConfiguration*> candidates_;
  Example example_;
};

}  // namespace

MakeExample example_maker(const Model& model, std::size_t device, const TrainSettings& settings) {
  return std::bind_front(&ExampleMaker::make, std::make_shared<ExampleMaker>(model, device, settings));
}

std::vector<Example> make_examples(const Model& model, const Curriculum& curriculum, const TrainSettings& settings) {
  std::vector<Example> examples;
  for (std::size_t device = 0; device < model.devices.size(); ++device) {
    const MakeExample make = example_maker(model, device, settings);
    for (const Lesson& lesson : curriculum.lessons) {
      if (lesson.device != device) continue;
      if (auto example = make(lesson, curriculum.configurations)) examples.push_back(std::move(*example));
    }
  }
  return examples;
}

}  // namespace foretune
