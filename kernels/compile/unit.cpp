#include "kernels/compile/unit.hpp"

#include <algorithm>
#include <set>

#include "predictor/base/text.hpp"

namespace foretune {
namespace {

std::string literal(const Value& value) {
  const std::string text = value.text();
  return value.kind() == Kind::real && text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::vector<std::string> texts_of(const Document& list) {
  std::vector<std::string> texts;
  for (const Document& item : list.items()) texts.push_back(item.text());
  return texts;
}

// Replaces the spec's names among the template arguments by their values, and adds those names to `used`.
std::string fill_template(const std::string& function, const Evaluator& evaluator, std::set<std::string_view>& used) {
  const std::size_t opening = std::min(function.find('<'), function.size());
  std::string filled;
  std::size_t copied = 0;
  for_each_identifier(std::string_view(function).substr(opening), [&](std::string_view name) {
    const auto node = evaluator.spec().template_argument(name);
    if (!node) return;
    const auto start = static_cast<std::size_t>(name.data() - function.data());
    filled += function.substr(copied, start - copied) + literal(evaluator.value(*node));
    copied = start + name.size();
    used.insert(name);
  });
  return filled + function.substr(copied);
}

}  // namespace

std::string Unit::label() const {
  return concat(source, ' ', function, " [", join(macros, ", "), "] ", join(flags, " "));
}

Document Unit::to_document() const {
  return Document::table({{"source", source},
                          {"function", function},
                          {"macros", Document::array(macros)},
                          {"flags", Document::array(flags)}});
}

Unit Unit::from_document(const Document& document) {
  return {document["source"].text(), document["function"].text(), texts_of(document["macros"]),
          texts_of(document["flags"])};
}

Unit unit_of(const Kernel& kernel, const Evaluator& evaluator, const LaunchSpec& launch) {
  const Spec& spec = evaluator.spec();
  const SourceFile& source = kernel.sources.at(launch.source);
  // The source probably declares these names itself, and a macro would break that.
  std::set<std::string_view> passed;
  for (const std::size_t index : launch.arguments) passed.insert(spec.arguments[index].name);
  Unit unit{launch.source, fill_template(launch.function, evaluator, passed), {}, {}};

  const auto define = [&](const std::string& name, Node node) {
    if (source.mentions(name) && !passed.contains(name))
      unit.macros.push_back(concat(name, ' ', literal(evaluator.value(node))));
  };
  for (const Parameter& parameter : spec.parameters) {
    if (parameter.passing == Parameter::Passing::macro) define(parameter.name, parameter.node);
  }
  for (const NamedNode& macro : spec.defines) define(macro.name, macro.node);
  for (const auto& [flag, when] : spec.flags) {
    if (evaluator.integer(when) == 0) continue;
    const std::size_t equals = flag.find('=');
    if (!flag.starts_with("-D") || flag == "-DNDEBUG") {  // NVRTC reads that one before any source
      unit.flags.push_back(flag);
    } else {
      unit.macros.push_back(
          concat(flag.substr(2, equals - 2), ' ', equals == std::string::npos ? "1" : flag.substr(equals + 1)));
    }
  }
  std::sort(unit.macros.begin(), unit.macros.end());
  return unit;
}

std::vector<Unit> units_of(const Kernel& kernel, const Evaluator& evaluator) {
  std::vector<Unit> units;
  for (const Launch& launch : evaluator.launches())
    units.push_back(unit_of(kernel, evaluator, evaluator.spec().launches[launch.index]));
  return units;
}

}  // namespace foretune
