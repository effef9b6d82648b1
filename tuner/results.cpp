#include "tuner/results.hpp"

#include <sys/resource.h>

#include <array>

namespace foretune::tuner {
namespace {

Document score_document(const std::optional<Score>& score) {
  if (!score) return {};
  const auto share = [&](double Shares::*member) {
    return score->shares ? Document((*score->shares).*member) : Document();
  };
  return Document::table({{"geomean", share(&Shares::geomean)},
                          {"p5", share(&Shares::p5)},
                          {"worst", share(&Shares::worst)},
                          {"exact", score->exact},
                          {"parameter_accuracy", score->parameter_accuracy}});
}

constexpr std::array cap_costs = {std::pair("training", &TrainResult::training_cost),
                                  std::pair("held_out", &TrainResult::held_out_cost)};

}  // namespace

// clang-format off
Document to_document(const CollectResult& result) {
  Document outcomes = Document::table();
  for (const auto& [outcome, count] : result.outcomes) outcomes.set(outcome, count);
  Document::Array best;
  for (const auto& [problem, configuration, time_us, measured, is_optimum] : result.best)
    best.push_back(Document::table({{"problem", problem}, {"config", configuration}, {"time_us", time_us}, {"measured", measured}, {"is_optimum", is_optimum}}));
  return Document::table({{"search", result.guided ? "guided" : "exhaustive"}, {"best", best}, {"sweeps", result.sweeps},
      {"sweeps_done", result.sweeps_done}, {"pairs", result.pairs}, {"outcomes", outcomes},
      {"sweeps_found_complete", result.sweeps_found_complete}, {"sweeps_unavailable", result.sweeps_unavailable},
      {"seconds", result.seconds}, {"compile_seconds", result.compile_seconds}, {"dropped_records", result.dropped_records},
      {"pairs_per_second", static_cast<double>(result.pairs) / (result.seconds - result.compile_seconds)},
      {"pairs_per_second_under_50_us", static_cast<double>(result.short_pairs) / result.short_seconds},
      {"peak_memory_bytes", peak_memory_bytes(RUSAGE_SELF)}, {"worker_peak_memory_bytes", peak_memory_bytes(RUSAGE_CHILDREN)}});
}

Document to_document(const TrainResult& result) {
  Document cap = result.binaries == 0 ? Document() : Document::table({{"binaries", result.binaries}, {"all_binaries", result.all_binaries}});
  for (const auto& [name, member] : cap_costs) {
    if (const auto& cost = result.*member)
      cap.set(name, Document::table({{"share", cost->share}, {"problems", cost->problems}, {"uncovered", cost->uncovered}}));
  }
  return Document::table({{"model", result.model}, {"bytes", result.bytes}, {"problems", result.problems}, {"held_out", result.held_out},
      {"cap", cap}, {"seconds", result.seconds}, {"peak_memory_bytes", result.peak_memory_bytes}, {"settings", result.settings}});
}

TrainResult train_result_from(const Document& document) {
  const auto count = [](const Document& number) { return static_cast<std::size_t>(number.integer()); };
  TrainResult result{.model = document["model"].text(), .bytes = count(document["bytes"]), .problems = count(document["problems"]),
      .held_out = count(document["held_out"]), .seconds = document["seconds"].real(),
      .peak_memory_bytes = document["peak_memory_bytes"].integer(), .settings = document["settings"].record()};
  const Document& cap = document["cap"];
  if (cap.is(Document::Type::null)) return result;
  result.binaries = count(cap["binaries"]);
  result.all_binaries = count(cap["all_binaries"]);
  for (const auto& [name, member] : cap_costs) {
    if (const Document* cost = cap.find(name))
      result.*member = {(*cost)["share"].real(), count((*cost)["problems"]), count((*cost)["uncovered"])};
  }
  return result;
}

Document to_document(const CompareResult& result) {
  Document::Array cases;
  for (const ComparedCase& each : result.cases) {
    cases.push_back(Document::table({{"problem", each.problem}, {"device", each.device}, {"config", each.predicted},
        {"winner", each.winner}, {"best_us", each.best_us}, {"share", each.share}, {"expected_share", each.expected_share}}));
    if (each.live_share) cases.back().set("live_share", each.live_share);
    if (each.best) cases.back().set("best", each.best);
  }
  const Document expected = !result.expected ? Document() : Document::table({
      {"mean_expected_share", result.expected->mean_expected_share}, {"mean_share", result.expected->mean_share},
      {"loss_in_least_trusted_tenth", result.expected->loss_in_least_trusted_tenth}});
  Document document = Document::table({{"problems", cases.size()}, {"model", score_document(result.model)},
      {"best_fixed", score_document(result.best_fixed)}, {"nearest", score_document(result.nearest)},
      {"remeasured", score_document(result.remeasured)}, {"best_of_top", score_document(result.best_of_top)},
      {"live", score_document(result.live)}, {"expected", expected}, {"failed_choices", result.failed_choices},
      {"devices", Document::array(result.devices)}, {"cases", cases}});
  if (!result.objective.empty()) document.set("objective", Document::table({{"name", result.objective}, {"maximised", result.maximised}}));
  if (result.vendor) {
    const auto speedups = [](const Shares& each) { return Document::table({{"geomean", each.geomean}, {"p5", each.p5}, {"worst", each.worst}}); };
    document.set("vendor", Document::table({{"name", result.vendor->name}, {"problems", result.vendor->problems},
        {"left_to_vendor", result.vendor->left_to_vendor}, {"picked", speedups(result.vendor->picked)},
        {"always_own", speedups(result.vendor->always_own)}, {"faster", speedups(result.vendor->faster)}}));
  }
  if (!result.exhaustive) document.set("exhaustive", false);
  return document;
}

Document to_document(const TuneResult& result) {
  Document document = result.comparison ? to_document(*result.comparison) : Document::table({{"problems", 0}});
  document.set("out", result.model);
  document.set("db", result.db);
  if (result.collected) document.set("collected", to_document(*result.collected));
  if (const auto& install = result.install) {
    document.set("install", Document::table({{"file", install->file.empty() ? Document() : Document(install->file)},
        {"speedup", install->speedup}, {"problems", install->problems}}));
  }
  return document;
}

Document to_document(const std::vector<InstalledModel>& models) {
  Document::Array listed;
  for (const auto& [kernel, device, file, fault] : models)
    listed.push_back(Document::table({{"kernel", kernel}, {"device", device}, {"file", file}, {"fault", fault.empty() ? Document() : Document(fault)}}));
  return Document::table({{"models", listed}});
}

Document to_document(const RecheckResult& result) {
  return Document::table({{"holds", result.holds}, {"problems", result.problems}, {"share_then", result.share_then},
      {"share_now", result.share_now}, {"time_ratio", result.time_ratio}, {"failures", result.failures},
      {"toolchain_then", result.toolchain_then}, {"toolchain_now", result.toolchain_now}});
}

Document to_document(const ImportResult& result) {
  Document::Array reasons;
  for (const auto& [reason, example, rows] : result.reasons)
    reasons.push_back(Document::table({{"reason", reason}, {"rows", rows}, {"example", example}}));
  Document::Array tables;
  for (const ImportResult::Table& each : result.tables) {
    const Document objective = each.objective.empty() ? Document() : Document::table({{"name", each.objective},
        {"column", each.column}, {"unit", each.unit}, {"maximised", each.maximised}});
    tables.push_back(Document::table({{"kernel", each.kernel}, {"device", each.device}, {"problems", each.problems},
        {"taken", each.taken}, {"added", each.added}, {"incomplete", each.incomplete}, {"fields", Document::array(each.fields)},
        {"parameters", Document::array(each.parameters)}, {"objective", objective}}));
  }
  return Document::table({{"format", result.format}, {"taken", result.taken}, {"failed_runs", result.failed_runs}, {"added", result.added},
      {"left", result.left}, {"reasons", reasons}, {"tables", tables}});
}
// clang-format on

Document to_document(const ExportResult& result) {
  return Document::table({{"file", result.file}, {"bytes", result.bytes}});
}

std::int64_t peak_memory_bytes(int whose) {
  rusage usage{};
  ::getrusage(whose, &usage);
  return std::int64_t{usage.ru_maxrss} * 1024;
}

}  // namespace foretune::tuner
