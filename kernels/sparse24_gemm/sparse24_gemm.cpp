#include <array>

#include "foretune/runner.hpp"
#include "kernels/launch/alignment.hpp"
#include "kernels/sparse24_gemm/packed_plates.hpp"

namespace foretune {
namespace {

const Runner& sparse24_runner() {
  static const Runner& instance = Runner::builtin("sparse24_gemm");
  return instance;
}

class GemmProblem {
 public:
  GemmProblem(const Sparse24Weights& weights, std::int64_t m, WeightSide side, std::int64_t alignment)
      : all_{{{"m", m},
              {"n", weights.outputs()},
              {"k", weights.inputs()},
              {"side", std::string_view(side == WeightSide::right ? "right" : "left")},
              {"alignment", alignment},
              {"dtype", to_string(weights.dtype())}}},
        count_(all_.size() - (weights.dtype() == DataType::fp16 ? 1 : 0)) {}

  // The type is left to its default where it can be, since a model that was trained without that field refuses it.
  std::span<const Field> fields() const { return std::span(all_).first(count_); }

 private:
  std::array<Field, 6> all_;
  std::size_t count_;
};

}  // namespace

Sparse24Weights::Sparse24Weights(const Sparse24Matrix& matrix, DataType dtype)
    : plates_(std::make_shared<PackedPlates>(matrix, dtype)) {}

Sparse24Weights Sparse24Weights::from_device(const void* dense, std::int64_t rows, std::int64_t cols, Stream stream,
                                             DataType dtype) {
  Sparse24Weights weights;
  weights.plates_ = std::make_shared<PackedPlates>(dense, FilterSizes{rows, 1, 1, cols}, dtype, stream);
  return weights;
}

std::int64_t Sparse24Weights::outputs() const { return plates_->sizes().outputs; }
std::int64_t Sparse24Weights::inputs() const { return plates_->sizes().channels; }
DataType Sparse24Weights::dtype() const { return plates_->dtype(); }

void Sparse24Weights::to_dense(void* dense, Stream stream) const { plates_->expand(dense, stream); }

Choice Sparse24Weights::prepare(std::int64_t m, WeightSide side) const {
  return sparse24_runner().prepare(GemmProblem(*this, m, side, 16).fields());
}

void sparse24_gemm(const void* input, const Sparse24Weights& weights, void* output, std::int64_t m, Stream stream,
                   WeightSide side) {
  if (m == 0) return;
  const std::array<const void*, 3> buffers = {weights.plates_->pointer(), input, output};
  sparse24_runner().launch(GemmProblem(weights, m, side, common_alignment(buffers)).fields(), buffers, stream);
}

}  // namespace foretune
