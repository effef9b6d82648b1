#include "foretune/runner.hpp"
#include "kernels/launch/alignment.hpp"
#include "kernels/launch/elements.hpp"
#include "kernels/launch/helpers.hpp"
#include "kernels/sparse24_gemm/matrix.hpp"
#include "predictor/base/bytes.hpp"

namespace foretune {
namespace {

constexpr std::string_view compress_source = "kernels/sparse24_gemm/compress.cu";
constexpr std::int64_t plate_bytes = 4608;

const Runner& sparse24_runner() {
  static const Runner& instance = Runner::builtin("sparse24_gemm");
  return instance;
}

auto problem_of(const Sparse24Weights& weights, std::int64_t m, WeightSide side, std::int64_t alignment) {
  return std::to_array<Field>({{"m", m},
                               {"n", weights.outputs()},
                               {"k", weights.inputs()},
                               {"side", std::string_view(side == WeightSide::right ? "right" : "left")},
                               {"alignment", alignment}});
}

}  // namespace

Sparse24Weights::Sparse24Weights(std::int64_t rows, std::int64_t cols) : outputs_(rows), inputs_(cols) {
  check_sparse24_size(rows, cols);
}

Sparse24Weights::Sparse24Weights(const Sparse24Matrix& matrix) : Sparse24Weights(matrix.rows, matrix.cols) {
  check_sparse24(matrix);
  current_context();
  std::string values(2 * matrix.values.size(), '\0');
  store_elements(ElementType::fp16, matrix.values, values.data());
  pack(to_device(values), to_device(bytes_of(matrix.metadata)), nullptr);
}

Sparse24Weights Sparse24Weights::from_device(const void* dense, std::int64_t rows, std::int64_t cols, Stream stream) {
  Sparse24Weights weights(rows, cols);
  const Function& compress = helper_kernel(compress_source, "sparse24_compress");
  const std::int64_t groups = rows * groups_in_row(cols);
  const DeviceMemory values(4 * groups);
  const DeviceMemory metadata(groups);
  const DeviceMemory offender = to_device(std::string(8, '\xFF'), stream);
  compress.launch(covering(groups), stream, dense, values.address(), metadata.address(), offender.address(),
                  static_cast<int>(rows), static_cast<int>(cols));
  const std::int64_t position = vector_from_bytes<std::int64_t>(download(offender.address(), 8, stream)).front();
  if (position >= 0) refuse_third_non_zero(position / cols, position % cols);
  weights.pack(values, metadata, stream);
  return weights;
}

void Sparse24Weights::pack(const DeviceMemory& values, const DeviceMemory& metadata, Stream stream) {
  const auto plates_along = [](std::int64_t size) { return static_cast<int>(4 * ((size + 255) / 256)); };
  const std::int64_t bytes = plate_bytes * plates_along(outputs_) * plates_along(inputs_);
  plates_ = std::make_shared<DeviceMemory>(bytes);
  const std::array<int, 4> shape = {0, static_cast<int>(outputs_), static_cast<int>(inputs_), plates_along(inputs_)};
  helper_kernel(compress_source, "sparse24_pack")
      .launch(covering(bytes / 4), stream, values.address(), metadata.address(), plates_->address(), shape);
  check(cuda().cuStreamSynchronize(stream), "packing the weights");
}

Choice Sparse24Weights::prepare(std::int64_t m, WeightSide side) const {
  return sparse24_runner().prepare(problem_of(*this, m, side, 16));
}

void sparse24_gemm(const void* input, const Sparse24Weights& weights, void* output, std::int64_t m, Stream stream,
                   WeightSide side) {
  if (m == 0) return;
  const std::array<const void*, 3> buffers = {weights.plates_->pointer(), input, output};
  sparse24_runner().launch(problem_of(weights, m, side, common_alignment(buffers)), buffers, stream);
}

}  // namespace foretune
