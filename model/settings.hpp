// The training settings. One set of defaults serves every table; docs/model.md explains them.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "predictor/base/document.hpp"

namespace foretune {

struct TrainSettings {
  std::uint64_t seed = 0;
  bool on_gpu = false;
  /// Whether weights decay towards an earlier model's rather than towards zero.
  bool keeps_to_start = false;

  std::size_t knots = 6;
  /// For the two widths, 0 lets the kind of table decide.
  std::size_t encoder_width = 0;
  std::size_t encoder_layers = 2;
  std::size_t state_width = 0;
  /// 0 leaves the scorer out.
  std::size_t scorer_width = 64;
  std::size_t scorer_layers = 2;

  /// 0 lets the size of the table decide.
  std::size_t steps = 0;
  std::size_t batch = 0;
  /// How many of a problem's configurations the scorer sees in one step.
  std::size_t candidates = 40;
  double learning_rate = 4e-3;
  double weight_decay = 0.1;
  double dropout = 0.1;
  /// The decoder's target is in proportion to share^(1 / temperature).
  double temperature = 0.03;
  /// How many scorers are trained on the measurements, and how many problems they rank for each measured one.
  std::size_t teachers = 4;
  std::size_t imagined = 12;

  std::size_t beam = 10;
  double margin = 5;
  double decoder_weight = 0.003;

  /// From words such as "beam=8". Throws InputError.
  void set(std::span<const std::string> assignments);
  Document to_document() const;
};

}  // namespace foretune
