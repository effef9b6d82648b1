#include "model/fit_decoder.hpp"

#include <algorithm>

#include "model/descent.hpp"
#include "model/shuffled.hpp"
#include "model/torch/torch_network.hpp"

namespace foretune {
namespace {

constexpr float masked = -1e4F;
// A state that is less likely than this is left out by chance, and counts the more when it is not.
constexpr float sure_mass = 0.2F;

class Batches {
 public:
  Batches(const Model& model, std::vector<const DecoderExample*> examples, const TrainSettings& settings)
      : examples_(std::move(examples)),
        symbol_count_(Symbols(*model.spec).count),
        dropout_(settings.dropout),
        order_(examples_.size(), settings.seed),
        random_(settings.seed + 1) {
    for (const Token& token : model.encoding.tokens) token_widths_.push_back(token.width());
    batch_.size = std::min(settings.batch, examples_.size());
  }

  const DecoderBatch& next() {
    batch_.tokens.clear();
    batch_.depths.clear();
    choices_.clear();
    for (std::size_t problem = 0; problem < batch_.size; ++problem) {
      const DecoderExample& example = *examples_[order_.next()];
      add_tokens(example);
      add_states(example, static_cast<std::int64_t>(problem));
    }
    write_targets();
    return batch_;
  }

 private:
  struct Choice {
    std::span<const DecoderExample::Option> allowed;
    float weight;
  };

  // Dropout spares each token's first entry: the network then leans on a size's logarithm, which generalises, and
  // uses its finer code only where that pays.
  void add_tokens(const DecoderExample& example) {
    auto token = batch_.tokens.insert(batch_.tokens.end(), example.tokens.begin(), example.tokens.end());
    const auto scale = static_cast<float>(1 / (1 - dropout_));
    for (const std::size_t width : token_widths_) {
      for (std::size_t i = 0; i < width; ++i, ++token) {
        if (i > 0 && *token != 0) *token *= random_.chance(dropout_) ? 0 : scale;
      }
    }
  }

  void add_states(const DecoderExample& example, std::int64_t problem) {
    rows_.clear();
    const double least_mass = sure_mass * random_.uniform();
    for (const DecoderExample::State& state : example.states) {
      const auto allowed =
          std::span(example.options).subspan(state.first_option, state.end_option - state.first_option);
      float mass = 0;
      for (const DecoderExample::Option& option : allowed) mass += option.mass;
      if (state.depth > 0 && (mass < least_mass || rows_[state.parent] < 0)) {
        rows_.push_back(-1);
        continue;
      }
      if (state.depth == batch_.depths.size()) {
        batch_.depths.emplace_back();
        choices_.emplace_back();
      }
      DecoderBatch::Depth& depth = batch_.depths[state.depth];
      depth.parents.push_back(state.depth == 0 ? problem : rows_[state.parent]);
      rows_.push_back(std::ssize(depth.problems));
      depth.problems.push_back(problem);
      if (state.depth > 0) depth.symbols.push_back(state.symbol);
      choices_[state.depth].push_back({allowed, std::max(sure_mass / mass, 1.0F)});
    }
  }

  void write_targets() {
    batch_.mask.clear();
    batch_.targets.clear();
    for (const auto& depth : choices_) {
      for (const auto& [allowed, weight] : depth) {
        const std::size_t row = batch_.mask.size();
        batch_.mask.resize(row + symbol_count_, masked);
        batch_.targets.resize(row + symbol_count_, 0);
        for (const DecoderExample::Option& option : allowed) {
          batch_.mask[row + option.symbol] = 0;
          batch_.targets[row + option.symbol] = weight * option.mass;
        }
      }
    }
  }

  std::vector<const DecoderExample*> examples_;
  std::size_t symbol_count_;
  std::vector<std::size_t> token_widths_;
  double dropout_;
  Shuffled order_;
  Random random_;
  /// For each of an example's states, its row at its depth; -1 if it is left out.
  std::vector<std::int64_t> rows_;
  std::vector<std::vector<Choice>> choices_;
  DecoderBatch batch_;
};

}  // namespace

void fit_decoder(Weights& weights, const Model& model, std::vector<const DecoderExample*> examples,
                 const TrainSettings& settings, const FitProgress& progress) {
  Batches batches(model, std::move(examples), settings);
  const auto next_batch = [&](const Weights& current, Weights& gradient) {
    return add_decoder_gradient(current, batches.next(), settings.on_gpu, gradient);
  };
  descend(weights, {Part::decoder, next_batch}, settings, progress);
}

}  // namespace foretune
