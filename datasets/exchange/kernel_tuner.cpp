// A Kernel Tuner cache holds one problem, with times in milliseconds.
#include "datasets/exchange/formats.hpp"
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
    problem.push_back({concat("size_", "xyz"[problem.size()]), value_of_json(each)});
  }
  return problem;
}

Measurement measurement_of(const Document& entry) {
  for (const char* name : {"time", "__error__"}) {
    const std::string failure = text_member(entry, name);
    if (failure.empty()) continue;
    return {failure.starts_with("Compilation") ? Outcome::compile_error
            : failure.starts_with("Runtime")   ? Outcome::launch_error
            : failure.starts_with("Invalid")   ? Outcome::does_not_fit
                                               : Outcome::failed,
            0, 0, failure};
  }
  const Document* time = entry.find("time");
  if (time == nullptr || time->is(Type::null) || time->real() > failure_ms) return {Outcome::failed};
  const Document* runs = entry.find("times");
  return {Outcome::ok, 1000 * time->real(), runs != nullptr && runs->is(Type::array) ? std::ssize(runs->items()) : 1};
}

}  // namespace

void import_kernel_tuner(const Document& cache, bool is_finished, const std::string& origin, Imported& into) {
  const std::string kernel = text_member(cache, "kernel_name");
  const Record size = problem_of(cache);
  const Document::Array& names = cache["tune_params_keys"].items();
  if (!is_finished)
    into.notes.insert(
        origin +
        " is from a run that did not end. It can be trained on, but its best time is not taken as the optimum");
  for (const auto& [key, entry] : cache["cache"].members()) {
    Record configuration;
    for (const Document& name : names) {
      if (const Document* value = entry.is(Type::table) ? entry.find(name.text()) : nullptr)
        configuration.push_back({name.text(), value_of_json(*value)});
    }
    if (configuration.size() != names.size()) {
      into.leave("the entry lacks a parameter", concat(origin, ": ", quote(key)));
      continue;
    }
    Record problem = size;
    move_to_problem(into.options, configuration, problem);
    ImportedTable& table = into.table(kernel.empty() ? stem_of(origin) : kernel, text_member(cache, "device_name"));
    table.add(std::move(problem), std::move(configuration), measurement_of(entry));
    if (!is_finished) table.unfinished_problems.insert(table.rows.back().problem);
  }
}

}  // namespace foretune
