// Stands in PyTorch's dispatcher below autograd, autocast and every transform, and offers each convolution to the
// library. What the library declines goes to the function that PyTorch would have called.
#include <ATen/Context.h>
#include <ATen/ops/_convolution_compositeexplicitautograd_dispatch.h>
#include <ATen/ops/add.h>
#include <ATen/ops/convolution_backward_compositeexplicitautograd_dispatch.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/silu.h>
#include <c10/core/DeviceGuard.h>

#include <atomic>

#include "dispatch.hpp"
#include "geometry.hpp"

namespace foretune::python {
namespace {

namespace pytorchs = at::compositeexplicitautograd;

constexpr at::MemoryFormat channels_last = at::MemoryFormat::ChannelsLast;

Library library;
std::atomic<bool> is_enabled = false;

// The flags of `aten::_convolution`.
struct Flags {
  bool benchmark, deterministic, cudnn_enabled, allow_tf32;

  // TF32 is left out: the way to read it changes between releases, and it concerns only fp32.
  static Flags current() {
    const at::Context& context = at::globalContext();
    return {context.benchmarkCuDNN(), context.deterministicCuDNN() || context.deterministicAlgorithms(),
            context.userEnabledCuDNN(), false};
  }
};

struct Epilogue {
  Tensor bias = {};
  Tensor residual = {};
  Activation activation = Activation::none;
  /// Whether the residual is added as by `+=`, which keeps the convolution's type.
  bool adds_in_place = false;

  Tensor applied_to(Tensor result) const {
    if (bias.defined()) result.add_(bias.view({-1, 1, 1}));
    if (residual.defined())
      result = adds_in_place || fits(result.sizes(), result) ? result.add_(residual) : at::add(result, residual);
    switch (activation) {
      case Activation::relu: return result.relu_();
      case Activation::relu6: return result.clamp_(0, 6);
      case Activation::silu: return at::silu_(result);
      case Activation::gelu: return at::gelu_(result);
      default: return result;
    }
  }

