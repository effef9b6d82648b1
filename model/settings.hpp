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
  /// Whether a scorer learns small differences between its features as fast as large ones. They rank one kernel's
  /// candidates, and mean nothing for another kernel.
  bool whitens = true;
  /// Whether a scorer stops before `steps` once its validation loss has stalled.
  bool stops_early = false;

  std::size_t knots = 6;
  /// For the two widths, 0 lets the kind of table decide.
  std::size_t encoder_width = 0;
  std::size_t encoder_layers = 2;
  std::size_t state_width = 0;
  /// 0 leaves the scorer out.
  std::size_t scorer_width = 64;
  std::size_t scorer_layers = 2;

  /// For these, 0 lets the table decide.
  std::size_t steps = 0;
  std::size_t batch = 0;
  double learning_rate = 0;
  /// How many of a problem's configurations the scorer sees in one step.
  std::size_t candidates = 16;
  double weight_decay = 0.1;
  double dropout = 0.1;
  /// The decoder's target is in proportion to share^(1 / temperature).
  double temperature = 0.03;
  /// How many networks are trained on the measurements, and how many synthetic problems they label for each measured
  /// one. For both, 0 lets the table decide.
  std::size_t teachers = 0;
  std::size_t imagined = 0;

  /// The most configurations on a shortlist. 0 leaves the shortlists out.
  std::size_t shortlist = 32;
  std::size_t beam = 16;
  double margin = 5;
  double decoder_weight = 0.003;

  /// From words such as "beam=8". Throws InputError.
  void set(std::span<const std::string> assignments);
  Document to_document() const;

  /// Fills in what was left to the table, which has this many problems.
  void fit_to_table(std::size_t problems, bool has_scorer, bool from_earlier_model);
  /// For teachers that start from an earlier model, of whose problems some were swept completely.
  TrainSettings for_heirs(std::size_t problems, std::size_t complete) const;
  /// For a network that learns from teachers.
  TrainSettings for_student(std::size_t own_steps, double teachers_rate) const;
  /// How many problems the teachers label, if this part of each measured problem's candidates has a time.
  std::size_t synthetic_count(std::size_t problems, double measured_part) const;
};

}  // namespace foretune
