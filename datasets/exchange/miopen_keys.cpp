#include "datasets/exchange/miopen_keys.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "predictor/base/text.hpp"

namespace foretune {
namespace {

constexpr std::array<const char*, 16> size_names = {
    "c", "h",     "w",     "fh",       "fw",       "k",          "oh",         "ow",
    "n", "pad_h", "pad_w", "stride_h", "stride_w", "dilation_h", "dilation_w", "groups"};
using Sizes = std::array<std::int64_t, size_names.size()>;
constexpr std::int64_t max_size = 1 << 30;

constexpr const char* impossible = "a size is negative or impossible";
constexpr const char* malformed = "the key is malformed";
constexpr const char* three_dimensional = "the convolution is three-dimensional";

MiopenKey key_of(const Sizes& sizes, std::int64_t bias, const std::string& layout, const std::string& type,
                 std::string_view direction) {
  if (bias != 0) return "the convolution has a bias";
  if (direction != "F" && direction != "B" && direction != "W") return malformed;
  Record problem;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] < (std::string_view(size_names[i]).starts_with("pad") ? 0 : 1) || sizes[i] > max_size)
      return impossible;
    problem.push_back({size_names[i], sizes[i]});
  }
  problem.push_back({"dtype", type});
  problem.push_back({"direction", std::string(direction)});
  if (layout != "NCHW") problem.push_back({"layout", layout});
  return problem;
}

// Those of the input, the weights and the output, or one for all.
std::string layout_of(std::span<const std::string_view> layouts) {
  const bool are_alike = std::ranges::count(layouts, layouts.front()) == std::ssize(layouts);
  return are_alike ? std::string(layouts.front()) : join(std::vector<std::string>(layouts.begin(), layouts.end()), "_");
}

// C-H-W-FHxFW-K-OH-OW-N-PHxPW-SHxSW-DHxDW-bias-layout[-layout-layout]-type-direction[_gGROUPS][_ciTYPE]...
MiopenKey hyphenated_key(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, '-');
  if (std::ranges::count(parts, "") > 0 || text.find("x-") != std::string_view::npos) return impossible;
  if (text.find("DHW") != std::string_view::npos) return three_dimensional;
  if (parts.size() != 15 && parts.size() != 17) return malformed;
  std::vector<std::int64_t> numbers;
  for (const std::string_view part : std::span(parts).first(12)) {
    for (const std::string_view number : split(part, 'x')) numbers.push_back(parse_integer(number).value_or(-1));
  }
  if (numbers.size() != size_names.size()) return malformed;
  Sizes sizes;
  std::ranges::copy(numbers, sizes.begin());
  const std::int64_t bias = std::exchange(sizes.back(), 1);
  std::string type(parts[parts.size() - 2]);
  const std::vector<std::string_view> ending = split(parts.back(), '_');
  for (const std::string_view option : std::span(ending).subspan(1)) {
    if (option.starts_with('g')) {
      sizes.back() = parse_integer(option.substr(1)).value_or(-1);
    } else {
      type += concat('_', option);  // a tensor that is cast to another type
    }
  }
  return key_of(sizes, bias, layout_of(std::span(parts).subspan(12, parts.size() - 14)), type, ending.front());
}

// Only the keys joined by hyphens have the second tensor's size. Backward, with a stride, several would do: the one
// nearest to a whole multiple is taken.
std::int64_t other_side(bool is_forward, std::int64_t side, std::int64_t filter, std::int64_t pad, std::int64_t stride,
                        std::int64_t dilation) {
  if (std::min({side, filter, stride, dilation, pad + 1}) < 1 ||
      std::max({side, filter, pad, stride, dilation}) > max_size)
    return -1;
  const std::int64_t reach = dilation * (filter - 1) + 1 - 2 * pad;
  if (is_forward) return (side - reach) / stride + 1;
  const std::int64_t least = (side - 1) * stride + reach;
  return std::clamp(side * stride, least, least + stride - 1);
}

}  // namespace

MiopenKey miopen_key(std::span<const std::string_view> columns) {
  constexpr std::size_t numbers = 21;
  if (columns.size() < numbers + 3) return malformed;
  const auto at = [&](std::size_t column) { return parse_integer(columns[column]).value_or(-1); };
  if (at(0) != 2) return at(0) == 3 ? three_dimensional : malformed;
  // Some versions have more numbers before the layout, or more words after the direction.
  auto words = columns.subspan(numbers);
  while (words.size() > 3 && parse_integer(words.front())) words = words.subspan(1);
  std::string type(words[1]);
  for (const std::string_view more : words.subspan(3)) type += concat('_', more);
  const auto side = [&](std::size_t axis) {
    return other_side(words[2] == "F", at(2 + axis), at(5 + axis), at(10 + axis), at(13 + axis), at(16 + axis));
  };
  return key_of({at(1), at(2), at(3), at(5), at(6), at(8), side(0), side(1), at(9), at(10), at(11), at(13), at(14),
                 at(16), at(17), at(20)},
                at(19), layout_of(split(words[0], '-')), type, words[2]);
}

MiopenKey miopen_key(std::string_view text) {
  const bool is_hyphenated = text.find('-') < text.find('x');
  return is_hyphenated ? hyphenated_key(text) : miopen_key(split(text, 'x'));
}

}  // namespace foretune