  // Whether the residual neither broadcasts nor promotes.
  bool fits(at::IntArrayRef sizes, const Tensor& like) const {
    return !residual.defined() || (residual.sizes() == sizes && is_like(residual, like));
  }
};

struct Outcome {
  Answer answer;
  /// Undefined if the library declined.
  Tensor result = {};
};

// A tensor that has to be copied will be aligned.
std::uintptr_t address_bits(const Tensor& tensor, at::MemoryFormat format) {
  return tensor.defined() && tensor.is_contiguous(format) ? reinterpret_cast<std::uintptr_t>(tensor.const_data_ptr())
                                                          : 0;
}

Outcome offer(Convolution convolution, const Flags& flags, const Tensor& source, const Tensor& factor,
              at::IntArrayRef result_sizes, const Epilogue& epilogue = {}) {
  if (convolution.obstacle == Obstacle::none && !flags.cudnn_enabled) convolution.obstacle = Obstacle::cudnn_is_off;
  convolution.is_deterministic = flags.deterministic;
  convolution.has_bias = epilogue.bias.defined();
  convolution.has_residual = epilogue.residual.defined();
  convolution.activation = epilogue.activation;
  const auto gpu = static_cast<int>(source.get_device());
  void* stream = nullptr;
  if (convolution.obstacle == Obstacle::none) {
    const std::uintptr_t bits = 16 | address_bits(source, channels_last) | address_bits(factor, channels_last) |
                                address_bits(epilogue.bias, at::MemoryFormat::Contiguous) |
                                address_bits(epilogue.residual, channels_last);
    convolution.alignment = static_cast<std::int64_t>(bits & (0 - bits));
    TORCH_CHECK(library.current_stream(gpu, &stream) == 0, "PyTorch has no current stream for GPU ", gpu);
  }
  const char* warning = nullptr;
  const Answer answer = library.offer(&convolution, gpu, stream, &warning);
  if (warning != nullptr) TORCH_WARN(warning);
  if (answer != Answer::taken && answer != Answer::taken_bare) return {answer};

  const auto if_fused = [&](const Tensor& tensor, at::MemoryFormat format) {
    return answer == Answer::taken && tensor.defined() ? tensor.contiguous(format) : Tensor();
  };
  std::array<Tensor, 5> tensors = {source.contiguous(channels_last), factor.contiguous(channels_last),
                                   at::empty(result_sizes, source.options(), channels_last),
                                   if_fused(epilogue.bias, at::MemoryFormat::Contiguous),
                                   if_fused(epilogue.residual, channels_last)};
  std::array<const void*, 5> buffers{};
  for (std::size_t i = 0; i < tensors.size(); ++i)
    buffers[i] = tensors[i].defined() ? tensors[i].const_data_ptr() : nullptr;
  if (!library.launch(buffers.data(), gpu, stream)) return {Answer::declined};
  return {answer, answer == Answer::taken ? std::move(tensors[2]) : epilogue.applied_to(tensors[2])};
}

// `fuse` turns linear layers into such convolutions. cuBLAS adds their bias as it multiplies, and cuDNN does not.
bool is_fused_linear(const Convolution& o, const Tensor& input, const Epilogue& epilogue) {
  const bool is_pointwise = o.r * o.s * o.stride_h * o.stride_w * o.groups == 1 && o.pad_h + o.pad_w == 0;
  return o.obstacle == Obstacle::none && is_pointwise && o.direction == Direction::forward &&
         input.is_contiguous(channels_last) && epilogue.bias.defined() &&
         (epilogue.residual.defined() || epilogue.activation != Activation::none);
}

Tensor convolve(const Tensor& input, const Tensor& weight, const Window& window, Flags flags, Epilogue epilogue) {
  auto [convolution, sizes] = geometry_of(input, weight, window);
  const Tensor& bias = epilogue.bias;
  if (convolution.obstacle == Obstacle::none && bias.defined() &&
      (bias.dim() != 1 || bias.size(0) != sizes[1] || !is_like(bias, input)))
    convolution.obstacle = Obstacle::unusual;
  const bool fuses_all = epilogue.fits(sizes, input);
  Outcome outcome = offer(convolution, flags, input, weight, sizes, fuses_all ? epilogue : Epilogue{bias});
  if (outcome.result.defined() && fuses_all) return std::move(outcome.result);
  if (!outcome.result.defined() && is_fused_linear(convolution, input, epilogue))
    outcome.result = at::linear(input.permute({0, 2, 3, 1}), weight.flatten(1), bias).permute({0, 3, 1, 2});
  if (!outcome.result.defined()) {
    // cuDNN's search would take longer than the binary that makes it needless.
    if (outcome.answer == Answer::declined_for_now) flags.benchmark = false;
    outcome.result = pytorchs::_convolution(input, weight, bias, window.stride, window.padding, window.dilation,
                                            window.is_transposed, window.output_padding, window.groups, flags.benchmark,
                                            flags.deterministic, flags.cudnn_enabled, flags.allow_tf32);
  }
  epilogue.bias.reset();
  return epilogue.applied_to(std::move(outcome.result));
}

Window window_of(c10::SymIntArrayRef stride, c10::SymIntArrayRef padding, c10::SymIntArrayRef dilation, bool transposed,
                 c10::SymIntArrayRef output_padding, const c10::SymInt& groups) {
  return {C10_AS_INTARRAYREF_SLOW(stride),         C10_AS_INTARRAYREF_SLOW(padding),
          C10_AS_INTARRAYREF_SLOW(dilation),       transposed,
          C10_AS_INTARRAYREF_SLOW(output_padding), groups.expect_int()};
}

// `aten::convolution` calls this, and so do traced and ahead-of-time compiled programs, which bypass that.
Tensor forward_kernel(const Tensor& input, const Tensor& weight, const std::optional<Tensor>& bias,
                      c10::SymIntArrayRef stride, c10::SymIntArrayRef padding, c10::SymIntArrayRef dilation,
                      bool transposed, c10::SymIntArrayRef output_padding, c10::SymInt groups, bool benchmark,
                      bool deterministic, bool cudnn_enabled, bool allow_tf32) {
  if (!is_enabled) {
    return pytorchs::_convolution_symint(input, weight, bias, stride, padding, dilation, transposed, output_padding,
                                         std::move(groups), benchmark, deterministic, cudnn_enabled, allow_tf32);
  }
  return convolve(input, weight, window_of(stride, padding, dilation, transposed, output_padding, groups),
                  {benchmark, deterministic, cudnn_enabled, allow_tf32}, {bias.value_or(Tensor())});
}

using Gradients = std::tuple<Tensor, Tensor, Tensor>;

// Those of the input and the weight, as far as they are wanted and the library takes them.
Gradients offer_gradients(const Tensor& gradient, const Tensor& input, const Tensor& weight, const Window& window,
                          std::array<bool, 3> wanted) {
  auto [convolution, sizes] = geometry_of(input, weight, window);
  if (convolution.obstacle == Obstacle::none &&
      (gradient.sizes() != at::IntArrayRef(sizes) || !is_like(gradient, input)))
    convolution.obstacle = Obstacle::unusual;
  const Flags flags = Flags::current();
  Gradients own;
  if (wanted[0]) {
    convolution.direction = window.is_transposed ? Direction::forward : Direction::backward_data;
    std::get<0>(own) = offer(convolution, flags, gradient, weight, input.sizes()).result;
  }
  if (wanted[1]) {
    convolution.direction = Direction::backward_weights;
    std::get<1>(own) = offer(convolution, flags, window.is_transposed ? gradient : input,
                             window.is_transposed ? input : gradient, weight.sizes())
                           .result;
  }
  return own;
}

Gradients backward_kernel(const Tensor& given, const Tensor& input, const Tensor& weight,
                          at::OptionalSymIntArrayRef bias_sizes, c10::SymIntArrayRef stride,
                          c10::SymIntArrayRef padding, c10::SymIntArrayRef dilation, bool transposed,
                          c10::SymIntArrayRef output_padding, c10::SymInt groups, std::array<bool, 3> wanted) {
  const c10::DeviceGuard guard(given.device());
  Tensor gradient = given;
  Gradients own;
  if (is_enabled) {
    const Window window = window_of(stride, padding, dilation, transposed, output_padding, groups);
    // One copy serves both gradients.
    if (given.dim() == 4 && geometry_of(input, weight, window).convolution.obstacle == Obstacle::none)
      gradient = given.contiguous(channels_last);
    own = offer_gradients(gradient, input, weight, window, wanted);
  }
  auto& [by_input, by_weight, by_bias] = own;
  const std::array<bool, 3> left = {wanted[0] && !by_input.defined(), wanted[1] && !by_weight.defined(), wanted[2]};
  if (left != wanted && !left[0] && !left[1]) {
    if (wanted[2]) by_bias = gradient.sum(at::IntArrayRef{0, 2, 3});
    return own;
  }
  Gradients rest = pytorchs::convolution_backward_symint(gradient, input, weight, bias_sizes, stride, padding, dilation,
                                                         transposed, output_padding, std::move(groups), left);
  if (by_input.defined()) std::get<0>(rest) = std::move(by_input);
  if (by_weight.defined()) std::get<1>(rest) = std::move(by_weight);
  return rest;
}

// `foretune::fused_conv2d`, which python/foretune/torch/_fused.py declares.
void fused_kernel(const OperatorHandle& op, Stack* stack) {
  constexpr std::array<std::string_view, 5> activations = {"none", "relu", "relu6", "silu", "gelu"};
  const c10::ArrayRef<c10::IValue> arguments = arguments_of(op, stack);
  const Tensor& input = arguments[0].toTensor();
  const at::DimVector numbers = arguments[4].toDimVector();
  const auto activation = static_cast<std::size_t>(
      std::find(activations.begin(), activations.end(), arguments[5].toStringRef()) - activations.begin());
  if (input.dim() != 4 || input.element_size() != 2 || (numbers.size() != 7 && numbers.size() != 9) ||
      activation == activations.size())
    return op.callBoxedForDispatchKey(DispatchKey::CompositeExplicitAutograd, *stack);

  constexpr std::array<std::int64_t, 2> zeros{};
  const at::IntArrayRef all = numbers;
  const bool transposed = all.size() == 9;
  const Window window{all.slice(2, 2),
                      all.slice(0, 2),
                      all.slice(4, 2),
                      transposed,
                      transposed ? all.slice(7, 2) : at::IntArrayRef(zeros),
                      all[6]};
  Tensor result = convolve(input, arguments[1].toTensor(), window, Flags::current(),
                           {optional_tensor(arguments[2]), optional_tensor(arguments[3]),
                            static_cast<Activation>(activation), arguments[6].toBool()});
  torch::jit::drop(*stack, arguments.size());
  stack->emplace_back(std::move(result));
}

}  // namespace

// `backend` is the name of a dispatch key, such as "CUDA".
extern "C" {

void foretune_connect(const Library* given) { library = *given; }

/// These kernels have no state, and the signatures of those that they replace, so other threads may be calling.
void foretune_take_convolutions(const char* backend) {
  register_kernel("aten", "_convolution", backend, torch::CppFunction(TORCH_FN(forward_kernel)));
  register_kernel("aten", "convolution_backward", backend, torch::CppFunction(TORCH_FN(backward_kernel)));
}

void foretune_switch(bool is_on) { is_enabled = is_on; }

void foretune_take_fused(const char* backend) {
  using torch::CppFunction;
  const std::string key = backend;
  register_kernel("foretune", "fused_conv2d", key, CppFunction::makeFromBoxedFunction<fused_kernel>());
  register_kernel("foretune", "fused_conv2d", "Autograd" + key,
                  CppFunction::makeFromBoxedFunction<differentiate_in_python>());
  register_kernel("foretune", "fused_conv2d", "Autocast" + key,
                  CppFunction::makeFromBoxedFunction<autocast_first<3>>());
}
}

}  // namespace foretune::python
