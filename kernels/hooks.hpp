// Calls the C++ functions that a spec names.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "foretune/hook.hpp"
#include "kernels/kernel.hpp"
#include "predictor/spec/evaluator.hpp"

namespace foretune {

/// Host copies of buffers, by position among the spec's arguments.
using HostBuffers = std::map<std::size_t, std::string>;

/// Runs a preparer or a reference. A buffer that it asks for and `buffers` lacks is added, as `fetch` returns it.
void call_hook(const Kernel& kernel, const std::string& name, const Evaluator& evaluator, const std::string& operand,
               std::uint64_t seed, HostBuffers& buffers, const std::function<std::string(std::size_t)>& fetch);

struct Sample {
  Record fields;
  std::string operand;
};
Sample call_sampler(const Kernel& kernel, std::uint64_t seed);

/// foretune's own hooks.
void conv2d_layers(Hook& hook);
void prepare_csr(Hook& hook);

}  // namespace foretune
