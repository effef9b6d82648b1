#include "kernels/hooks.hpp"

#include <set>

#include "foretune/error.hpp"
#include "kernels/launch/shared_library.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

class Call final : public Hook {
 public:
  Call(const Spec& spec, std::uint64_t seed, const Operand& operand) : spec_(spec), seed_(seed), operand_(operand) {}

  std::int64_t integer(std::string_view name) const override { return value(name).integer(); }
  double real(std::string_view name) const override { return value(name).real(); }
  std::string_view word(std::string_view name) const override { return *words_.insert(value(name).word()).first; }
  std::span<std::byte> bytes(std::string_view buffer) override {
    if (buffers == nullptr) throw InputError("a sampler or a describer has no buffers");
    const std::vector<Argument>& arguments = spec_.arguments;
    const auto index = index_named(arguments, buffer);
    if (!index || arguments[*index].buffer() == nullptr)
      throw InputError(unknown_name("buffer", buffer, names_of(arguments)));
    if (!buffers->contains(*index)) buffers->emplace(*index, (*fetch)(*index));
    return std::as_writable_bytes(std::span(buffers->at(*index)));
  }
  std::string_view operand_name() const override { return operand_.name; }
  std::string_view operand() const override { return operand_.bytes; }
  void set_integer(std::string_view field, std::int64_t number) override { set(field, number); }
  void set_real(std::string_view field, double number) override { set(field, number); }
  void set_word(std::string_view field, std::string_view text) override { set(field, std::string(text)); }
  std::uint64_t seed() const override { return seed_; }

  const Evaluator* evaluator = nullptr;
  HostBuffers* buffers = nullptr;
  const FetchBuffer* fetch = nullptr;
  /// What there is to read and write where there is no evaluator.
  Record fields;

 private:
  Value value(std::string_view name) const {
    const auto named = spec_.scope.find(name);
    if (named == spec_.scope.end())
      throw InputError(
          concat(spec_.origin, ": a C++ function reads ", quote(name), ", which the spec does not declare"));
    if (evaluator != nullptr) return evaluator->value(named->second);
    if (const auto given = index_named(fields, name)) return fields[*given].value;
    const auto field = index_named(spec_.fields, name);
    if (field && spec_.fields[*field].default_value) return *spec_.fields[*field].default_value;
    throw InputError(concat(spec_.name, " needs a value for ", name));
  }

  void set(std::string_view field, Value given) {
    std::erase_if(fields, [&](const NamedValue& other) { return other.name == field; });
    fields.push_back({std::string(field), std::move(given)});
  }

  const Spec& spec_;
  std::uint64_t seed_;
  const Operand& operand_;
  mutable std::set<std::string> words_;
};

}  // namespace

HookFunction* find_hook(const Kernel& kernel, const std::string& name) {
  const Spec& spec = *kernel.spec;
  if (const auto index = index_named(own_hooks(), name)) return own_hooks()[*index].function;
  if (spec.library.empty())
    throw InputError(concat(spec.origin, ": ", unknown_name("function", name, names_of(own_hooks())),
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

void call_hook(const std::function<HookFunction>& function, const Evaluator& evaluator, const Operand& operand,
               std::uint64_t seed, HostBuffers& buffers, const FetchBuffer& fetch) {
  Call call(evaluator.spec(), seed, operand);
  call.evaluator = &evaluator;
  call.buffers = &buffers;
  call.fetch = &fetch;
  function(call);
}

Record call_sampler(const Kernel& kernel, std::uint64_t seed) {
  const Operand none;
  Call call(*kernel.spec, seed, none);
  find_hook(kernel, kernel.spec->sampler)(call);
  return call.fields;
}

Record call_describer(const Kernel& kernel, const Operand& operand, Record given) {
  Call call(*kernel.spec, 0, operand);
  call.fields = std::move(given);
  find_hook(kernel, kernel.spec->describer)(call);
  return call.fields;
}

}  // namespace foretune
