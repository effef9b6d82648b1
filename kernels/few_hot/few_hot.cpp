#include "foretune/few_hot.hpp"

#include <array>

#include "foretune/error.hpp"
#include "foretune/runner.hpp"
#include "kernels/launch/alignment.hpp"
#include "kernels/sparse/pattern.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

const Runner& few_hot_runner() {
  static const Runner& instance = Runner::builtin("few_hot");
  return instance;
}

auto problem_of(const FewHotShape& shape, bool weighted, std::int64_t alignment) {
  return std::to_array<Field>({{"rows", shape.rows},
                               {"entries", shape.entries},
                               {"table_rows", shape.table_rows},
                               {"width", shape.width},
                               {"dtype", to_string(shape.dtype)},
                               {"weighted", weighted},
                               {"zipf", shape.zipf},
                               {"alignment", alignment}});
}

}  // namespace

void few_hot(const void* table, const std::int32_t* offsets, const std::int32_t* indices, const void* weights,
             void* output, const FewHotShape& shape, Stream stream) {
  if (shape.rows == 0) return;
  few_hot_runner().launch(
      problem_of(shape, weights != nullptr, common_alignment(std::array<const void*, 2>{table, output})),
      std::array<const void*, 5>{table, offsets, indices, weights, output}, stream);
}

void check_few_hot(std::span<const std::int32_t> offsets, std::span<const std::int32_t> indices,
                   const FewHotShape& shape) {
  if (std::ssize(indices) != shape.entries)
    throw InputError(concat("there are ", indices.size(), " indices, not ", shape.entries));
  check_pattern(shape.rows, shape.table_rows, offsets, indices);
}

Choice prepare_few_hot(const FewHotShape& shape, bool weighted) {
  return few_hot_runner().prepare(problem_of(shape, weighted, 16));
}

}  // namespace foretune
