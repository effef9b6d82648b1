#include "kernels/sparse24_gemm/packed_plates.hpp"

#include <array>

#include "kernels/launch/alignment.hpp"
#include "kernels/launch/elements.hpp"
#include "kernels/launch/helpers.hpp"
#include "kernels/sparse24_gemm/matrix.hpp"
#include "predictor/base/bytes.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

constexpr std::string_view compress_source = "kernels/sparse24_gemm/compress.cu";
constexpr std::int64_t plate_bytes = 4608;
constexpr std::uint32_t plate_threads = 128;

// As in compress.cu.
struct FilterShape {
  int outputs, taps_down, taps_across, channels, row_plates;

  std::int64_t plates() const { return std::int64_t{4} * ((outputs + 255) / 256) * row_plates; }
};

FilterShape shape_of(const FilterSizes& sizes) {
  const std::int64_t row_plates = (sizes.taps_down * sizes.taps_across * ((sizes.channels + 63) / 64) + 3) / 4 * 4;
  return {static_cast<int>(sizes.outputs), static_cast<int>(sizes.taps_down), static_cast<int>(sizes.taps_across),
          static_cast<int>(sizes.channels), static_cast<int>(row_plates)};
}

DataType checked(DataType dtype) {
  if (dtype == DataType::fp32) throw InputError("2:4 weights are fp16 or bf16, not fp32");
  return dtype;
}

}  // namespace

PackedPlates::PackedPlates(const Sparse24Matrix& matrix, DataType dtype)
    : sizes_{matrix.rows, 1, 1, matrix.cols}, dtype_(checked(dtype)) {
  check_sparse24(matrix);
  current_context();
  std::string values(2 * matrix.values.size(), '\0');
  store_elements(element_type_of(dtype), matrix.values, values.data());
  pack(to_device(values), to_device(bytes_of(matrix.metadata)), nullptr);
}

PackedPlates::PackedPlates(const void* dense, const FilterSizes& sizes, DataType dtype, Stream stream)
    : sizes_(sizes), dtype_(checked(dtype)) {
  check_sparse24_size(sizes.outputs, sizes.channels);
  if (dense == nullptr) throw InputError("the dense weights are null");
  const std::int64_t taps = sizes.taps_down * sizes.taps_across;
  const std::int64_t groups = sizes.outputs * taps * groups_in_row(sizes.channels);
  const Function& compress = helper_kernel(compress_source, "sparse24_compress");
  const DeviceMemory values(4 * groups);
  const DeviceMemory metadata(groups);
  const DeviceMemory offender = to_device(std::string(8, '\xFF'), stream);
  compress.launch(covering(groups), stream, dense, values.address(), metadata.address(), offender.address(),
                  sizes.outputs * taps, static_cast<int>(sizes.channels));
  const std::int64_t position = vector_from_bytes<std::int64_t>(download(offender.address(), 8, stream)).front();
  if (position >= 0) refuse_third_non_zero(position / (taps * sizes.channels), position % (taps * sizes.channels));
  pack(values, metadata, stream);
}

void PackedPlates::pack(const DeviceMemory& values, const DeviceMemory& metadata, Stream stream) {
  const FilterShape shape = shape_of(sizes_);
  memory_ = DeviceMemory(plate_bytes * shape.plates());
  helper_kernel(compress_source, "sparse24_pack")
      .launch(covering(shape.plates() * plate_threads, plate_threads), stream, values.address(), metadata.address(),
              memory_.address(), shape);
  check(cuda().cuStreamSynchronize(stream), "packing the weights");
}

void PackedPlates::expand(void* dense, Stream stream) const {
  if (dense == nullptr) throw InputError("the place for the dense weights is null");
  const FilterShape shape = shape_of(sizes_);
  const int is_wide = sizes_.channels % 4 == 0 && common_alignment(std::array<const void*, 1>{dense}) >= 8 ? 1 : 0;
  helper_kernel(compress_source, "sparse24_expand")
      .launch(covering(shape.plates() * plate_threads, plate_threads), stream, memory_.address(), dense, is_wide,
              shape);
}

}  // namespace foretune
