#include "datasets/exchange/meanings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "foretune/error.hpp"
#include "predictor/base/numbers.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

using Words = std::span<const std::string>;

// Each list has a space at both ends of every word.
constexpr std::string_view time_words = " time times runtime latency duration elapsed walltime timing t ";
constexpr std::string_view statistics = " mean median avg average min best p50 ";
constexpr std::string_view side_words =
    " compile compilation build jit setup init warmup tuning search strategy framework verification validation overhead"
    " copy transfer h2d d2h std stddev stdev sd deviation variance var err error noise timeout timestamp start end"
    " limit budget ";
constexpr std::string_view amounts =
    " b kb mb gb tb kib mib gib tib bytes flop gflop tflop flops gflops tflops ops tokens tok elem elements items "
    "images"
    " samples ";
constexpr std::string_view rate_words =
    " flops mflops gflops tflops gflop tflop gops tops gbps mbps tbps gbs tbs bandwidth bw throughput speedup fps qps"
    " efficiency utilization utilisation rate ";
constexpr std::string_view cost_words = " energy joule joules power watt watts edp cycles ticks bytes memory ";
constexpr std::string_view merit_words = " score perf performance fitness speed reward ";

bool is_in(std::string_view list, const std::string& word) {
  return list.find(concat(' ', word, ' ')) != std::string_view::npos;
}

bool has(Words words, std::string_view list) {
  return std::ranges::any_of(words, [&](const std::string& word) { return is_in(list, word); });
}

// "kernelTime (ms/call)" is kernel, time, ms, per, call.
std::vector<std::string> words_of(const std::string& name) {
  std::string spaced;
  for (std::size_t i = 0; i < name.size(); ++i) {
    const auto at = [&](std::size_t index) { return static_cast<unsigned char>(name[index]); };
    if (i > 1 && std::isupper(at(i)) != 0 && std::islower(at(i - 1)) != 0 && std::islower(at(i - 2)) != 0)
      spaced += ' ';
    spaced += at(i) == '/' ? " per " : std::string(1, std::isalnum(at(i)) != 0 || at(i) > 127 ? name[i] : ' ');
  }
  std::vector<std::string> words;
  for (const std::string_view word : split(spaced, ' ')) {
    if (!word.empty()) words.push_back(lowercase(word));
  }
  return words;
}

std::string short_unit(double us_per) { return us_per < 1 ? "ns" : us_per == 1 ? "us" : us_per < 1e6 ? "ms" : "s"; }

NamedObjective other_objective(const std::string& name, const std::string& unit, const Meaning& meaning,
                               const ImportOptions& options) {
  if (!options.unit.empty())
    throw InputError(fmt::format("{} is not a time, so --unit does not apply to it", quote(name)));
  return {name, unit, options.maximise || meaning.measure == Measure::rate};
}

}  // namespace

Meaning meaning_of(const std::string& name) {
  const std::vector<std::string> all = words_of(name);
  const Words words = all;
  const auto is_unit = [](const std::string& word) { return us_per_unit(word).has_value(); };
  // A lone "s" is a unit only at the end, or before a slash. Alone it is the width of a filter.
  auto unit = std::ranges::find_if(words, [&](const std::string& word) {
    const bool is_last = &word == &words.back();
    return is_unit(word) && (word != "s" || (is_last ? words.size() > 1 : (&word)[1] == "per"));
  });
  if (!words.empty() && unit != words.end() && is_unit(words.back()) && (unit + 1 == words.end() || unit[1] != "per"))
    unit = words.end() - 1;
  const bool says_time = has(words, time_words);
  if (unit != words.end() && unit != words.begin() && !says_time &&
      (unit[-1] == "per" || (us_per_unit(*unit) == 1e6 && is_in(amounts, unit[-1]))))
    return {Measure::rate};
  if (unit == words.end() && has(words, rate_words)) return {Measure::rate};
  if (unit == words.end() && has(words, cost_words)) {
    const auto per = std::ranges::find(words, "per");
    return {per != words.end() && has({per, words.end()}, cost_words) ? Measure::rate : Measure::cost};
  }
  if (unit == words.end() && !says_time) return {has(words, merit_words) ? Measure::merit : Measure::unknown};

  Meaning meaning{has(words, side_words) ? Measure::side_time : Measure::time, unit == words.end() ? "" : *unit};
  const std::size_t others = words.size() - (unit == words.end() ? 0 : 1) - std::ranges::count(words, "per");
  meaning.is_plain = others == 0 || (others == 1 && has(words, " time runtime latency "));
  meaning.is_certain =
      meaning.measure == Measure::time &&
      (meaning.is_plain || (unit != words.end() && (*unit != "s" || says_time || has(words, statistics))));
  return meaning;
}

Reading reading_of(const std::string& name, const std::string& stated_unit, const std::string& usual_unit,
                   const ImportOptions& options) {
  Meaning meaning = meaning_of(name);
  if (us_per_unit(lowercase(stated_unit))) {
    meaning = {Measure::time, lowercase(stated_unit)};
  } else if (!stated_unit.empty()) {
    if (meaning.measure == Measure::time) throw InputError(concat(quote(stated_unit), " is not a unit of time"));
    if (meaning_of(stated_unit).measure == Measure::rate) meaning.measure = Measure::rate;
    if (meaning.measure == Measure::unknown) meaning.measure = Measure::cost;
  }
  const bool is_time = meaning.measure == Measure::time || meaning.measure == Measure::side_time;
  if (is_time && options.maximise)
    throw InputError(fmt::format("{} is a time, so --maximise would make the slowest win", quote(name)));
  if (meaning.measure == Measure::merit && !options.maximise && options.unit.empty()) {
    throw InputError(fmt::format(
        "{} does not say whether more or less is better; give --maximise, or --unit if it is a time", quote(name)));
  }
  if (options.maximise || meaning.measure == Measure::rate ||
      (meaning.measure == Measure::cost && options.unit.empty()))
    return {other_objective(name, stated_unit, meaning, options), name, stated_unit};

  const std::string unit = !meaning.unit.empty() ? meaning.unit : !options.unit.empty() ? options.unit : usual_unit;
  if (!us_per_unit(unit) || (!options.unit.empty() && !us_per_unit(options.unit)))
    throw InputError(fmt::format("--unit is {}; give ns, us, ms or s", quote(options.unit)));
  if (!options.unit.empty() && us_per_unit(options.unit) != us_per_unit(unit))
    throw InputError(fmt::format("the file gives {} in {}, but --unit is {}", quote(name), unit, options.unit));
  const double scale = us_per_unit(unit).value_or(1);
  return {{}, name, short_unit(scale), scale, meaning.unit.empty() && options.unit.empty()};
}

}  // namespace foretune
