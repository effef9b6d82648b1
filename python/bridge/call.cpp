#include "python/bridge/call.hpp"

#include <any>
#include <array>
#include <bit>
#include <map>
#include <mutex>
#include <utility>

#include "datasets/text/json.hpp"
#include "kernels/launch/driver.hpp"
#include "predictor/base/text.hpp"
#include "predictor/c_api.hpp"

namespace foretune::python {
namespace {

constexpr std::array kind_names = {"None",   "an integer",           "a real",
                                   "a word", "an array on the host", "an array on the GPU"};

struct Objects {
  std::mutex mutex;
  std::map<std::int64_t, std::any> by_number;
  std::int64_t last = 0;
};

Objects& objects() {
  static auto* all = new Objects;  // never destroyed: at exit the driver may have shut down first
  return *all;
}

std::string_view text_of(const Packed& word) {
  return {std::bit_cast<const char*>(word.bits), static_cast<std::size_t>(word.count)};
}

}  // namespace

Call::Call(std::string_view names, std::span<const Packed> arguments, Stream stream)
    : names_(split(names, ' ')), arguments_(arguments), stream_(stream) {
  if (arguments.empty()) names_.clear();
  if (names_.size() != arguments.size()) throw InputError("the name of an argument is empty, or holds a space");
}

// Arguments mostly come in the order in which they are taken, so the search starts after the last.
const Packed& Call::take(std::string_view name, Packed::Kind kind, Packed::Kind or_kind) {
  for (std::size_t tried = 0; tried < names_.size(); ++tried) {
    const std::size_t i = std::exchange(next_, next_ + 1 == names_.size() ? 0 : next_ + 1);
    if (names_[i] != name) continue;
    names_[i] = {};
    if (arguments_[i].kind == kind || arguments_[i].kind == or_kind) return arguments_[i];
    throw InputError(concat(name, " must be ", kind_names.at(static_cast<std::size_t>(kind)), ", not ",
                            kind_names.at(static_cast<std::size_t>(arguments_[i].kind))));
  }
  throw InputError(concat(name, " is missing"));
}

const Packed& Call::array(std::string_view name, Packed::Kind kind, std::optional<ElementType> type) {
  const Packed& given = take(name, kind, Packed::Kind::none);
  if (given.kind == Packed::Kind::none || !type || static_cast<ElementType>(given.type) == type) return given;
  throw InputError(
      concat(name, " must hold ", to_string(*type), ", not ", to_string(static_cast<ElementType>(given.type))));
}

float Call::real(std::string_view name) {
  const Packed& given = take(name, Packed::Kind::real, Packed::Kind::integer);
  return given.kind == Packed::Kind::real ? static_cast<float>(std::bit_cast<double>(given.bits))
                                          : static_cast<float>(given.bits);
}

std::string_view Call::word(std::string_view name) { return text_of(take(name, Packed::Kind::word)); }

DataType Call::type(std::string_view name) {
  const std::string_view given = word(name);
  for (const DataType known : {DataType::fp16, DataType::bf16, DataType::fp32}) {
    if (to_string(known) == given) return known;
  }
  throw InputError(concat(name, " is ", given, "; it must be fp16, bf16 or fp32"));
}

void Call::take_rest(std::vector<TypedBuffer>& buffers, std::vector<Field>& fields) {
  for (std::size_t i = 0; i < names_.size(); ++i) {
    const std::string_view name = std::exchange(names_[i], {});
    const Packed& given = arguments_[i];
    if (name.empty()) continue;
    switch (given.kind) {
      case Packed::Kind::integer: fields.emplace_back(name, given.bits); break;
      case Packed::Kind::real: fields.emplace_back(name, std::bit_cast<double>(given.bits)); break;
      case Packed::Kind::word: fields.emplace_back(name, text_of(given)); break;
      case Packed::Kind::host_array: throw InputError("every array must be on the GPU");
      default:
        buffers.push_back(
            {std::bit_cast<void*>(given.bits), to_string(static_cast<ElementType>(given.type)), given.count});
    }
  }
}

void Call::check_all_taken() const {
  for (const std::string_view name : names_) {
    if (!name.empty()) throw Error(concat("the argument ", name, " is unknown to the library"));
  }
}

std::any Call::find_object(std::int64_t number) {
  const std::lock_guard lock(objects().mutex);
  const auto known = objects().by_number.find(number);
  return known == objects().by_number.end() ? std::any() : known->second;
}

std::int64_t keep(std::any object) {
  const std::lock_guard lock(objects().mutex);
  objects().by_number[++objects().last] = std::move(object);
  return objects().last;
}

const char* answer_with(const Document& result) {
  thread_local std::string text;
  return result.is(Document::Type::null) ? nullptr : (text = to_json(result)).c_str();
}

extern "C" {

/// A `gpu` of -1 leaves CUDA alone. Otherwise that GPU is current during the call, and the caller's afterwards.
foretune_status foretune_python_call(const char* function, const char* names, const Packed* arguments,
                                     std::size_t count, int gpu, Stream stream, const char** result) {
  return status_of([&] {
    static const FunctionTable functions = [] {
      FunctionTable all = kernel_functions();
      all.merge(runner_functions());
      all.merge(offer_functions());
      all.merge(triton_functions());
      return all;
    }();
    const auto found = functions.find(function);
    if (found == functions.end()) throw Error(concat("the library has no function ", function));
    std::optional<ScopedGpu> context;
    if (gpu >= 0) context.emplace(gpu);
    Call call(names, {arguments, count}, stream);
    *result = answer_with(found->second(call));
    call.check_all_taken();
  });
}

void foretune_python_release(std::int64_t number) {
  std::any released;  // freed after the lock is, since that may wait for the GPU
  const std::lock_guard lock(objects().mutex);
  if (auto entry = objects().by_number.extract(number)) released = std::move(entry.mapped());
}
}

}  // namespace foretune::python
