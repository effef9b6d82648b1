// The hot path of every operator. Its kernel in Python checks the arguments, allocates and calls the library. What that
// did is kept as a recipe, and is repeated from here whenever the sizes, strides, types and numbers are the same.
#include <ATen/ops/empty_strided.h>
#include <ATen/ops/threshold_backward.h>
#include <c10/util/FunctionRef.h>
#include <torch/csrc/autograd/custom_function.h>

#include <bit>
#include <list>
#include <map>
#include <mutex>

#include "dispatch.hpp"
#include "packed.hpp"

namespace foretune::python {
namespace {

struct Recipe {
  /// Whose address an argument of the call takes.
  struct Slot {
    std::int32_t packed;
    /// A position among the operator's arguments, which its outputs follow.
    std::int32_t tensor;
    /// Whether it is that of a channels-last copy.
    std::int32_t is_rearranged;
  };
  struct Output {
    at::DimVector sizes, strides;
    at::TensorOptions options;
  };
  using Call = int (*)(const char* function, const char* names, const Packed* arguments, std::size_t count, int gpu,
                       void* stream, const char** result);
  using CurrentStream = std::int32_t (*)(std::int32_t gpu, void** stream);

  Call call;
  CurrentStream current_stream;
  std::string function, names;
  std::vector<Packed> packed;
  std::vector<Slot> slots;
  /// What the packed words point to.
  std::list<std::string> words = {};
  std::vector<Output> outputs = {};

  // Leaves the stack as it was if the library fails.
  bool repeat(const OperatorHandle& op, Stack* stack) const {
    const c10::ArrayRef<c10::IValue> arguments = arguments_of(op, stack);
    c10::SmallVector<Tensor, 6> made;
    for (const Output& each : outputs) made.push_back(at::empty_strided(each.sizes, each.strides, each.options));
    c10::SmallVector<Packed, 32> passed(packed.begin(), packed.end());
    for (const Slot& slot : slots) {
      const auto place = static_cast<std::size_t>(slot.tensor);
      const Tensor* tensor = place < arguments.size() ? &arguments[place].toTensor() : &made[place - arguments.size()];
      if (slot.is_rearranged != 0) tensor = &made.emplace_back(tensor->contiguous(at::MemoryFormat::ChannelsLast));
      passed[slot.packed].bits = std::bit_cast<std::int64_t>(tensor->const_data_ptr());
    }
    const auto gpu = static_cast<int>(made.front().get_device());
    void* stream = nullptr;
    const char* result = nullptr;
    if (current_stream(gpu, &stream) != 0 ||
        call(function.c_str(), names.c_str(), passed.data(), passed.size(), gpu, stream, &result) != 0)
      return false;
    torch::jit::drop(*stack, arguments.size());
    for (std::size_t i = 0; i < outputs.size(); ++i) stack->emplace_back(std::move(made[i]));
    return true;
  }
};

using Signature = std::vector<std::int64_t>;

// All that a recipe may depend on. Returns false if an argument is of a kind that is not covered.
bool write_signature(const OperatorHandle& op, const Stack* stack, Signature& out) {
  out.assign(1, std::bit_cast<std::int64_t>(&op.schema()));
  const auto add_list = [&](at::IntArrayRef numbers) {
    out.push_back(static_cast<std::int64_t>(numbers.size()));
    out.insert(out.end(), numbers.begin(), numbers.end());
  };
  for (const c10::IValue& argument : arguments_of(op, stack)) {
    out.push_back(argument.isNone() ? 0 : 1);
    if (argument.isTensor() && argument.toTensor().defined()) {
      const Tensor& tensor = argument.toTensor();
      out.insert(out.end(), {static_cast<std::int64_t>(tensor.scalar_type()),
                             static_cast<std::int64_t>(tensor.device().type()), tensor.get_device()});
      add_list(tensor.sizes());
      add_list(tensor.strides());
    } else if (argument.isInt() || argument.isBool()) {
      out.push_back(argument.isInt() ? argument.toInt() : static_cast<std::int64_t>(argument.toBool()));
    } else if (argument.isDouble()) {
      out.push_back(std::bit_cast<std::int64_t>(argument.toDouble()));
    } else if (argument.isIntList()) {
      add_list(argument.toDimVector());
    } else if (!argument.isNone()) {
      return false;
    }
  }
  return true;
}

class Recipes {
 public:
  std::shared_ptr<const Recipe> find(const Signature& signature) {
    const std::lock_guard lock(mutex_);
    const auto known = known_.find(signature);
    return known == known_.end() ? nullptr : known->second;
  }

  void keep(const Signature& signature, std::shared_ptr<const Recipe> recipe) {
    constexpr std::size_t most = 4096;
    const std::lock_guard lock(mutex_);
    if (known_.size() == most) known_.clear();
    known_[signature] = std::move(recipe);
  }

