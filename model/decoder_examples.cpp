#include "model/decoder_examples.hpp"

#include <cmath>

#include "model/progress.hpp"

namespace foretune {
namespace {

constexpr std::size_t max_targets = 24;
constexpr double min_target_mass = 0.004;
// The best of a partial sweep is only a hint of where the optimum lies.
constexpr float partial_sweep_mass = 0.25F;

struct Target {
  const Configuration* configuration;
  float mass;
};

std::vector<Target> targets_of(const Example& example, const std::vector<Configuration>& configurations, Tree& tree,
                               double temperature) {
  std::vector<Target> targets;
  std::optional<float> best;
  float total = 0;
  for (const Example::Result& result : example.results) {
    const double mass = std::exp((result.log_share - best.value_or(result.log_share)) / temperature);
    if (targets.size() == max_targets || mass < min_target_mass) break;
    if (!find_leaf(tree, configurations[result.configuration])) continue;
    if (!best) best = result.log_share;
    targets.push_back({&configurations[result.configuration], static_cast<float>(mass)});
    total += targets.back().mass;
  }
  for (Target& target : targets) target.mass *= (example.is_complete ? 1 : partial_sweep_mass) / total;
  return targets;
}

struct StateWriter {
  const Spec& spec;
  Tree& tree;
  DecoderExample& example;
  Symbols symbols{spec};

  // `targets` agree on the parameters before `level`. `state` is the one that decodes the next parameter.
  void add(const std::vector<Target>& targets, Tree::Position position, std::size_t level,
           DecoderExample::State state) {
    if (level == spec.parameters.size()) return;
    std::vector<Tree::Branch> branches;
    tree.branches(position, level, branches);
    const auto symbol = [&](std::size_t i) { return symbol_of(spec, symbols, level, branches[i].value); };
    if (symbol(0) == no_symbol) return add(targets, branches.front().next, level + 1, state);

    std::vector<std::vector<Target>> followers(branches.size());
    state.first_option = static_cast<std::uint32_t>(example.options.size());
    for (std::size_t i = 0; i < branches.size(); ++i) {
      DecoderExample::Option option{symbol(i), 0};
      for (const Target& target : targets) {
        if ((*target.configuration)[level] != branches[i].value) continue;
        followers[i].push_back(target);
        option.mass += target.mass;
      }
      example.options.push_back(option);
    }
    state.end_option = static_cast<std::uint32_t>(example.options.size());
    const auto index = static_cast<std::uint32_t>(example.states.size());
    example.states.push_back(state);
    for (std::size_t i = 0; i < branches.size(); ++i) {
      if (!followers[i].empty())
        add(followers[i], branches[i].next, level + 1, {index, symbol(i), state.depth + 1, 0, 0});
    }
  }
};

}  // namespace

std::optional<DecoderExample> encode_for_decoder(const Scoring& scoring, const Example& example,
                                                 const std::vector<Configuration>& configurations, double temperature) {
  const Spec& spec = *scoring.model().spec;
  const Scoring::OnDevice& own = scoring.on(example.device);
  Evaluator evaluator = own.evaluator;
  evaluator.set_problem(example.problem);
  if (evaluator.broken_rule(0) != nullptr) return std::nullopt;
  DecoderExample encoded{fold_of(spec, example.problem), std::vector<float>(scoring.model().encoding.problem_width())};
  own.featurizer.tokens(evaluator.slots(), encoded.tokens.data());

  const Restrictions restrictions{.care = Restrictions::Care::quick};
  const std::unique_ptr<Tree> tree = own.space->tree(evaluator, restrictions);
  const std::vector<Target> targets = targets_of(example, configurations, *tree, temperature);
  if (targets.empty()) return std::nullopt;
  StateWriter{spec, *tree, encoded}.add(targets, Tree::root, 0, {0, no_symbol, 0, 0, 0});
  return encoded;
}

std::vector<DecoderExample> encode_for_decoder(const Scoring& scoring, std::span<const Example> examples,
                                               const std::vector<Configuration>& configurations, double temperature) {
  return gathered_in_parallel(examples.size(), [&](std::size_t i) {
    return encode_for_decoder(scoring, examples[i], configurations, temperature);
  });
}

}  // namespace foretune
