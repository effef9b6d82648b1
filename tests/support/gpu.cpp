#include "tests/support/gpu.hpp"

#include <cmath>

#include "predictor/base/random.hpp"

namespace foretune::testing {

void require_gpu(std::int64_t architecture) {
  if (const auto reason = why_no_gpu()) SKIP("no GPU: " << *reason);
  use_gpu(0);
  if (gpu_properties(0).architecture < architecture) SKIP("this needs sm_" << architecture);
}

Array::Array(ElementType type, const std::vector<double>& contents, std::size_t shift)
    : values(contents.size()), type_(type), offset_(shift * size_of(type)) {
  std::string bytes(offset_ + contents.size() * size_of(type), '\0');
  for (std::size_t i = 0; i < contents.size(); ++i) {
    store_element(type, contents[i], bytes.data(), shift + i);
    values[i] = load_element(type, bytes.data(), shift + i);
  }
  memory_ = to_device(bytes);
}

Array Array::random(ElementType type, std::size_t count, std::uint64_t seed, std::size_t shift) {
  Random source(seed);
  std::vector<double> contents(count);
  for (double& value : contents) value = source.normal();
  return {type, contents, shift};
}

Array Array::blank(ElementType type, std::size_t count, std::size_t shift) {
  return {type, std::vector<double>(count, is_floating(type) ? std::nan("") : 123), shift};
}

const std::vector<double>& Array::fetch(CUstream stream) {
  const std::string bytes = download(memory_.address() + offset_, values.size() * size_of(type_), stream);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = load_element(type_, bytes.data(), i);
  return values;
}

double largest_error(const std::vector<double>& actual, const std::vector<double>& expected) {
  REQUIRE(actual.size() == expected.size());
  double squares = 0;
  for (const double value : expected) squares += std::isfinite(value) ? value * value : 0;
  const double typical = std::sqrt(squares / static_cast<double>(expected.size()));
  double largest = 0;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (actual[i] == expected[i]) continue;
    const double error = std::abs(actual[i] - expected[i]) / (std::abs(expected[i]) + typical);
    largest = std::isnan(error) ? HUGE_VAL : std::max(largest, error);
  }
  return largest;
}

}  // namespace foretune::testing