 private:
  std::mutex mutex_;
  std::map<Signature, std::shared_ptr<const Recipe>> known_;
};

Recipes& recipes() {
  static auto* all = new Recipes;  // never destroyed, since other threads may outlive the main one
  return *all;
}

// What the kernel in Python has just done on this thread.
thread_local std::shared_ptr<Recipe> noted;

void repeating_kernel(const OperatorHandle& op, Stack* stack) {
  thread_local Signature scratch;
  const bool is_covered = write_signature(op, stack, scratch);
  if (const auto recipe = is_covered ? recipes().find(scratch) : nullptr; recipe && recipe->repeat(op, stack)) return;
  const Signature signature = scratch;
  noted.reset();
  op.callBoxedForDispatchKey(DispatchKey::CompositeExplicitAutograd, *stack);
  const std::shared_ptr<Recipe> recipe = std::exchange(noted, nullptr);
  if (!recipe || !is_covered) return;
  for (const c10::IValue& output : torch::jit::last(*stack, op.schema().returns().size())) {
    const Tensor& tensor = output.toTensor();
    recipe->outputs.push_back({at::DimVector(tensor.sizes()), at::DimVector(tensor.strides()), tensor.options()});
  }
  recipes().keep(signature, recipe);
}

// `_OfConvolution.backward` of python/foretune/torch/convolution.py, without the interpreter.
struct ForetuneConv2d : torch::autograd::Function<ForetuneConv2d> {
  using Context = torch::autograd::AutogradContext;
  using MaybeTensor = std::optional<Tensor>;

  static Tensor forward(Context* context, const Tensor& input, const Tensor& weight, const MaybeTensor& bias,
                        const MaybeTensor& residual, c10::function_ref<Tensor()> run, const c10::IValue& window,
                        bool relu) {
    Tensor output = run();
    context->save_for_backward({input, weight, relu ? output : Tensor()});
    context->saved_data["window"] = window;
    if (bias) context->saved_data["bias"] = true;
    if (residual) context->saved_data["residual"] = true;
    return output;
  }

  static torch::autograd::variable_list backward(Context* context, const torch::autograd::variable_list& given) {
    static const OperatorHandle of_factor =
        c10::Dispatcher::singleton().findSchemaOrThrow("foretune::conv2d_gradient", "");
    const torch::autograd::variable_list saved = context->get_saved_variables();
    const Tensor gradient = (saved[2].defined() ? at::threshold_backward(given[0], saved[2], 0) : given[0])
                                .contiguous(at::MemoryFormat::ChannelsLast);
    torch::autograd::variable_list gradients(7);
    for (std::size_t i = 0; i < 2; ++i) {
      if (!context->needs_input_grad(i)) continue;
      Stack stack = {gradient, saved[0], saved[1], context->saved_data["window"], i == 1};
      of_factor.callBoxed(stack);
      gradients[i] = std::move(stack.front()).toTensor();
    }
    std::size_t edge = 2;  // only the tensors that were given are counted
    if (context->saved_data.count("bias") != 0 && context->needs_input_grad(edge++))
      gradients[2] = gradient.sum(at::IntArrayRef{0, 2, 3});
    if (context->saved_data.count("residual") != 0 && context->needs_input_grad(edge)) gradients[3] = gradient;
    return gradients;
  }
};

void differentiate_conv2d(const OperatorHandle& op, DispatchKeySet keys, Stack* stack) {
  if (derivative_wanted(op, keys, stack) != Derivative::plain_gradient) return differentiate_in_python(op, keys, stack);
  const c10::SmallVector<c10::IValue, 6> given(arguments_of(op, stack));
  const auto run = [&] {
    below_autograd(op, keys, stack);
    return torch::jit::pop(*stack).toTensor();
  };
  Tensor output = ForetuneConv2d::apply(given[0].toTensor(), given[1].toTensor(), given[2].toOptional<Tensor>(),
                                        given[3].toOptional<Tensor>(), run, given[4], given[5].toBool());
  stack->emplace_back(std::move(output));
}

}  // namespace

extern "C" {

/// `backend` is the name of a dispatch key, such as "CUDA". No other thread may be calling the operator.
void foretune_take_operator(const char* name, const char* backend) {
  using torch::CppFunction;
  const std::string key = backend;
  const bool is_conv2d = std::string_view(name) == "conv2d";
  register_kernel("foretune", name, key, CppFunction::makeFromBoxedFunction<repeating_kernel>());
  register_kernel("foretune", name, "Autograd" + key,
                  is_conv2d ? CppFunction::makeFromBoxedFunction<differentiate_conv2d>()
                            : CppFunction::makeFromBoxedFunction<differentiate_in_python>());
  if (is_conv2d)
    register_kernel("foretune", name, "Autocast" + key, CppFunction::makeFromBoxedFunction<autocast_first<4>>());
}

/// The kernel in Python says which one call of the library it made.
void foretune_note_recipe(Recipe::Call call, Recipe::CurrentStream current_stream, const char* function,
                          const char* names, const Packed* packed, std::size_t count, const Recipe::Slot* slots,
                          std::size_t slot_count) {
  noted = std::make_shared<Recipe>(
      Recipe{call, current_stream, function, names, {packed, packed + count}, {slots, slots + slot_count}});
  for (Packed& each : noted->packed) {
    if (each.kind != Packed::Kind::word) continue;
    const std::string& word =
        noted->words.emplace_back(std::bit_cast<const char*>(each.bits), static_cast<std::size_t>(each.count));
    each.bits = std::bit_cast<std::int64_t>(word.data());
  }
}
}

}  // namespace foretune::python
