// Lessons as the network sees them, made with the predictor's own features and masks.
#pragma once

#include <functional>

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

/// Gives a lesson, and the configurations that its results number.
using Learn = std::function<void(const Lesson&, const std::vector<Configuration>&)>;

/// Examples of the lessons, all of one device, that `teach` passes on. The model is whole but for its weights. A lesson
/// none of whose configurations passes the mask is left out.
std::vector<Example> make_examples(const Model& model, std::size_t device, const TrainSettings& settings,
                                   const std::function<void(const Learn&)>& teach);
std::vector<Example> make_examples(const Model& model, const Curriculum& curriculum, const TrainSettings& settings);

}  // namespace foretune
