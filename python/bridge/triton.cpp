// What foretune.triton needs: rankers, and sweeps in the store. docs/formats.md says how those are kept.
#include "datasets/store/archive.hpp"
#include "datasets/text/json.hpp"
#include "predictor/base/device_properties.hpp"
#include "predictor/base/files.hpp"
#include "predictor/base/hash.hpp"
#include "predictor/base/text.hpp"
#include "predictor/ranker.hpp"
#include "python/bridge/call.hpp"

namespace foretune::python {
namespace {

using SharedRanker = std::shared_ptr<const Ranker>;

constexpr std::string_view triton_timer = "triton";

Document load_ranker(Call& call) {
  const SharedRanker ranker = std::make_shared<Ranker>(read_ranker(call.word("file")));
  return Document::table(
      {{"features", Document::array(names_of(ranker->features))}, {"notes", ranker->notes}, {"number", keep(ranker)}});
}

Document score_rows(Call& call) {
  return Document::array(call.object<SharedRanker>("ranker")->score(call.host<float>("rows")));
}

// The store widens this as it sees more calls and configurations.
std::shared_ptr<const Spec> spec_of_sweep(const Document& sweep, std::int64_t number) {
  Document::Array labels;
  for (const Document& trial : sweep["trials"].items()) labels.push_back(trial["config"]);
  const Document field = Document::table({{"min", number}, {"max", number}});
  return Spec::from_document(Document::table({{"name", sweep["kernel"]},
                                              {"problem", Document::table({{"call", field}})},
                                              {"parameters", Document::table({{"config", labels}})}}),
                             "a Triton kernel");
}

Outcome outcome_named(const std::string& name) {
  const auto* match = std::ranges::find(outcome_names, name);
  if (match == outcome_names.end()) throw InputError(concat(quote(name), " is no outcome"));
  return static_cast<Outcome>(match - outcome_names.begin());
}

Document add_triton_sweep(Call& call) {
  const Document sweep = parse_json(call.word("sweep"), "a sweep");
  const std::string described = to_json(sweep["call"]);
  const auto number = static_cast<std::int64_t>(Hash().add(described).value() >> 12);
  Store store = Store::write(call.word("db"));
  store.database().transaction([&] {
    const Series series = store.add_series({.spec = spec_of_sweep(sweep, number),
                                            .source_hash = {},
                                            .device = device_from_document(sweep["device"]),
                                            .cache = to_string(CacheState::cold),
                                            .timer = std::string(triton_timer)});
    const Id problem = store.add_problem(series.kernel_id, {{{"call", number}}, described});
    const Id id = store.add_sweep(series.id, problem, 0).id;
    const Id toolchain = store.add_toolchain({sweep["compiler"].text(), ""});
    for (const Document& trial : sweep["trials"].items()) {
      const Measurement measurement{outcome_named(trial["outcome"].text()), trial["time_us"].real(), 1,
                                    to_json(trial["detail"])};
      store.add_measurement(id, {store.add_configuration(series.kernel_id, {{"config", trial["config"].text()}}),
                                 toolchain, measurement});
    }
    store.mark_complete(id);
  });
  return {};
}

std::vector<Series> triton_series(const Store& store) {
  std::vector<Series> all;
  for (const std::string& kernel : store.kernel_names()) {
    for (Series& series : store.series(kernel)) {
      if (series.timer == triton_timer) all.push_back(std::move(series));
    }
  }
  return all;
}

// A sweep's call and a trial's detail stay JSON texts.
Document read_triton_sweeps(Call& call) {
  const Store store = Store::read(call.word("db"));
  Document::Array sweeps;
  store.database().snapshot([&] {
    const auto toolchains = store.toolchains();
    for (const Series& series : triton_series(store)) {
      const auto problems = store.problems(series.kernel_id);
      const auto configurations = store.configurations(series.kernel_id);
      for (const StoredSweep& sweep : store.sweeps(series.id)) {
        Document::Array trials;
        std::string compiler;
        for (const auto& [configuration, toolchain, measured] : store.measurements(sweep.id)) {
          trials.emplace_back(Document::Array{configurations.at(configuration).at(0).value, to_string(measured.outcome),
                                              measured.time_us, measured.detail});
          compiler = toolchains.at(toolchain).compiler;
        }
        sweeps.push_back(Document::table({{"kernel", series.spec->name},
                                          {"device", to_document(series.device)},
                                          {"compiler", compiler},
                                          {"call", problems.at(sweep.problem_id).operand},
                                          {"trials", std::move(trials)}}));
      }
    }
  });
  return sweeps;
}

Document pack_triton_sweeps(Call& call) {
  const Store store = Store::read(call.word("db"));
  std::string bytes;
  store.database().snapshot([&] { bytes = make_archive(store, triton_series(store)); });
  publish_file(call.word("out"), bytes);
  return {};
}

// The current GPU or, where Triton's interpreter runs without one, a device of the built-in table.
Document describe_device(Call& call) {
  const std::string_view name = call.word("name");
  return to_document(name.empty() ? current_device() : Device::named(name));
}

}  // namespace

FunctionTable triton_functions() {
  return {{"load_ranker", load_ranker},        {"score", score_rows},
          {"add_sweep", add_triton_sweep},     {"read_sweeps", read_triton_sweeps},
          {"pack_sweeps", pack_triton_sweeps}, {"device", describe_device}};
}

}  // namespace foretune::python
