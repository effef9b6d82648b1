// Compiles all device code, for each generation of GPU that it may meet.

#include <algorithm>
#include <filesystem>
#include <map>
#include <regex>
#include <set>
#include <utility>

#include "collector/gpu/harness.hpp"
#include "collector/sampling.hpp"
#include "kernels/embedded.hpp"
#include "predictor/base/random.hpp"
#include "predictor/space/enumerate.hpp"
#include "tests/support/testing.hpp"

namespace foretune::testing {
namespace {

constexpr std::size_t surveyed_problems = 150;
constexpr std::size_t configurations_of_each = 40;
// A macro with more values than this is a size. Its least and greatest are compiled, and not those between.
constexpr std::size_t max_switch_values = 4;

Device device_of(std::int64_t architecture) {
  Device device = Device::named(architecture == 80 ? "a100" : architecture == 90 ? "h100" : "rtx4090");
  device.architecture = architecture;
  return device;
}

// By label, the binaries of random valid configurations on typical and on awkward problems, with their references.
std::map<std::string, Unit> units_in_use(const Kernel& kernel, const Device& device) {
  const Spec& spec = *kernel.spec;
  std::vector<ListedProblem> problems = sample_problems(kernel, device, surveyed_problems, 3);
  if (const std::string list = source_file("kernels/" + spec.name + "/awkward.txt"); std::filesystem::exists(list)) {
    for (ListedProblem& listed : read_problems(spec, list, {})) problems.push_back(std::move(listed));
  }
  std::map<std::string, Unit> units;
  Evaluator evaluator(spec, device);
  Random random(1);
  for (const ListedProblem& listed : problems) {
    evaluator.set_problem(listed.problem);
    std::vector<Configuration> valid = valid_configurations(evaluator);
    random.shuffle(valid);
    valid.resize(std::min(valid.size(), configurations_of_each));
    for (const Configuration& configuration : valid) {
      evaluator.set_configuration(configuration);
      for (const auto* launches : {&spec.launches, &spec.setup, &spec.reference}) {
        for (const Launch& launch : evaluator.launches(*launches)) {
          const Unit unit = unit_of(kernel, evaluator, (*launches)[launch.index]);
          units.emplace(unit.label(), unit);
        }
      }
    }
  }
  return units;
}

// Few units that between them have every function, and every value of each macro that switches code.
std::vector<Unit> covering_units(const std::map<std::string, Unit>& units) {
  std::map<std::string, std::set<Value>> wanted;
  const auto for_each_trait = [](const Unit& unit, const auto& visit) {
    visit(unit.source + unit.function.substr(0, unit.function.find('<')), Value(unit.function));
    for (const std::string& macro : unit.macros)
      visit(unit.source + ' ' + macro.substr(0, macro.find(' ')), Value::parse(macro.substr(macro.find(' ') + 1)));
  };
  for (const auto& entry : units)
    for_each_trait(entry.second, [&](const std::string& name, const Value& value) { wanted[name].insert(value); });
  for (auto& [name, values] : wanted) {
    if (values.size() > max_switch_values && values.begin()->kind() != Kind::word)
      values = {*values.begin(), *values.rbegin()};
  }
  for (std::vector<Unit> chosen;;) {
    std::pair<int, const Unit*> best(0, nullptr);
    for (const auto& entry : units) {
      int gain = 0;
      for_each_trait(entry.second,
                     [&](const std::string& name, const Value& value) { gain += wanted[name].count(value); });
      if (gain > best.first) best = {gain, &entry.second};
    }
    if (best.second == nullptr) return chosen;
    for_each_trait(chosen.emplace_back(*best.second),
                   [&](const std::string& name, const Value& value) { wanted[name].erase(value); });
  }
}

// Notes the files that it took.
void require_compiles(const SourceFile& source, const std::string& path, const Unit& unit, std::int64_t architecture,
                      std::set<std::string>& compiled) {
  const Binary binary = compile(source, unit, architecture);
  INFO(unit.label() << "for sm_" << architecture << '\n' << binary.log);
  CHECK(static_cast<bool>(binary));
  compiled.insert(path);
  for (const auto& header : source.headers()) {
    compiled.insert({header.first, (std::filesystem::path(path).parent_path() / header.first).lexically_normal()});
  }
}

}  // namespace

TEST_CASE("all device code compiles for sm_80, sm_90a and sm_120") {
  std::set<std::string> compiled;
  std::set<std::string> of_specs;
  for (const std::string& name : builtin_kernel_names()) {
    const Kernel kernel = Kernel::builtin(name);
    const auto path_of = [&](const std::string& source) {
      return (std::filesystem::path("kernels") / name / source).lexically_normal().string();
    };
    for (const auto& source : kernel.sources) of_specs.insert(path_of(source.first));
    for (const std::int64_t architecture : {80, 90, 120}) {
      for (const Unit& unit : covering_units(units_in_use(kernel, device_of(architecture))))
        require_compiles(kernel.sources.at(unit.source), path_of(unit.source), unit, architecture, compiled);
    }
  }

  // The other sources have kernels with nothing to tune. A template among those takes a type and the width of a vector.
  const std::regex function(
      R"((template <typename \w+, int \w+>\s+)?(?:extern "C" )?__global__ void (?:__launch_bounds__\([^)]*\)\s+)?(\w+)\()");
  for (const EmbeddedFile& file : kernel_files()) {
    const std::string path(file.path);
    if (!path.ends_with(".cu") || of_specs.contains(path)) continue;
    const SourceFile source = SourceFile::read("", path, [](const std::filesystem::path& other) {
      return std::optional<std::string>(find_embedded(kernel_files(), other.string()));
    });
    for (std::sregex_iterator match(source.text().begin(), source.text().end(), function), end; match != end; ++match) {
      if (!(*match)[1].matched && compiled.contains(path)) continue;  // plain kernels are compiled with any other
      for (const std::int64_t architecture : {80, 90, 120})
        require_compiles(source, path, {path, (*match)[2].str() + ((*match)[1].matched ? "<bf16, 8>" : ""), {}, {}},
                         architecture, compiled);
    }
  }

  // A shared header that no built-in kernel includes is still offered to users' sources.
  const std::vector<std::string> hopper_frame = {"TEAM solo", "TILE_M 64", "TILE_N 64"};
  for (const EmbeddedFile& file : kernel_files()) {
    const std::string path(file.path);
    if (!path.ends_with(".cuh") || compiled.contains(path)) continue;
    const SourceFile source = SourceFile::read("", "alone.cu", [&](const std::filesystem::path& other) {
      return other == "alone.cu" ? std::optional(concat("#include \"", path, "\"\n__global__ void alone() {}"))
                                 : std::nullopt;
    });
    for (const std::int64_t architecture : {80, 90, 120})
      require_compiles(source, path, {path, "alone", hopper_frame, {}}, architecture, compiled);
  }

  for (const EmbeddedFile& file : kernel_files()) {
    INFO(file.path);
    if (file.path.ends_with(".cu")) CHECK(compiled.contains(std::string(file.path)));
  }
}

TEST_CASE("the measuring harness compiles for every GPU from the T4 on") {
  CHECK_NOTHROW(Harness::compile_for(GENERATE(75, 80, 90, 120)));
}

}  // namespace foretune::testing
