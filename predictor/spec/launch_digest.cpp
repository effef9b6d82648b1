#include "predictor/spec/launch_digest.hpp"

#include "predictor/base/hash.hpp"

namespace foretune {
namespace {

void add_argument(const Argument& argument, const Evaluator& evaluator, Hash& hash) {
  const auto add = [&](Node node) { hash.add(static_cast<std::uint64_t>(evaluator.slots()[node])); };
  if (const BufferArgument* buffer = argument.buffer()) {
    hash.add(static_cast<std::uint64_t>(buffer->role));
    add(buffer->type);
    add(buffer->size);
  } else if (const ValueArgument* value = argument.value()) {
    for (const Scalar& scalar : value->members) {
      hash.add(static_cast<std::uint64_t>(scalar.type)).add(scalar.is_divisor ? 1 : 0);
      add(scalar.value);
    }
  } else if (const TensorMapArgument* map = argument.tensor_map(); evaluator.integer(map->when) != 0) {
    add_argument(evaluator.spec().arguments[map->buffer], evaluator, hash);
    for (const auto* nodes : {&map->shape, &map->strides, &map->box, &map->steps, &map->lower, &map->upper}) {
      for (const Node node : *nodes) add(node);
    }
    for (const Node node : {map->offset, map->swizzle_bytes, map->l2_promotion_bytes}) add(node);
  }
}

}  // namespace

std::uint64_t launch_digest(const Evaluator& evaluator) {
  const Spec& spec = evaluator.spec();
  Hash hash;
  for (const Launch& launch : evaluator.launches()) {
    const LaunchSpec& declared = spec.launches[launch.index];
    hash.add(declared.function).add(launch.shared_bytes).add(evaluator.integer(declared.overlaps) != 0 ? 1 : 0);
    for (const Dim3& dims : {launch.grid, launch.block, launch.cluster}) hash.add(dims.x).add(dims.y).add(dims.z);
    for (const std::size_t index : declared.arguments) add_argument(spec.arguments[index], evaluator, hash);
  }
  return hash.value();
}

}  // namespace foretune
