#include "tests/fuzz/targets.hpp"

#include <fstream>
#include <stdexcept>

#include "datasets/exchange/formats.hpp"
#include "datasets/exchange/storing.hpp"
#include "datasets/problem_list.hpp"
#include "datasets/store/merge.hpp"
#include "foretune/point_cloud.hpp"
#include "foretune/predictor.hpp"
#include "kernels/kernel.hpp"
#include "kernels/sparse/pattern.hpp"
#include "predictor/base/bytes.hpp"
#include "predictor/base/hash.hpp"
#include "predictor/base/text.hpp"
#include "predictor/model.hpp"
#include "predictor/space/enumerate.hpp"
#include "predictor/toml/read_spec.hpp"

namespace foretune::testing {
namespace {

using Path = std::filesystem::path;

void insist(bool holds, const char* promise) {
  if (!holds) throw std::logic_error(promise);
}

Path written(const Path& file, std::string_view bytes) {
  std::ofstream(file, std::ios::binary) << bytes;
  return file;
}

// Both ends of each field's range, with the configurations listed where that is quick.
void exercise(const Spec& spec) {
  constexpr double few_combinations = 3000;
  double combinations = 1;
  for (const Parameter& parameter : spec.parameters) combinations *= static_cast<double>(parameter.values.size());
  Evaluator evaluator(spec, Device::named("h100"));
  for (const bool largest : {false, true}) {
    Record fields;
    for (const ProblemField& field : spec.fields)
      fields.push_back({field.name, !field.values.empty() ? field.values.front() : largest ? field.max : field.min});
    evaluator.set_problem(bind_problem(spec, fields));
    if (default_configuration(evaluator) && evaluator.broken_rule() == nullptr) evaluator.launches();
    if (combinations > few_combinations) continue;
    for (const Configuration& configuration : valid_configurations(evaluator)) {
      evaluator.set_configuration(configuration);
      insist(evaluator.broken_rule() == nullptr, "a listed configuration obeys every rule");
    }
  }
}

void rules(std::string_view bytes, const Path& /*scratch*/) {
  static const Document base = parse_spec(R"(name = "k"
      problem = { n = { min = 1, max = 9223372036854775807 }, x = { min = -1.5, max = 1e300 }, type = ["fp16", "a"] }
      parameters = { A = [0, 1, -3, 64], B = [0.5, 2.0], C = ["a", "b"] })",
                                          "k.toml")
                                   ->document;
  Document document = base;
  document.set("derived", Document::table({{"value", bytes}}));
  document.set("rules", Document::table({{"rule", "value == value"}}));
  exercise(*Spec::from_document(document, "k.toml"));
}

void specs(std::string_view bytes, const Path& /*scratch*/) { exercise(*parse_spec(bytes, "k.toml")); }

// The input is a body, and gets the right checksum.
void models(std::string_view bytes, const Path& /*scratch*/) {
  ByteWriter file;
  file.raw("FTMODEL\n");
  file.fixed(model_format_version);
  file.fixed(Hash().add(bytes).value());
  file.counted(bytes);
  const Predictor predictor = Predictor::from_bytes(file.bytes());
  const Spec& spec = *predictor.model().spec;
  Evaluator evaluator(spec, predictor.device());
  evaluator.set_pruning(false);
  for (const Problem& problem :
       std::span(predictor.model().examples).first(std::min<std::size_t>(predictor.model().examples.size(), 2))) {
    const Choice choice = predictor.predict(to_record(spec, problem), {.top = 2});
    evaluator.set_problem(problem);
    insist(evaluator.bind(choice.configuration()) && evaluator.broken_rule() == nullptr,
           "a prediction obeys every rule");
  }
}

void importers(std::string_view bytes, const Path& scratch) {
  Imported imported{};
  if (bytes.starts_with("m,") || bytes.starts_with("m;") || bytes.starts_with("m "))
    imported.options = {.device = "h100", .problem = {"m", "n"}, .parameters = {"tile"}, .time = "ms"};
  import_path(written(scratch / "E=8,N=64,device_name=H100.json", bytes), imported);
  Store store = Store::in_memory();
  for (const StoredTable& table : store_imported(imported, store)) {
    insist(table.taken >= table.added && table.taken >= table.failed, "rows are counted");
    for (const Format& format : formats()) {
      if (format.write != nullptr) format.write(store, store.current_series(table.kernel));
    }
  }
}

// The input is what follows an archive's first bytes, with no compression.
void archives(std::string_view bytes, const Path& scratch) {
  Store copy = Store::in_memory();
  merge(Store::read(written(scratch / "a.ftd", concat("FTDATA\r\n", bytes))), copy);
}

void problem_lists(std::string_view bytes, const Path& scratch) {
  static const auto spec = Kernel::builtin("conv2d").spec;
  read_problems(*spec, written(scratch / "list", bytes), [](const std::string&) {});
}

void operands(std::string_view bytes, const Path& /*scratch*/) {
  if (bytes.starts_with("ply") || bytes.starts_with('#')) {
    PointCloud::parse(bytes, "cloud.xyz");
    return;
  }
  const SparseMatrix matrix = SparseMatrix::parse(bytes, "a.mtx");
  insist(std::ssize(matrix.offsets) == matrix.rows + 1 && matrix.offsets.back() == std::ssize(matrix.values),
         "a matrix is whole");
}

}  // namespace

const std::map<std::string, FuzzTarget>& fuzz_targets() {
  static const std::map<std::string, FuzzTarget> all = {{"rules", rules},       {"specs", specs},
                                                        {"models", models},     {"importers", importers},
                                                        {"archives", archives}, {"problem_lists", problem_lists},
                                                        {"operands", operands}};
  return all;
}

}  // namespace foretune::testing
