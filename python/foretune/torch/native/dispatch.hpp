// What the native kernels of foretune's own operators share. Each stands before a kernel in Python, which is
// registered under an alias key, and which it calls for whatever is not the common case.
#pragma once

#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include <algorithm>
#include <string>

// Their header includes all of ATen, which doubles the time to compile.
namespace at::autocast {
TORCH_API ScalarType get_autocast_dtype(DeviceType device_type);
TORCH_API Tensor cached_cast(ScalarType to_type, const Tensor& arg, DeviceType device_type);
}  // namespace at::autocast

namespace foretune::python {

using at::Tensor;
using c10::DispatchKey;
using c10::DispatchKeySet;
using c10::OperatorHandle;
using torch::jit::Stack;

/// Registers a kernel for as long as the process lives. `key` is a name such as "AutogradCUDA".
inline void register_kernel(const char* space, const char* name, const std::string& key, torch::CppFunction kernel) {
  // PyTorch warns of a kernel that replaces another, which is the purpose here.
  struct Silence : c10::WarningHandler {
    void process(const c10::Warning& /*warning*/) override {}
  } silence;
  const c10::WarningUtils::WarningHandlerGuard guard(&silence);
  (new torch::Library(torch::Library::IMPL, space, c10::parseDispatchKey(key), __FILE__, __LINE__))
      ->impl(name, std::move(kernel));
}

inline c10::ArrayRef<c10::IValue> arguments_of(const OperatorHandle& op, const Stack* stack) {
  return torch::jit::last(*stack, op.schema().arguments().size());
}

enum class Derivative : std::uint8_t { none, plain_gradient, other };

inline Derivative derivative_wanted(const OperatorHandle& op, DispatchKeySet keys, const Stack* stack) {
  if (keys.has(DispatchKey::FuncTorchDynamicLayerBackMode)) return Derivative::other;
  bool needs_gradient = false;
  for (const c10::IValue& argument : arguments_of(op, stack)) {
    if (!argument.isTensor() || !argument.toTensor().defined()) continue;
    if (argument.toTensor()._fw_grad(0).defined()) return Derivative::other;
    needs_gradient = needs_gradient || argument.toTensor().requires_grad();
  }
  if (!needs_gradient || !c10::GradMode::is_enabled()) return Derivative::none;
  const bool is_traced = keys.has(DispatchKey::Python) || keys.has(DispatchKey::Functionalize);
  return is_traced ? Derivative::other : Derivative::plain_gradient;
}

inline void below_autograd(const OperatorHandle& op, DispatchKeySet keys, Stack* stack) {
  const at::AutoDispatchBelowAutograd guard;
  op.redispatchBoxed(keys & c10::after_autograd_keyset, stack);
}

/// An Autograd kernel that leaves every derivative to Python.
inline void differentiate_in_python(const OperatorHandle& op, DispatchKeySet keys, Stack* stack) {
  if (derivative_wanted(op, keys, stack) == Derivative::none) return below_autograd(op, keys, stack);
  op.callBoxedForDispatchKey(DispatchKey::Autograd, *stack);
}

/// An Autocast kernel that lowers the precision of the first `Count` arguments.
template <std::size_t Count>
void autocast_first(const OperatorHandle& op, DispatchKeySet keys, Stack* stack) {
  const c10::impl::ExcludeDispatchKeyGuard guard(c10::autocast_dispatch_keyset);
  const at::DeviceType device = keys.has(DispatchKey::AutocastCUDA) ? at::kCUDA : at::kCPU;
  const auto first = stack->end() - static_cast<std::ptrdiff_t>(op.schema().arguments().size());
  std::for_each_n(first, Count, [&](c10::IValue& argument) {
    if (argument.isTensor())
      argument = at::autocast::cached_cast(at::autocast::get_autocast_dtype(device), argument.toTensor(), device);
  });
  op.callBoxed(stack);
}

inline Tensor optional_tensor(const c10::IValue& argument) {
  return argument.isTensor() ? argument.toTensor() : Tensor();
}

}  // namespace foretune::python
