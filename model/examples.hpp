// Lessons as the network sees them, made with the predictor's own features and masks.
#pragma once

#include <functional>
#include <optional>

#include "model/lesson.hpp"
#include "model/settings.hpp"
#include "predictor/model.hpp"

namespace foretune {

struct Example {
  /// One state of the decoder. The good configurations share their prefixes, so the states form a tree.
  struct State {
    /// Earlier in `states`. The first state has none, and is fed no symbol.
    std::uint32_t parent;
    std::uint32_t symbol;
    std::uint32_t depth;
    /// What the mask allows next, in `options`.
    std::uint32_t first_option;
    std::uint32_t end_option;
  };
  struct Option {
    std::uint32_t symbol;
    /// The target probability of all configurations that go this way.
    float mass;
  };

  /// Where its group falls in [0, 1), which decides the teacher that does not see it.
  double fold = 0;
  bool is_complete = true;
  std::vector<float> tokens;
  std::vector<State> states;
  std::vector<Option> options;

  /// For the scorer, a row for each candidate, best first.
  std::vector<float> log_shares;
  std::vector<float> doubts;
  std::vector<float> weights;
  std::vector<float> features;
  std::vector<std::uint32_t> symbols;
};

/// Takes a lesson, and the configurations that its results number. There is no example if none of them passes the mask.
using MakeExample = std::function<std::optional<Example>(const Lesson&, const std::vector<Configuration>&)>;

/// For lessons of one device. The model is whole but for its weights; it and the settings must outlive the result.
MakeExample example_maker(const Model& model, std::size_t device, const TrainSettings& settings);
std::vector<Example> make_examples(const Model& model, const Curriculum& curriculum, const TrainSettings& settings);

}  // namespace foretune
