#include "datasets/exchange/imported.hpp"

#include <algorithm>
#include <cmath>

#include "foretune/device.hpp"

namespace foretune {

bool Records::Less::operator()(const Record& a, const Record& b) const {
  return std::lexicographical_compare(a.begin(), a.end(), b.begin(), b.end(),
                                      [](const NamedValue& x, const NamedValue& y) {
                                        return x.value == y.value ? x.name < y.name : x.value < y.value;
                                      });
}

std::uint32_t Records::add(Record record) {
  for (auto& [name, value] : record) {
    if (value.kind() == Kind::real && value.real() == std::floor(value.real()) && std::abs(value.real()) < 0x1p53)
      value = std::llround(value.real());
  }
  const auto [entry, is_new] = numbers_.try_emplace(record, static_cast<std::uint32_t>(all_.size()));
  if (is_new) all_.push_back(std::move(record));
  return entry->second;
}

void ImportedTable::add(Record problem, Record configuration, Measurement measurement, bool is_test) {
  if (measurement.outcome == Outcome::ok && !is_usable_time(measurement.time_us)) measurement = {Outcome::failed};
  rows.push_back(
      {problems.add(std::move(problem)), configurations.add(std::move(configuration)), std::move(measurement)});
  if (is_test) test_problems.insert(rows.back().problem);
}

ImportedTable& Imported::table(const std::string& kernel, const std::string& device) {
  auto& by_device = tables[options.kernel.empty() ? kernel : options.kernel];
  if (options.device.empty()) return by_device[device.empty() ? "unknown" : device];
  const auto known = Device::find(options.device);
  return by_device[known ? known->name : options.device];
}

void Imported::leave(const std::string& reason, const std::string& place, std::size_t count) {
  LeftRows& rows = left[reason];
  if (rows.count == 0) rows.example = place;
  rows.count += count;
}

}  // namespace foretune
