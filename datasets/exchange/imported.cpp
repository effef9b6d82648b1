#include "datasets/exchange/imported.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "foretune/error.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

constexpr std::size_t max_devices = 1000;

}  // namespace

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

void ImportedTable::add(Record problem, Record configuration, Measurement measurement, const Reading& how,
                        Coverage coverage, bool is_test) {
  if (!readings.empty() && readings.front().objective != how.objective) {
    throw InputError(fmt::format("one table has both {} and {}; choose one with --time, or import them apart",
                                 quote(readings.front().objective.label()), quote(how.objective.label())));
  }
  if (std::ranges::none_of(readings,
                           [&](const Reading& old) { return old.source == how.source && old.unit == how.unit; }))
    readings.push_back(how);
  measurement.time_us *= how.scale;
  if (measurement.outcome == Outcome::ok && !is_usable_time(measurement.time_us)) measurement = {Outcome::failed};
  rows.push_back(
      {problems.add(std::move(problem)), configurations.add(std::move(configuration)), std::move(measurement), file});
  const std::uint32_t number = rows.back().problem;
  coverages.resize(problems.all().size(), Coverage::partial);
  coverages[number] = std::max(coverages[number], coverage);
  if (is_test) test_problems.insert(number);
}

bool is_ordinal(const std::string& device) {
  const std::string lower = lowercase(device);
  const std::string kind = lower.substr(0, lower.find_last_not_of("0123456789:_-#. ") + 1);
  return kind.empty() || kind == "cuda" || kind == "gpu" || kind == "device" || kind == "hip" || kind == "unknown";
}

ImportedTable& Imported::table(const std::string& kernel, const std::string& device) {
  auto known = device_names.find(device);
  if (known == device_names.end()) {
    const bool is_asked = !options.device.empty() && (is_ordinal(device) || is_same_device(options.device, device));
    std::string name = usual_device_name(is_asked ? options.device : device.empty() ? "unknown" : device);
    for (const auto& [spelling, earlier] : device_names) {
      if (is_same_device(earlier, name)) name = earlier;
    }
    if (device_names.size() == max_devices)
      throw InputError(fmt::format("the files name more than {} devices, such as {}", max_devices, quote(device)));
    known = device_names.emplace(device, name).first;
  }
  const auto [entry, is_new] = tables[options.kernel.empty() ? kernel : options.kernel].try_emplace(known->second);
  if (is_new) entry->second.is_named = !is_ordinal(known->second) || !options.device.empty();
  entry->second.file = static_cast<std::uint32_t>(files.size() - 1);
  return entry->second;
}

void Imported::choose_device() {
  if (options.device.empty()) return;
  const std::string asked = usual_device_name(options.device);
  std::set<std::string> others;
  bool has_asked = false;
  bool has_unnamed = false;
  for (const auto& [spelling, name] : device_names) {
    if (name != asked) others.insert(name);
    has_asked = has_asked || (name == asked && !is_ordinal(spelling));
    has_unnamed = has_unnamed || is_ordinal(spelling);
  }
  if (others.empty()) return;
  if (!has_asked && (others.size() > 1 || has_unnamed || (Device::find(asked) && Device::find(*others.begin())))) {
    throw InputError(fmt::format("--device is {}, but the rows are of {}; name one of those, or leave --device out",
                                 quote(options.device), join(std::vector(others.begin(), others.end()), ", ")));
  }
  if (!has_asked) notes.insert(fmt::format("the rows of {} are stored under {}", *others.begin(), asked));
  for (auto& [kernel, by_device] : tables) {
    for (const std::string& other : others) {
      auto entry = by_device.extract(other);
      if (!entry) continue;
      if (has_asked) {
        leave("--device names another GPU", other, entry.mapped().rows.size());
      } else {
        by_device[asked] = std::move(entry.mapped());
      }
    }
  }
}

void Imported::leave(const std::string& reason, const std::string& place, std::size_t count) {
  LeftRows& rows = left[reason];
  if (rows.count == 0) rows.example = place;
  rows.count += count;
}

}  // namespace foretune
