#include "model/batches.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace foretune {
namespace {

constexpr float masked = -1e4F;
constexpr float sure_mass_of_winners = 0.2F;

}  // namespace

Batches::Batches(const Model& model, Part part, std::vector<const Example*> examples, const TrainSettings& settings)
    : part_(part),
      examples_(std::move(examples)),
      symbol_count_(Symbols(*model.spec).count),
      parameter_count_(model.spec->parameters.size()),
      feature_count_(model.encoding.candidate_width()),
      dropout_(settings.dropout),
      sure_mass_(model.search.use_scorer ? 0 : sure_mass_of_winners),
      random_(settings.seed) {
  for (const Token& token : model.encoding.tokens) token_widths_.push_back(token.width());
  batch_.size = std::min(settings.batch, examples_.size());
  for (const Example* example : examples_)
    batch_.candidates = std::max(batch_.candidates, std::min(example->log_shares.size(), settings.candidates));
}

// Dropout, but for each token's first entry: the network then leans on a size's logarithm, which generalises, and
// uses its finer code only where that pays.
void Batches::drop_tokens(float* tokens) {
  const auto scale = static_cast<float>(1 / (1 - dropout_));
  for (const std::size_t width : token_widths_) {
    for (std::size_t i = 1; i < width; ++i) tokens[i] *= tokens[i] != 0 && random_.chance(dropout_) ? 0 : scale;
    tokens += width;
  }
}

void Batches::add_states(const std::vector<const Example*>& chosen) {
  batch_.depths.clear();
  std::vector<std::vector<std::pair<std::span<const Example::Option>, float>>> options;
  std::vector<std::int64_t> rows;
  for (std::size_t problem = 0; problem < chosen.size(); ++problem) {
    rows.clear();
    const double least_mass = sure_mass_ * random_.uniform();
    for (const Example::State& state : chosen[problem]->states) {
      const auto allowed =
          std::span(chosen[problem]->options).subspan(state.first_option, state.end_option - state.first_option);
      float mass = 0;
      for (const Example::Option& option : allowed) mass += option.mass;
      if (state.depth > 0 && (mass < least_mass || rows[state.parent] < 0)) {
        rows.push_back(-1);
        continue;
      }
      if (state.depth == batch_.depths.size()) {
        batch_.depths.emplace_back();
        options.emplace_back();
      }
      Batch::Depth& depth = batch_.depths[state.depth];
      depth.parents.push_back(state.depth == 0 ? static_cast<std::int64_t>(problem) : rows[state.parent]);
      rows.push_back(std::ssize(depth.problems));
      depth.problems.push_back(static_cast<std::int64_t>(problem));
      if (state.depth > 0) depth.symbols.push_back(state.symbol);
      options[state.depth].emplace_back(allowed, std::max(sure_mass_ / mass, 1.0F));
    }
  }
  batch_.mask.clear();
  batch_.targets.clear();
  for (const auto& depth : options) {
    for (const auto& [allowed, weight] : depth) {
      const std::size_t row = batch_.mask.size();
      batch_.mask.resize(row + symbol_count_, masked);
      batch_.targets.resize(row + symbol_count_, 0);
      for (const Example::Option& option : allowed) {
        batch_.mask[row + option.symbol] = 0;
        batch_.targets[row + option.symbol] = weight * option.mass;
      }
    }
  }
}

// Ranks are drawn one from each of a set of ranges that widen quickly, so most candidates are contenders.
void Batches::add_candidates(const Example& example) {
  const std::size_t available = example.log_shares.size();
  const auto count = static_cast<double>(batch_.candidates);
  const double spare = std::max(static_cast<double>(available) - count, 0.0);
  const auto start_of = [&](std::size_t i) {
    return i + static_cast<std::size_t>(spare * std::pow(static_cast<double>(i) / count, 3));
  };
  for (std::size_t i = 0; i < batch_.candidates; ++i) {
    const std::size_t rank = std::min(start_of(i) + random_.index(start_of(i + 1) - start_of(i)), available - 1);
    batch_.presence.push_back(i < available ? example.weights[rank] : 0);
    batch_.log_shares.push_back(example.log_shares[rank]);
    batch_.doubts.push_back(example.doubts[rank]);
    const auto features = std::span(example.features).subspan(rank * feature_count_, feature_count_);
    batch_.features.insert(batch_.features.end(), features.begin(), features.end());
    const std::size_t row = batch_.symbol_counts.size();
    batch_.symbol_counts.resize(row + symbol_count_, 0);
    for (const std::uint32_t symbol : std::span(example.symbols).subspan(rank * parameter_count_, parameter_count_)) {
      if (symbol != Network::no_symbol) batch_.symbol_counts[row + symbol] = 1;
    }
  }
}

const Batch& Batches::next() {
  for (auto* array :
       {&batch_.tokens, &batch_.features, &batch_.symbol_counts, &batch_.log_shares, &batch_.presence, &batch_.doubts})
    array->clear();
  std::vector<const Example*> chosen;
  while (chosen.size() < batch_.size) {
    if (order_.empty()) {
      order_.resize(examples_.size());
      std::iota(order_.begin(), order_.end(), std::size_t{0});
      random_.shuffle(order_);
    }
    const Example& example = *chosen.emplace_back(examples_[order_.back()]);
    order_.pop_back();
    if (part_ == Part::scorer) {
      add_candidates(example);
      continue;
    }
    batch_.tokens.insert(batch_.tokens.end(), example.tokens.begin(), example.tokens.end());
    drop_tokens(batch_.tokens.data() + batch_.tokens.size() - example.tokens.size());
  }
  if (part_ == Part::decoder) add_states(chosen);
  return batch_;
}

}  // namespace foretune
