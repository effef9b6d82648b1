#include "kernels/hooks.hpp"

#include <array>

#include "foretune/error.hpp"
#include "kernels/launch/shared_library.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

using HookFunction = void(Hook&);

struct NamedHook {
  std::string_view name;
  HookFunction* function;
};

constexpr auto own_hooks = std::to_array<NamedHook>({{"conv2d_layers", conv2d_layers}, {"csr", prepare_csr}});

HookFunction* find_hook(const Kernel& kernel, const std::string& name) {
  const Spec& spec = *kernel.spec;
  if (const auto index = index_named(own_hooks, name)) return own_hooks[*index].function;
  if (spec.library.empty())
    throw InputError(concat(spec.origin, ": ", unknown_name("function", name, names_of(own_hooks)),
                            " (for your own, name a 'library')"));
  const auto library = SharedLibrary::open({kernel.folder / spec.library});
  if (!library) throw InputError(concat(spec.origin, ": ", SharedLibrary::last_error()));
  HookFunction* function = nullptr;
  try {
    library->bind(function, name.c_str());
  } catch (const Error& error) {
    throw InputError(concat(spec.origin, ": ", error.what()));
  }
  return function;
}

class Call final : public Hook {
 public:
  explicit Call(std::uint64_t seed) : seed_(seed) {}

  std::int64_t integer(std::string_view name) const override { return value(name).integer(); }
  double real(std::string_view name) const override { return value(name).real(); }
  std::string_view word(std::string_view name) const override {
    const Program& program = known().spec().program;
    return program.words()[static_cast<std::size_t>(program.encode(value(name).word()))];
  }
  std::span<std::byte> bytes(std::string_view buffer) override {
    const std::vector<Argument>& arguments = known().spec().arguments;
    const auto index = index_named(arguments, buffer);
    if (!index || arguments[*index].buffer() == nullptr)
      throw InputError(unknown_name("buffer", buffer, names_of(arguments)));
    if (!buffers->contains(*index)) buffers->emplace(*index, (*fetch)(*index));
    return std::as_writable_bytes(std::span(buffers->at(*index)));
  }
  std::string_view operand() const override { return sample.operand; }
  void set_integer(std::string_view field, std::int64_t number) override { set(field, number); }
  void set_real(std::string_view field, double number) override { set(field, number); }
  void set_word(std::string_view field, std::string_view text) override { set(field, std::string(text)); }
  void set_operand(std::string_view text) override { sample.operand = text; }
  std::uint64_t seed() const override { return seed_; }

  const Evaluator* evaluator = nullptr;
  HostBuffers* buffers = nullptr;
  const std::function<std::string(std::size_t)>* fetch = nullptr;
  Sample sample;

 private:
  const Evaluator& known() const {
    if (evaluator == nullptr) throw InputError("a sampler has no problem or buffers to read");
    return *evaluator;
  }
  Value value(std::string_view name) const {
    const Spec& spec = known().spec();
    const auto named = spec.scope.find(name);
    if (named == spec.scope.end())
      throw InputError(
          concat(spec.origin, ": a C++ function reads ", quote(name), ", which the spec does not declare"));
    return evaluator->value(named->second);
  }
  void set(std::string_view field, Value given) {
    std::erase_if(sample.fields, [&](const NamedValue& other) { return other.name == field; });
    sample.fields.push_back({std::string(field), std::move(given)});
  }

  std::uint64_t seed_;
};

}  // namespace

void call_hook(const Kernel& kernel, const std::string& name, const Evaluator& evaluator, const std::string& operand,
               std::uint64_t seed, HostBuffers& buffers, const std::function<std::string(std::size_t)>& fetch) {
  Call call(seed);
  call.evaluator = &evaluator;
  call.buffers = &buffers;
  call.fetch = &fetch;
  call.sample.operand = operand;
  find_hook(kernel, name)(call);
}

Sample call_sampler(const Kernel& kernel, std::uint64_t seed) {
  Call call(seed);
  find_hook(kernel, kernel.spec->sampler)(call);
  return call.sample;
}

}  // namespace foretune
