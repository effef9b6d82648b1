// A Kernel Tuner cache holds one problem. Times are in milliseconds, and `objective` names what was tuned for.
#include "datasets/exchange/formats.hpp"
#include "datasets/exchange/meanings.hpp"
#include "datasets/exchange/tuner_results.hpp"
#include "foretune/error.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

using Type = Document::Type;

// Older versions mark a failure with a time of 1e20.
constexpr double failure_ms = 1e19;

Record problem_of(const Document& cache) {
  const Document* size = cache.find("problem_size");
  if (size == nullptr || size->is(Type::null)) return {};
  Record problem;
  for (const Document& each : size->is(Type::array) ? size->items() : Document::Array{*size}) {
    if (problem.size() == 3) throw InputError("problem_size has more than three dimensions");
    problem.push_back({concat("size_", "xyz"[problem.size()]), number_or_value(each)});
  }
  return problem;
}

Reading reading_in(const Document& cache, const ImportOptions& options) {
  const std::string stated = text_member(cache, "objective");
  const std::string name = !options.time.empty() ? options.time : stated.empty() ? "time" : stated;
  const Meaning meaning = meaning_of(name);
  if (meaning.measure != Measure::unknown || options.maximise || !options.unit.empty())
    return reading_of(name, name == "time" ? "ms" : "", "ms", options);
  // The cache does not keep the direction. These two are minimised unless the user says otherwise.
  if (options.time.empty() && name != "cost" && name != "loss") {
    throw InputError(concat("the objective ", quote(name),
                            " does not say whether more or less is better; give "
                            "--maximise, or --time ",
                            quote(name), " to minimise it, or --time time"));
  }
  return {{name, ""}, name};
}

double real_of(const Document& number) {
  return number.is(Type::text) ? parse_real(number.text()).value_or(0) : number.real();
}

Measurement measurement_of(const Document& entry, const std::string& objective, const std::string& tuned_for) {
  for (const std::string& name : std::array<std::string, 4>{objective, tuned_for, "time", "__error__"}) {
    const std::string failure = text_member(entry, name);
    if (failure.empty() || parse_real(failure)) continue;
    return {failure.starts_with("Compilation") ? Outcome::compile_error
            : failure.starts_with("Runtime")   ? Outcome::launch_error
            : failure.starts_with("Invalid")   ? Outcome::does_not_fit
                                               : Outcome::failed,
            0, 0, failure};
  }
  for (const Document* each : {entry.find("time"), entry.find(objective)}) {
    if (each != nullptr && (each->is(Type::null) || real_of(*each) > failure_ms)) return {Outcome::failed};
  }
  if (entry.find(objective) == nullptr) return {Outcome::failed};
  const Document* runs = entry.find("times");
  return {Outcome::ok, real_of(entry[objective]),
          runs != nullptr && runs->is(Type::array) ? std::ssize(runs->items()) : 1};
}

}  // namespace

bool is_kernel_tuner(const InputFile& source) {
  const auto has = [&](const char* name) { return source.json(false).document.find(name) != nullptr; };
  return source.is_json() && (has("cache") || has("tune_params_keys"));
}

void import_kernel_tuner(const InputFile& source, Imported& into) {
  const auto& [cache, is_finished] = source.json(false);
  const Reading reading = reading_in(cache, into.options);
  const Document::Array& names = cache["tune_params_keys"].items();
  std::map<std::string, std::size_t> value_counts;
  for (const Document& name : names) {
    const Document* values = member_of(cache.find("tune_params"), name.text());
    if (values != nullptr && values->is(Type::array)) value_counts[name.text()] = values->items().size();
  }
  std::vector<Record> configurations;
  std::vector<Measurement> measurements;
  bool has_objective = false;
  for (const auto& [key, entry] : cache["cache"].members()) {
    Record configuration;
    for (const Document& name : names) {
      if (const Document* value = entry.is(Type::table) ? entry.find(name.text()) : nullptr)
        configuration.push_back({name.text(), number_or_value(*value)});
    }
    if (configuration.size() != names.size() || names.empty()) {
      into.leave("the entry lacks a parameter", concat(source.origin, ": ", quote(key)));
      continue;
    }
    has_objective = has_objective || entry.find(reading.source) != nullptr;
    configurations.push_back(std::move(configuration));
    measurements.push_back(measurement_of(entry, reading.source, text_member(cache, "objective")));
  }
  if (configurations.empty()) return;
  if (!has_objective && reading.source != "time")
    throw InputError(concat("no entry has ", quote(reading.source), "; name the objective with --time"));
  const bool is_whole = is_finished && is_exhaustive(configurations, value_counts);
  if (!is_finished) into.notes.insert(source.origin + " is from a run that did not end");
  const std::string kernel = text_member(cache, "kernel_name");
  ImportedTable& table =
      into.table(kernel.empty() ? stem_of(source.origin) : kernel, text_member(cache, "device_name"));
  for (std::size_t i = 0; i < configurations.size(); ++i) {
    Record problem = problem_of(cache);
    move_to_problem(into.options, configurations[i], problem);
    table.add(std::move(problem), std::move(configurations[i]), measurements[i], reading,
              is_whole ? Coverage::whole : Coverage::partial);
  }
}

}  // namespace foretune
