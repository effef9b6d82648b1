#include "datasets/exchange/outcome_columns.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "foretune/error.hpp"
#include "predictor/base/text.hpp"

namespace foretune {
namespace {

bool is_among(const std::string& key, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, key) > 0;
}

std::optional<bool> truth_of(const std::string& key) {
  if (is_among(key, {"1", "1.0", "true", "yes", "y", "ok", "pass", "passed"})) return true;
  if (is_among(key, {"0", "0.0", "false", "no", "n", "fail", "failed"})) return false;
  return std::nullopt;
}

std::optional<Outcome> status_of(const std::string& key) {
  if (const auto* own = std::ranges::find(outcome_names, key); own != outcome_names.end())
    return static_cast<Outcome>(own - outcome_names.begin());
  if (is_among(key, {"success", "succeeded", "successful", "pass", "passed", "correct", "valid", "verified", "done",
                     "complete", "completed", "finished", "good", "true", "yes", "not_verified", "no_error"}))
    return Outcome::ok;
  const auto has = [&](std::initializer_list<std::string_view> parts) {
    return std::ranges::any_of(parts, [&](std::string_view part) { return key.find(part) != std::string::npos; });
  };
  if (has({"incorrect", "wrong", "mismatch", "validation", "verification", "correctness"}))
    return Outcome::wrong_result;
  if (has({"timeout", "timed_out"})) return Outcome::timeout;
  if (has({"fail", "error", "crash", "invalid", "skip", "abort", "exception", "out_of", "exceeded", "unsupported",
           "not_supported", "not_run"}) ||
      is_among(key, {"oom", "false", "no", "bad"}))
    return Outcome::failed;
  return std::nullopt;
}

}  // namespace

std::optional<OutcomeColumn> OutcomeColumn::recognise(const DelimitedReader& table, std::size_t index) {
  using enum Kind;
  static const std::map<std::string, Kind> kinds = {
      {"outcome", status},       {"foretune_outcome", status}, {"status", status},       {"disposition", status},
      {"result", status},        {"verification", status},     {"ok", success},          {"success", success},
      {"valid", success},        {"passed", success},          {"correct", correctness}, {"correctness", correctness},
      {"verified", correctness}, {"skipped", failure},         {"failed", failure},      {"exit_code", exit_code},
      {"returncode", exit_code}, {"return_code", exit_code},   {"error", message}};
  const std::string name = column_key(table.header()[index]);
  const auto named = kinds.find(name.starts_with("is_") ? name.substr(3) : name);
  if (named == kinds.end()) return std::nullopt;
  const OutcomeColumn column{index, named->second};
  const ColumnSurvey& cells = table.survey(index);
  if (column.kind == message && cells.others > 0) return std::nullopt;  // the size of an error
  if (column.kind == status && cells.words == 0 && cells.others == 0 && cells.examples.size() > 1 && name != "result") {
    throw InputError(
        fmt::format("{}: the numbers in the column {} do not say which runs failed; call it 'ok' if 1 is "
                    "a success, or 'exit_code' if 0 is",
                    table.origin(), quote(table.header()[index])));
  }
  const auto is_known = [&](const std::string& cell) { return column.outcome(cell).has_value(); };
  return std::ranges::any_of(cells.examples, is_known) ? std::optional(column) : std::nullopt;
}

std::optional<Outcome> OutcomeColumn::outcome(std::string_view cell) const {
  if (cell.empty()) return Outcome::ok;
  const std::string key = column_key(cell);
  if (kind == Kind::status) return status_of(key);
  if (kind == Kind::exit_code) return key == "0" ? Outcome::ok : Outcome::failed;
  if (kind == Kind::message) {
    const bool is_silent = is_among(key, {"_", "none", "null", "nan", "n/a", "false", "no", "ok"}) || parse_real(cell);
    return is_silent ? Outcome::ok : status_of(key).value_or(Outcome::failed);
  }
  const auto truth = truth_of(key);
  if (!truth) return kind == Kind::failure ? std::nullopt : status_of(key);
  if (*truth != (kind == Kind::failure)) return Outcome::ok;
  return kind == Kind::correctness ? Outcome::wrong_result : Outcome::failed;
}

}  // namespace foretune
