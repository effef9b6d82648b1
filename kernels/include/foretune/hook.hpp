// What a spec's C++ functions see. Export each as `extern "C" void name(foretune::Hook&)` from a shared library, and
// name that library in the spec. It needs this header only, and links nothing of foretune's.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace foretune {

class Hook {
 public:
  /// A preparer or a reference reads fields, parameters and derived values by name. A describer reads the fields
  /// that were given, and defaults.
  virtual std::int64_t integer(std::string_view name) const = 0;
  virtual double real(std::string_view name) const = 0;
  virtual std::string_view word(std::string_view name) const = 0;
  /// A buffer in host memory. A preparer fills those whose fill is "prepared". A reference writes the outputs.
  virtual std::span<std::byte> bytes(std::string_view buffer) = 0;
  /// The name of the problem's operand file, and its contents, decompressed. Both are empty if there is none.
  virtual std::string_view operand_name() const = 0;
  virtual std::string_view operand() const = 0;

  /// A sampler sets the fields of one training problem, and a describer those that follow from the operand.
  virtual void set_integer(std::string_view field, std::int64_t value) = 0;
  virtual void set_real(std::string_view field, double value) = 0;
  virtual void set_word(std::string_view field, std::string_view value) = 0;

  /// The same for every call that concerns one problem.
  virtual std::uint64_t seed() const = 0;

  template <typename T>
  std::span<T> buffer(std::string_view name) {
    const std::span<std::byte> all = bytes(name);
    return {reinterpret_cast<T*>(all.data()), all.size() / sizeof(T)};
  }

 protected:
  ~Hook() = default;
};

}  // namespace foretune
