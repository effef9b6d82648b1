// Calls the C++ functions that a spec names.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "foretune/hook.hpp"
#include "kernels/kernel.hpp"
#include "predictor/spec/evaluator.hpp"

namespace foretune {

/// Host copies of buffers, by position among the spec's arguments.
using HostBuffers = std::map<std::size_t, std::string>;

using FetchBuffer = std::function<std::string(std::size_t)>;

struct Operand {
  std::string name;
  std::string bytes;
};

using HookFunction = void(Hook&);
struct NamedHook {
  std::string_view name;
  HookFunction* function;
};

/// The functions that the built-in kernels' specs name, and `csr`. Any spec can name them. The build writes the list.
std::span<const NamedHook> own_hooks();

/// One of foretune's own, or of the spec's library. Throws InputError.
HookFunction* find_hook(const Kernel& kernel, const std::string& name);

/// Runs a preparer or a reference. A buffer that it asks for and `buffers` lacks is added, as `fetch` returns it.
void call_hook(const std::function<HookFunction>& function, const Evaluator& evaluator, const Operand& operand,
               std::uint64_t seed, HostBuffers& buffers, const FetchBuffer& fetch);

Record call_sampler(const Kernel& kernel, std::uint64_t seed);
/// `given`, and the fields that describe the operand.
Record call_describer(const Kernel& kernel, const Operand& operand, Record given);

}  // namespace foretune
