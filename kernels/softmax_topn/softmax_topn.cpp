#include "foretune/softmax_topn.hpp"

#include <array>

#include "foretune/runner.hpp"

namespace foretune {
namespace {

const Runner& softmax_runner() {
  static const Runner& instance = Runner::builtin("softmax_topn");
  return instance;
}

auto problem_of(const SoftmaxTopnShape& shape, bool with_scores) {
  return std::to_array<Field>({{"rows", shape.rows},
                               {"vocabulary", shape.vocabulary},
                               {"n", shape.n},
                               {"beams", shape.beams},
                               {"dtype", to_string(shape.dtype)},
                               {"log", shape.log},
                               {"scored", with_scores && shape.beams == 1},
                               {"padding", shape.pitch == 0 ? 0 : shape.pitch - shape.vocabulary}});
}

}  // namespace

void softmax_topn(const void* logits, float* values, std::int32_t* indices, const SoftmaxTopnShape& shape,
                  Stream stream, const float* scores) {
  if (shape.rows == 0) return;
  softmax_runner().launch(problem_of(shape, scores != nullptr),
                          std::array<const void*, 4>{logits, scores, values, indices}, stream);
}

Choice prepare_softmax_topn(const SoftmaxTopnShape& shape, bool with_scores) {
  return softmax_runner().prepare(problem_of(shape, with_scores));
}

}  // namespace foretune
