// One call from the Python package. This is no public interface: the package and this library ship together.
#pragma once

#include <any>
#include <bit>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "foretune/runner.hpp"
#include "predictor/base/document.hpp"
#include "predictor/spec/element_type.hpp"
#include "python/foretune/torch/native/packed.hpp"

namespace foretune::python {

/// Arguments are taken by name, and each accessor throws InputError for one that is missing or of another type.
class Call {
 public:
  /// `names` are parted by spaces.
  Call(std::string_view names, std::span<const Packed> arguments, Stream stream);

  Stream stream() const { return stream_; }
  std::int64_t integer(std::string_view name) { return take(name, Packed::Kind::integer).bits; }
  bool flag(std::string_view name) { return integer(name) != 0; }
  float real(std::string_view name);
  std::string_view word(std::string_view name);
  DataType type(std::string_view name);

  /// An array on the GPU, of any type if T is void; null for None.
  template <typename T = void>
  T* tensor(std::string_view name) {
    return std::bit_cast<T*>(array(name, Packed::Kind::device_array, element_type_of<T>()).bits);
  }
  template <typename T>
  std::span<T> host(std::string_view name) {
    const Packed& given = array(name, Packed::Kind::host_array, element_type_of<T>());
    return {std::bit_cast<T*>(given.bits), static_cast<std::size_t>(given.count)};
  }
  /// Objects are known by numbers, so a stale one is an error and no crash.
  template <typename T>
  T object(std::string_view name) {
    return object<T>(integer(name));
  }
  template <typename T>
  static T object(std::int64_t number) {
    std::any held = find_object(number);
    if (T* typed = std::any_cast<T>(&held)) return std::move(*typed);
    throw InputError("the prepared operand is of another kind, or no longer exists");
  }
  /// Takes all that is left: arrays as buffers, and the rest as a problem's fields.
  void take_rest(std::vector<TypedBuffer>& buffers, std::vector<Field>& fields);
  /// Throws Error if an argument was never taken.
  void check_all_taken() const;

 private:
  template <typename T>
  static constexpr std::optional<ElementType> element_type_of() {
    if constexpr (std::is_same_v<T, float>) return ElementType::fp32;
    if constexpr (std::is_same_v<T, std::int32_t>) return ElementType::int32;
    return std::nullopt;
  }
  static std::any find_object(std::int64_t number);
  const Packed& take(std::string_view name, Packed::Kind kind, Packed::Kind or_kind);
  const Packed& take(std::string_view name, Packed::Kind kind) { return take(name, kind, kind); }
  const Packed& array(std::string_view name, Packed::Kind kind, std::optional<ElementType> type);

  /// Empty once taken.
  std::vector<std::string_view> names_;
  std::span<const Packed> arguments_;
  Stream stream_;
  std::size_t next_ = 0;
};

/// Returns the number under which the object is kept until Python releases it.
std::int64_t keep(std::any object);

/// Each returns what Python gets, as JSON.
using FunctionTable = std::map<std::string_view, Document (*)(Call&)>;
FunctionTable kernel_functions();
FunctionTable runner_functions();
FunctionTable offer_functions();
FunctionTable triton_functions();

/// JSON that stays valid until this thread's next call.
const char* answer_with(const Document& result);

}  // namespace foretune::python
