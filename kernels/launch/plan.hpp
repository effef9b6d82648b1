#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kernels/launch/function.hpp"
#include "kernels/launch/tensor_map.hpp"
#include "kernels/launch/variables.hpp"

namespace foretune {

/// The launches of one problem and configuration, with everything evaluated but the buffers' addresses.
class Plan {
 public:
  static constexpr std::size_t max_arguments = 128;
  static constexpr std::size_t max_tensor_maps = 8;

  /// `launches` are the spec's own or its reference's. Throws CompileError. `functions` must outlive the plan.
  Plan(const Kernel& kernel, const Evaluator& evaluator, const std::vector<LaunchSpec>& launches, Functions& functions);

  /// `addresses` has one entry for each of the spec's arguments; only those of buffers are read.
  void launch(std::span<const CUdeviceptr> addresses, CUstream stream) const;
  std::vector<Resources> resources() const;

 private:
  struct Input {
    /// The buffer whose address is passed or mapped. Without one, the parameter is `bytes`.
    std::optional<std::size_t> buffer;
    std::optional<TensorMapRecipe> map;
    std::string bytes;
  };
  struct Step {
    const Function* function;
    Launch geometry;
    bool overlaps;
    std::vector<Input> inputs;
    Variables variables;
  };

  static Input input_of(std::size_t index, const Evaluator& evaluator);

  std::vector<Step> steps_;
};

}  // namespace foretune
