#include "collector/npy.hpp"

#include <fmt/core.h>

#include <array>

#include "datasets/text/compression.hpp"
#include "kernels/launch/elements.hpp"
#include "predictor/base/bytes.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
// In the order of ElementType. NumPy has no bf16.
constexpr std::array<std::string_view, 12> type_codes = {"f2", "",   "f4", "f8", "i1", "u1",
                                                         "i2", "u2", "i4", "u4", "i8", "u8"};

// What follows a key of the header, which is a Python dictionary.
std::string_view after_key(std::string_view header, std::string_view key) {
  const std::size_t at = header.find(key);
  const std::size_t colon = at == std::string_view::npos ? at : header.find(':', at);
  if (colon == std::string_view::npos) throw InputError(concat("the header has no ", key));
  return trim(header.substr(colon + 1));
}

ElementType stored_type(std::string_view header) {
  const std::string_view description = after_key(header, "descr").substr(0, 5);
  for (std::size_t i = 0; i < type_codes.size() && description.size() == 5; ++i) {
    const std::string_view code = description.substr(2, 2);
    if ((code == "b1" ? "u1" : code) == type_codes[i] && description[1] != '>') return static_cast<ElementType>(i);
  }
  throw InputError(
      concat("the element type ", quote(description), " is not supported; save little-endian integers or reals"));
}

std::size_t stored_count(std::string_view header, std::size_t most) {
  std::string_view shape = after_key(header, "shape");
  shape = shape.substr(0, shape.find(')'));
  if (!shape.starts_with('(')) throw InputError("the shape is malformed");
  std::size_t count = 1;
  for (const std::string_view part : split(shape.substr(1), ',')) {
    if (trim(part).empty()) continue;
    const auto size = parse_integer(trim(part));
    if (!size || *size < 1) throw InputError("the array is empty, or its shape is malformed");
    if (static_cast<std::size_t>(*size) > most / count) throw InputError("the file is shorter than its shape says");
    count *= static_cast<std::size_t>(*size);
  }
  if (count > most) throw InputError("the file is shorter than its shape says");
  return count;
}

std::string convert(std::string_view bytes, ElementType type, std::size_t count) {
  if (!bytes.starts_with(magic)) throw InputError("not a .npy file");
  ByteReader in(bytes.substr(magic.size()));
  const bool is_first_version = in.raw(2)[0] == 1;
  const std::string_view header = in.raw(is_first_version ? in.fixed<std::uint16_t>() : in.fixed<std::uint32_t>());
  if (after_key(header, "fortran_order").starts_with("True"))
    throw InputError("the array is in Fortran order; save numpy.ascontiguousarray of it");
  const std::string_view data = bytes.substr(static_cast<std::size_t>(header.end() - bytes.begin()));
  const ElementType stored = stored_type(header);
  const std::size_t available = stored_count(header, data.size() / size_of(stored));

  std::string elements(std::min(available, count) * size_of(type), '\0');
  if (stored == type) data.copy(elements.data(), elements.size());
  if (stored != type && is_floating(stored) && !is_floating(type))
    throw InputError(concat("it holds reals, but the buffer is ", to_string(type)));
  for (std::size_t i = 0; stored != type && i < std::min(available, count); ++i)
    store_element(type, load_element(stored, data.data(), i), elements.data(), i);
  const std::size_t total = count * size_of(type);
  elements.reserve(total);
  while (elements.size() < total) elements.append(elements, 0, total - elements.size());
  return elements;
}

}  // namespace

std::string read_npy(const std::filesystem::path& path, ElementType type, std::size_t count) {
  const std::string bytes = read_input(path);
  try {
    return convert(bytes, type, count);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", path.string(), error.what()));
  }
}

}  // namespace foretune
