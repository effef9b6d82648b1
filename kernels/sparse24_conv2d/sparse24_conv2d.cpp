#include <algorithm>
#include <array>

#include "foretune/error.hpp"
#include "foretune/runner.hpp"
#include "foretune/sparse24_conv2d.hpp"
#include "kernels/conv2d/fields.hpp"
#include "kernels/launch/alignment.hpp"
#include "kernels/sparse24_gemm/packed_plates.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

const Runner& runner() {
  static const Runner& instance = Runner::builtin("sparse24_conv2d");
  return instance;
}

std::string describe(const FilterSizes& sizes, DataType dtype) {
  return concat('[', sizes.outputs, "][", sizes.taps_down, "][", sizes.taps_across, "][", sizes.channels, "] in ",
                to_string(dtype));
}

FilterSizes filter_sizes(const Conv2dShape& shape) {
  constexpr std::int64_t max_size = (1 << 22) - 1;
  if (shape.groups != 1) throw InputError(concat("2:4 filters have one group, not ", shape.groups));
  const FilterSizes sizes{shape.k, shape.r, shape.s, shape.c};
  if (std::min({shape.k, shape.r, shape.s, shape.c}) < 1 || shape.k > max_size ||
      shape.c > max_size / shape.r / shape.s)
    throw InputError(concat("the filters are ", describe(sizes, shape.dtype),
                            "; their number and their size must be from 1 to ", with_commas(max_size)));
  return sizes;
}

auto problem_of(const PackedPlates& plates, const Conv2dShape& shape, const Conv2dEpilogue& epilogue,
                std::int64_t alignment) {
  if (const FilterSizes wanted = filter_sizes(shape); wanted != plates.sizes() || shape.dtype != plates.dtype())
    throw InputError(concat("the filters are ", describe(plates.sizes(), plates.dtype()), ", but the shape needs ",
                            describe(wanted, shape.dtype)));
  return size_fields<Field>(shape, Field{"dtype", to_string(shape.dtype)}, Field{"bias", epilogue.bias != nullptr},
                            Field{"residual", epilogue.residual != nullptr}, Field{"relu", epilogue.relu},
                            Field{"alignment", alignment});
}

}  // namespace

Sparse24Filters::Sparse24Filters(const void* dense, const Conv2dShape& shape, Stream stream)
    : plates_(std::make_shared<PackedPlates>(dense, filter_sizes(shape), shape.dtype, stream)) {}

void Sparse24Filters::to_dense(void* dense, Stream stream) const { plates_->expand(dense, stream); }

Choice Sparse24Filters::prepare(const Conv2dShape& shape, const Conv2dEpilogue& epilogue) const {
  return runner().prepare(problem_of(*plates_, shape, epilogue, 16));
}

void sparse24_conv2d(const void* input, const Sparse24Filters& filters, void* output, const Conv2dShape& shape,
                     Stream stream, const Conv2dEpilogue& epilogue) {
  if (shape.n == 0) return;
  const std::array<const void*, 5> buffers = {filters.plates_->pointer(), input, output, epilogue.bias,
                                              epilogue.residual};
  runner().launch(problem_of(*filters.plates_, shape, epilogue, common_alignment(buffers)), buffers, stream);
}

}  // namespace foretune
