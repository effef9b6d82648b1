#pragma once

#include "foretune/gpu.hpp"

namespace foretune {

/// The logits are [rows][beams][vocabulary].
struct SoftmaxTopnShape {
  std::int64_t rows = 1;
  std::int64_t vocabulary = 0;
  /// From 1 to 256, and no more than the vocabulary.
  std::int64_t n = 1;
  /// Up to 64 hypotheses of one sentence, which share their n results.
  std::int64_t beams = 1;
  /// Of the logits: fp32, fp16 or bf16.
  DataType dtype = DataType::fp32;
  /// Whether to give log-probabilities.
  bool log = false;
  /// Elements from one row of logits to the next; 0 if they follow each other.
  std::int64_t pitch = 0;
};

/// Writes each row's n largest probabilities and their indices, both [rows][n], best first. Ties go to the lower
/// index. A logit of minus infinity has probability 0.
///
/// `scores` is [rows][beams], and needed if there are several beams. Each is added to its hypothesis's
/// log-probabilities, and an index is then beam * vocabulary + token. Throws InputError for an impossible shape.
void softmax_topn(const void* logits, float* values, std::int32_t* indices, const SoftmaxTopnShape& shape,
                  Stream stream = nullptr, const float* scores = nullptr);

/// Does ahead of time all that the first call with this shape would, except launch.
Choice prepare_softmax_topn(const SoftmaxTopnShape& shape, bool with_scores = false);

}  // namespace foretune
