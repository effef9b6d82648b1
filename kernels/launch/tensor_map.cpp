#include "kernels/launch/tensor_map.hpp"

#include <algorithm>

#include "predictor/base/text.hpp"

namespace foretune {
namespace {

CUtensorMapDataType data_type(ElementType type) {
  switch (type) {
    case ElementType::fp16: return CU_TENSOR_MAP_DATA_TYPE_FLOAT16;
    case ElementType::bf16: return CU_TENSOR_MAP_DATA_TYPE_BFLOAT16;
    case ElementType::fp32: return CU_TENSOR_MAP_DATA_TYPE_FLOAT32;
    case ElementType::fp64: return CU_TENSOR_MAP_DATA_TYPE_FLOAT64;
    case ElementType::int32: return CU_TENSOR_MAP_DATA_TYPE_INT32;
    case ElementType::uint32: return CU_TENSOR_MAP_DATA_TYPE_UINT32;
    case ElementType::int64: return CU_TENSOR_MAP_DATA_TYPE_INT64;
    case ElementType::uint64: return CU_TENSOR_MAP_DATA_TYPE_UINT64;
    default: return size_of(type) == 1 ? CU_TENSOR_MAP_DATA_TYPE_UINT8 : CU_TENSOR_MAP_DATA_TYPE_UINT16;
  }
}

// CUDA numbers both swizzles and promotions 0 to 3: none, then three sizes that double.
int size_code(std::int64_t bytes, std::int64_t smallest, const std::string& what) {
  for (int code = 0; code < 4; ++code) {
    if (bytes == (code == 0 ? 0 : smallest << (code - 1))) return code;
  }
  throw InputError(concat(what, " is ", bytes, "; it must be 0, ", smallest, ", ", 2 * smallest, " or ", 4 * smallest));
}

template <typename T, std::size_t Size>
void evaluate_all(const std::vector<Node>& nodes, const Evaluator& evaluator, std::int64_t scale,
                  std::array<T, Size>& out) {
  out = {};
  std::transform(nodes.begin(), nodes.end(), out.begin(),
                 [&](Node node) { return static_cast<T>(evaluator.integer(node) * scale); });
}

}  // namespace

TensorMapRecipe::TensorMapRecipe(const Argument& argument, const Evaluator& evaluator)
    : action_("encoding the tensor map " + argument.name) {
  const TensorMapArgument& map = *argument.tensor_map();
  const ElementType type = evaluator.element_type(evaluator.spec().arguments[map.buffer].buffer()->type);
  const auto element_bytes = static_cast<std::int64_t>(size_of(type));
  type_ = data_type(type);
  rank_ = static_cast<cuuint32_t>(map.shape.size());
  is_im2col_ = !map.lower.empty();
  offset_bytes_ = evaluator.integer(map.offset) * element_bytes;
  evaluate_all(map.shape, evaluator, 1, shape_);
  evaluate_all(map.strides, evaluator, element_bytes, stride_bytes_);
  evaluate_all(map.box, evaluator, 1, box_);
  evaluate_all(map.steps, evaluator, 1, steps_);
  evaluate_all(map.lower, evaluator, 1, lower_);
  evaluate_all(map.upper, evaluator, 1, upper_);
  swizzle_ = static_cast<CUtensorMapSwizzle>(
      size_code(evaluator.integer(map.swizzle_bytes), 32, argument.name + ".swizzle_bytes"));
  promotion_ = static_cast<CUtensorMapL2promotion>(
      size_code(evaluator.integer(map.l2_promotion_bytes), 64, argument.name + ".l2_promotion_bytes"));
}

void TensorMapRecipe::encode(CUdeviceptr buffer, CUtensorMap& map) const {
  void* start = reinterpret_cast<void*>(buffer + offset_bytes_);  // NOLINT(performance-no-int-to-ptr)
  check(is_im2col_ ? cuda().cuTensorMapEncodeIm2col(&map, type_, rank_, start, shape_.data(), stride_bytes_.data(),
                                                    lower_.data(), upper_.data(), box_[0], box_[1], steps_.data(),
                                                    CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle_, promotion_,
                                                    CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE)
                   : cuda().cuTensorMapEncodeTiled(&map, type_, rank_, start, shape_.data(), stride_bytes_.data(),
                                                   box_.data(), steps_.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle_,
                                                   promotion_, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
        action_);
}

}  // namespace foretune
