#include "kernels/launch/plan.hpp"

#include <algorithm>

#include "kernels/launch/parameters.hpp"
#include "predictor/base/text.hpp"

namespace foretune {

Plan::Input Plan::input_of(std::size_t index, const Evaluator& evaluator) {
  const Argument& argument = evaluator.spec().arguments[index];
  if (const ValueArgument* value = argument.value()) return {{}, {}, pack_value(*value, evaluator)};
  if (const TensorMapArgument* map = argument.tensor_map()) {
    if (evaluator.integer(map->when) == 0) return {{}, {}, std::string(sizeof(CUtensorMap), '\0')};
    return {map->buffer, TensorMapRecipe(argument, evaluator), {}};
  }
  return buffer_bytes(argument, evaluator) > 0 ? Input{index, {}, {}}
                                               : Input{{}, {}, std::string(sizeof(CUdeviceptr), '\0')};
}

Plan::Plan(const Kernel& kernel, const Evaluator& evaluator, const std::vector<LaunchSpec>& launches,
           Functions& functions) {
  for (const Launch& geometry : evaluator.launches(launches)) {
    const LaunchSpec& launch = launches[geometry.index];
    const Function& function = functions.get(kernel.sources.at(launch.source), unit_of(kernel, evaluator, launch));
    check_parameters(launch, function.facts(), evaluator);
    const bool overlaps =
        evaluator.integer(launch.overlaps) != 0 && functions.device().architecture >= 90 && !steps_.empty();
    Step& step = steps_.emplace_back(Step{&function, geometry, overlaps, {}, Variables(function, evaluator)});
    for (const std::size_t index : launch.arguments) step.inputs.push_back(input_of(index, evaluator));
    const auto maps =
        std::count_if(step.inputs.begin(), step.inputs.end(), [](const Input& input) { return input.map.has_value(); });
    if (step.inputs.size() > max_arguments || static_cast<std::size_t>(maps) > max_tensor_maps) {
      throw InputError(concat(launch.function, ": a launch may have at most ", max_arguments, " arguments, ",
                              max_tensor_maps, " of them tensor maps"));
    }
  }
}

void Plan::launch(std::span<const CUdeviceptr> addresses, CUstream stream) const {
  std::array<const void*, max_arguments> parameters;
  std::array<CUtensorMap, max_tensor_maps> maps;
  for (const Step& step : steps_) {
    std::size_t count = 0;
    std::size_t map_count = 0;
    for (const Input& input : step.inputs) {
      if (input.map) {
        input.map->encode(addresses[*input.buffer], maps[map_count]);
        parameters[count++] = &maps[map_count++];
      } else {
        parameters[count++] = input.buffer ? static_cast<const void*>(&addresses[*input.buffer]) : input.bytes.data();
      }
    }
    step.variables.copy_in(addresses, stream);
    step.function->launch_packed(step.geometry, step.overlaps, const_cast<void**>(parameters.data()), stream);
    step.variables.copy_out(addresses, stream);
  }
}

std::vector<Resources> Plan::resources() const {
  std::vector<Resources> all;
  for (const Step& step : steps_)
    all.push_back({step.geometry.index, step.function->facts().registers, step.function->facts().static_shared_bytes});
  return all;
}

}  // namespace foretune
